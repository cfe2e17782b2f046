"""For developers. Nothing here ships."""
