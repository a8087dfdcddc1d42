"""Accepting messages, and running each conversation's turns in the order they came."""
