"""Metrics of one life, and comparisons between agents."""
