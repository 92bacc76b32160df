"""Pixels to features, label names to vectors, and the cache of both."""
