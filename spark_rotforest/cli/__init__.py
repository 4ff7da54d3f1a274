"""The `rotforest` command and the spark-submit jobs."""
