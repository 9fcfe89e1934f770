"""Which cells of a file are the table."""
