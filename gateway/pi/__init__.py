"""pi itself: finding it, starting it, and keeping workers warm."""
