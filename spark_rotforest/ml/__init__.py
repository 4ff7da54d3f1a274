"""The Spark ML stages. This file imports nothing, so that workers load only what their tasks use."""
