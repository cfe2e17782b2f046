"""The typed values that pass between the stages, and their file formats."""
