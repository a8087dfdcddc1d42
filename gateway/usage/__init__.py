"""Counting what turns spend, and how they end."""
