"""What a column is to a model: its role, its levels, and the target. Datasets and encodings both build on this."""
