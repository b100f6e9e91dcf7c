"""What commands ask of the NPU and of each memory, and in what order they run."""
