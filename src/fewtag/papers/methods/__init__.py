"""The papers' methods, one to a file."""
