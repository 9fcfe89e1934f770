"""From Hydra's groups and the user's overrides to checked settings. Hydra's objects stay in here."""
