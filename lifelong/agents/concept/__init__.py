"""The `concept` agent. docs/algorithm.md explains it."""

from lifelong.agents.concept.agent import ConceptAgent

__all__ = ["ConceptAgent"]
