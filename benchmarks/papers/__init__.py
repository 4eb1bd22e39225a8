"""Reproduces the two papers' results: see docs/papers.md."""
