"""Data sets, episodes, training and the papers' protocols."""
