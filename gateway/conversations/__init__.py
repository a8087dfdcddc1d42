"""Conversations: their settings, their sessions, and the history files in which pi keeps those."""
