"""What a cell means: a number, a date, a text or a gap."""
