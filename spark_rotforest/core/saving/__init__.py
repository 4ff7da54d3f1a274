"""The saved format, shared by both faces. docs/model-format.md specifies it."""
