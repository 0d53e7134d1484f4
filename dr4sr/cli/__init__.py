"""The `dr4sr` command."""
