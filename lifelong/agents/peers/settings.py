"""Settings of `ppo` and `sac`. docs/baselines.md describes each."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from lifelong.agents.protocol import Settings

Hidden = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(max_length=8)]


class PeerSettings(Settings):
    standardise: bool = True
    discount: float = Field(0.99, ge=0, le=1)
    learning_rate: float = Field(0.0003, gt=0)


class PPOSettings(PeerSettings):
    hidden: Hidden = (64, 64)
    scale_rewards: bool = True
    rollout_steps: int = Field(256, ge=2, le=1_000_000)
    batch_size: int = Field(64, ge=2)
    epochs: int = Field(10, ge=1)
    gae_lambda: float = Field(0.95, ge=0, le=1)
    clip_range: float = Field(0.2, gt=0)
    entropy_weight: float = Field(0.0, ge=0)
    value_weight: float = Field(0.5, ge=0)
    max_gradient_norm: float = Field(0.5, gt=0)

    @model_validator(mode="after")
    def _whole_batches(self) -> Self:
        if self.rollout_steps % self.batch_size:
            raise ValueError(
                f"rollout_steps ({self.rollout_steps}) must be a multiple of batch_size ({self.batch_size})"
            )
        return self


class SACSettings(PeerSettings):
    hidden: Hidden = (256, 256)
    batch_size: int = Field(256, ge=1, le=65_536)
    memory: int = Field(1_000_000, ge=1, le=10**9)
    warmup_steps: int = Field(100, ge=0)
    train_every_steps: int = Field(1, ge=1)
    gradient_steps: int = Field(1, ge=1)
    target_rate: float = Field(0.005, gt=0, le=1)
    entropy_weight: Annotated[float, Field(ge=0)] | Literal["auto"] = "auto"
