"""How rows and models travel between the driver and the executors."""
