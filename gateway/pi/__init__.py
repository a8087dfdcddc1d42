"""pi itself: finding it, starting it, and running sessions in it. See ``interface``."""
