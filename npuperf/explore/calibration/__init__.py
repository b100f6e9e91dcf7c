"""Fits a config to measurements."""
