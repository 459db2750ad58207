"""First contact with users' files: a config proposed from them, and a check of how they will be read."""
