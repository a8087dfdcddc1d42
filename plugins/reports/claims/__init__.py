"""What code alone can tell about a sentence and the source that it quotes."""
