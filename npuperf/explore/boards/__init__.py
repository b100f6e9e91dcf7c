"""Which board: the shipped boards, and the best way to place a model on each."""
