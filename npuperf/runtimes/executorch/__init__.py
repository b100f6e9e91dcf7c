"""What ExecuTorch needs to run a network: its kernels, and its memory."""
