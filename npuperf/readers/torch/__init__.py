"""PyTorch exports and ExecuTorch programs. Neither needs torch, and nothing is unpickled."""
