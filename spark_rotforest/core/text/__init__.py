"""The rules by which text becomes a value. Files, DataFrames and saved models all use these."""
