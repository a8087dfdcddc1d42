"""Conversations: reading them, changing them and deleting them."""
