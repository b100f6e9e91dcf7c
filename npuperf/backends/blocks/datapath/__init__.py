"""The arithmetic of this kind of hardware. It knows no graph."""
