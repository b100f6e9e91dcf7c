"""What a board printed after a run, and what that says of an estimate."""
