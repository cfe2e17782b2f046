"""The private home and temporary folder of each sample."""
