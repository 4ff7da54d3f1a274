"""The fitted forest: scoring, describing and saving it."""
