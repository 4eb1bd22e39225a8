"""Settings of the DQN family. docs/baselines.md describes each."""

from typing import Annotated, Literal

from pydantic import Field

from lifelong.agents.protocol import Settings


class DQNSettings(Settings):
    hidden: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field((64, 64), max_length=8)
    heads: bool = False
    standardise: bool = True
    discount: float = Field(0.99, ge=0, le=1)
    learning_rate: float = Field(0.002, gt=0)
    loss: Literal["huber", "squared"] = "squared"
    max_gradient_norm: float = Field(10.0, gt=0)
    double: bool = True
    lookahead_steps: int = Field(3, ge=1, le=1000)
    batch_size: int = Field(64, ge=1, le=65_536)
    memory: int = Field(50_000, ge=1)
    prioritised: bool = False
    priority_exponent: float = Field(0.6, ge=0, le=1)
    priority_correction: float = Field(0.5, ge=0, le=1)
    warmup_steps: int = Field(32, ge=0)
    train_every_steps: int = Field(1, ge=1)
    gradient_steps: int = Field(1, ge=1)
    target_every_steps: int = Field(100, ge=1)
    epsilon_start: float = Field(1.0, ge=0, le=1)
    epsilon_end: float = Field(0.05, ge=0, le=1)
    epsilon_steps: int = Field(1000, ge=0)


class ReplaySettings(DQNSettings):
    reservoir: int = Field(100_000, ge=1)
    rehearsal_size: int = Field(64, ge=1, le=65_536)


class EWCSettings(DQNSettings):
    heads: bool = True
    consolidation: float = Field(100.0, ge=0)
    fisher_samples: int = Field(1024, ge=1, le=65_536)
