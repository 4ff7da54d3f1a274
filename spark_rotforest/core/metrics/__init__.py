"""Metrics, as sums that merge across batches."""
