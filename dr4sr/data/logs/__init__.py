"""Readers for the logs that users bring. Only these need pyarrow."""
