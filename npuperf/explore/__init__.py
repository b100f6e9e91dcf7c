"""Many estimates: sweeps, calibration, advice and comparison."""
