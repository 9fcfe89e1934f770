"""What a user would write instead, each with its best ordinary settings."""
