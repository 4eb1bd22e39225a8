"""How a dreamer strays from its concepts: by plans, by random actions that it holds, and by noise."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lifelong.agents.concept.model.scales import Scales
from lifelong.agents.concept.numerics import Singles
from lifelong.percepts import Action, Bools


@dataclass(frozen=True)
class ExplorerConfig:
    gentle: tuple[float, float] = (0.3, 0.0)
    """The noise's deviation, in halves of the range, and its correlation between two steps."""
    wild: tuple[float, float] = (0.35, 0.8)
    """The same where episodes can end but the last did not: the concepts may be shunning an ending that they need."""
    epsilon: float = 0.02
    longest_repeat: int = 8


@dataclass
class Explorer:
    """Its actions go from −1 to 1, or are the indices of choices."""

    plan: list[Any] = field(default_factory=list)
    """The actions that come next, last first."""
    noise: list[float] = field(default_factory=list)
    """An Ornstein-Uhlenbeck process, as in Lillicrap et al. (2016)."""

    def hold_random(self, scales: Scales, rng: np.random.Generator, config: ExplorerConfig) -> None:
        """As in extended ε-greedy."""
        drawn = rng.integers(scales.choices) if scales.choices else rng.uniform(-1, 1, scales.actions.shape[1])
        self.plan = [np.asarray(drawn).tolist()] * min(int(rng.zipf(2)), config.longest_repeat)

    def shake(self, outputs: Singles, wild: bool, rng: np.random.Generator, config: ExplorerConfig) -> Action:
        deviation, correlation = config.wild if wild else config.gentle
        noise = correlation * np.array(self.noise or 0) + np.sqrt(1 - correlation**2) * rng.normal(size=len(outputs))
        self.noise = noise.tolist()
        return np.clip(outputs, -1, 1) + deviation * noise


def sample_choice(logits: Singles, mask: Bools, rng: np.random.Generator | None) -> int:
    """From their softmax or, without a generator, the greatest."""
    return int(np.argmax(np.where(mask, logits + (rng.gumbel(size=len(logits)) if rng else 0), -np.inf)))
