"""Starting worker processes, and talking to them."""
