"""The Dynamic agent's settings. The defaults are the thesis's for Discrete Catch (its table 3.3), but for one."""

from typing import Literal, Self

from pydantic import Field, model_validator

from lifelong.agents.protocol import Settings

MIN_WIDTH = 0.01


class DynamicSettings(Settings):
    batch_size: int = Field(default=48, ge=1, le=4096)
    memory: int = Field(default=8000, ge=1, le=10_000_000)
    """Transitions kept for each task."""
    prioritised: bool = True
    priority_exponent: float = Field(default=0.7, ge=0, le=1)
    double: bool = True
    discount: float = Field(default=0.95, ge=0, le=1)
    learning_rate: float = Field(default=0.005, ge=0, le=1)
    target_every_steps: int = Field(default=50, ge=1)
    epsilon_start: float = Field(default=1.0, ge=0, le=1)
    epsilon_end: float = Field(default=0.05, ge=0, le=1)
    epsilon_steps: int = Field(default=300, ge=0)

    focus_size: int = Field(default=1000, ge=1)
    activation_threshold: float = Field(default=0.7, ge=0, le=1)
    """The table has 0, which lets a node that matches one sensor in three blur every answer (docs/papers.md)."""
    surprise_threshold: float = Field(default=2.2, ge=0)
    surprise: Literal["scaled", "recent", "absolute"] = "scaled"
    """The threshold's unit: min(1, |predicted Q|), the recent mean error, or 1 as the thesis's text has it."""
    duplicate_threshold: float = Field(default=0.2, gt=0)
    """The thesis's μ_th: nodes with the same inputs are the same if all their centres are closer than this."""
    initial_width: float = Field(default=0.1, ge=MIN_WIDTH, le=1e9)
    width_threshold: float = Field(default=0.5, gt=0)
    weight_threshold: float = Field(default=0.2, ge=1e-6, lt=1)
    max_inputs: int = Field(default=16, ge=1, le=1024)
    """The thesis's limit of 3 is every sensor of the tasks that it was set for."""
    max_concepts: int = Field(default=1000, ge=1, le=10_000)
    """No more are born once this many apply to the task. The thesis has no limit."""

    @model_validator(mode="after")
    def _newborns_survive(self) -> Self:
        if self.initial_width >= self.width_threshold:
            raise ValueError(
                f"initial_width ({self.initial_width:g}) must be below width_threshold ({self.width_threshold:g}), "
                "or every input would be pruned at birth"
            )
        return self
