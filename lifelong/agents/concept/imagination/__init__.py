"""Trains concepts inside a model of the world, and explores by what that model does not know."""
