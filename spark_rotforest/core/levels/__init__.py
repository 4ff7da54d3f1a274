"""Statistics for the levels of large categories, and for their pairs."""
