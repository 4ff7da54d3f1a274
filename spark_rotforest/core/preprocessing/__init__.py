"""What is learnt from the whole table before any tree: its summary, encoder and weights."""
