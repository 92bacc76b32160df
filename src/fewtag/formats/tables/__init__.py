"""Label tables: finding the header, the columns and the shape, and writing the plain table."""
