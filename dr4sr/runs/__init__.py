"""A run's folder: its stages, its records and the migrations of their formats."""
