"""From a source model to a compiled file that fits its board, by running Vela."""
