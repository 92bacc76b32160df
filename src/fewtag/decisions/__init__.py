"""From scores to sets of tags."""
