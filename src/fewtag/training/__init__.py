"""The training loop, its data and its files. It knows no one method, and needs PyTorch."""
