"""The commands of `drcompile history`."""
