"""Every stage, one to a file. A stage is given its inputs, and never calls another."""
