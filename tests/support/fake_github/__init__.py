"""A stateful GitHub on loopback HTTP, over a real bare git repository."""
