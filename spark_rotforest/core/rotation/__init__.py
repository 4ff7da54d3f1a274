"""Feature subsets, their samples, and the bases that rotate them."""
