"""Reading users' logs and tables."""
