"""Tables in, arrays out: reading, column roles, splits and encoding."""
