"""A file that Vela has compiled, as the one schedule that it holds."""
