"""The algorithm, on plain arrays. Spark and scikit-learn schedule these functions, and add no formula."""
