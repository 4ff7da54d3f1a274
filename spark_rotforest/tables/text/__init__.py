"""What the texts in a column spell."""
