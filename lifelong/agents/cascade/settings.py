"""Settings of the cascade-correlation learners. docs/baselines.md describes each."""

from typing import Literal

from pydantic import Field

from lifelong.agents.protocol import Settings


class CascadeSettings(Settings):
    standardise: bool = True
    discount: float = Field(0.95, ge=0, le=1)
    learning_rate: float = Field(0.5, gt=0, le=1)
    patterns: int = Field(100, ge=2, le=100_000)
    rule: Literal["squared", "maximum"] = "squared"
    threshold: float = Field(0.0001, ge=0)
    phase_patterns: int = Field(20, ge=0, le=1_000_000)
    patience_patterns: int = Field(10, ge=0, le=1_000_000)
    candidates: int = Field(8, ge=2, le=1024)
    candidate_epochs: int = Field(50, ge=1, le=10_000)
    deeper_factor: float = Field(0.8, ge=0)
    max_units: int = Field(200, ge=0, le=4096)
    epsilon_start: float = Field(1.0, ge=0, le=1)
    epsilon_end: float = Field(0.1, ge=0, le=1)
    epsilon_steps: int = Field(500, ge=0)


class CachedSettings(CascadeSettings):
    cache_rate: float = Field(0.5, gt=0, le=1)
    max_epochs: int = Field(30, ge=1, le=10_000)
