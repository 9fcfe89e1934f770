"""From typed columns to a model's inputs: roles, features, scaling and the target."""
