"""Reading the costs that one process's instruction count does not show."""
