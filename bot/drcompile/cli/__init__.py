"""The command line: options, output and progress."""
