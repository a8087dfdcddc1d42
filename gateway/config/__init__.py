"""The config file on disk, and the snapshot that the running gateway builds from it."""
