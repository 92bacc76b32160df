"""Training the default method on episodes that look like a user's task."""
