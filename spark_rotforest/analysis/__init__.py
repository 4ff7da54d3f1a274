"""Evaluation and explanation, as mergeable counts that Spark and local tables share."""
