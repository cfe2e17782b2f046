"""Taking samples in rounds, until each benchmark has a verdict."""
