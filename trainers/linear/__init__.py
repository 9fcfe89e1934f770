"""Linear regression from a small summary of the table: the exact solution, its statistics, and safe rates."""
