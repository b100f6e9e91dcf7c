"""What TFLite Micro needs to run a network: its tensor arena, and the model file."""
