"""What the driver runs: it builds Spark jobs and merges their results."""
