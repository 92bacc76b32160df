"""The three evaluations of LaSO (Alfassy et al. 2019)."""
