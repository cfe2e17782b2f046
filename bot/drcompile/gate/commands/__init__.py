"""Comment commands: their types, their parser and their handlers."""
