"""What a user may change about the `concept` agent. Nothing has to be."""

from pydantic import Field

from lifelong.agents.protocol import Settings


class ConceptSettings(Settings):
    discount: float = Field(default=0.99, ge=0, lt=1)
    memory: int = Field(default=40_000, ge=1_000, le=1_000_000)
    """The most moments that a context keeps after a consolidation; three times as many if it has exact concepts."""
