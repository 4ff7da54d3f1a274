"""Evaluating one forest on labelled rows."""
