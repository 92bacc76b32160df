"""Label files: reading and writing them in the forms that people keep."""
