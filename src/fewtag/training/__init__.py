"""The loop that trains the papers' methods and the shipped weights. It needs PyTorch."""
