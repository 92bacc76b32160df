"""Correcting a tagger in the browser."""
