"""Running one turn, from the head of its queue to its one outcome. Start at ``runner``."""
