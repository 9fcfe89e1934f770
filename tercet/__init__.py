"""Train models on tables, with the same numbers on NumPy, PyTorch and TensorFlow."""
