"""The training options, and the values that they take."""
