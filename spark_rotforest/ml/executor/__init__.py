"""What Python workers run. Nothing here imports pyspark.ml, which is slow to load."""
