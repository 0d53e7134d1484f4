"""Data-centric sequential recommendation."""
