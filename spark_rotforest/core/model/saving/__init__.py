"""The saved format, shared by Spark and scikit-learn. docs/model-format.md specifies it."""
