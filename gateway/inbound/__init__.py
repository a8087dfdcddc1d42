"""Everything that comes in from a chat platform, handled the same way for all of them."""
