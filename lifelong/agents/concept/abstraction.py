"""Finds the abstract concepts above a context's specific ones."""

from lifelong.agents.concept.knowledge import Knowledge
from lifelong.agents.concept.ledger import Ledger
from lifelong.agents.concept.memory import Moments


def with_abstractions(new: Knowledge, old: Knowledge, moments: Moments, steps: int, ledger: Ledger) -> Knowledge:
    """The knowledge to act on after a consolidation, at the context's `steps`th step."""
    return new
