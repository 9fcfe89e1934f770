"""A user's own PyTorch module or Keras model, as one more shape for the common loop."""
