"""What would help, found by estimating changes."""
