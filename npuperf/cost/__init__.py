"""Arithmetic on given work and given hardware: cycles, bytes, energy and area. It knows no graph."""
