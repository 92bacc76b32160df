"""Simon et al. 2022 and LaSO 2019: methods, episodes and tables. It needs PyTorch."""
