"""Spark's versions, sessions and file systems."""
