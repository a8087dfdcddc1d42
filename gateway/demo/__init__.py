"""A scripted stand-in for a model, for the demo and for tests."""
