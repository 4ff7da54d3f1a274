"""Planning and running a fit or an update."""
