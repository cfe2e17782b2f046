"""What `drcompile init` detects in a project, and the files that it writes."""
