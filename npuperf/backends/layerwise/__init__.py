"""What the back ends that finish one layer before they start the next have in common."""
