"""Hydra config groups. Every default lives here, once."""
