"""Design-space sweeps: which points, how they are estimated and spread, and how they are ranked."""
