"""Finding plugins, creating them, and calling their hooks."""
