"""The training loop, model shapes, the exact solver and the backends."""
