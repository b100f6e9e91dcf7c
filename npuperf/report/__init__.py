"""Finished results as text, CSV, JSON and HTML. Nothing here computes an estimate."""
