"""A streaming NPU, such as ST's Neural-ART: operators are chained over a few units into epochs."""
