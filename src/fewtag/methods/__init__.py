"""Ways to learn labels from features. Tensors in, scores out."""
