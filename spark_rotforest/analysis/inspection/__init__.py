"""Which columns and trees matter to a forest."""
