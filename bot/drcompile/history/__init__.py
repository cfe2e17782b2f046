"""The history of the default branch: measuring it, storing it and bisecting it."""
