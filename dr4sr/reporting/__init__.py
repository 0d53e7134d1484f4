"""The report: one HTML file, made from a stored run alone."""
