"""Each side's checkout, Python environment and import path."""
