"""Rows in memory: their schema, their raw features and their labels."""
