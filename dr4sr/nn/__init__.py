"""Building blocks over flat, ragged rows."""
