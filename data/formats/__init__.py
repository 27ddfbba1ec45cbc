"""Track formats."""
