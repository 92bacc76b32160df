"""Label files: what is known of each image, in the forms people keep it."""
