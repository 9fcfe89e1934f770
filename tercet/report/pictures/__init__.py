"""Every picture, as a function that draws on one Axes."""
