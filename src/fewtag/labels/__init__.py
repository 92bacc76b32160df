"""What is known of each image and label. It knows nothing of files."""
