"""The chat commands that the gateway itself provides."""
