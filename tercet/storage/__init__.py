"""A run's files: its folder, config, checkpoint, model, history and events."""
