"""The units in which the model of the world works, whatever the task's own."""

from typing import Any

import numpy as np

from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.numerics import Singles, extent
from lifelong.percepts import Action, Bools, Floats, Ints, Signature
from lifelong.snapshot import Columns

_SAMPLE = 1_000
_FLOOR = 0.1
"""A spread is at least this share of the deviation of all experience..."""
_FLOOR_WITH_ENDINGS = 0.5
"""...or this where episodes can end: however calm they have become, the brink must stay in view."""
_FARTHEST = 1e9
"""In units. The square of a wild reading must still fit into single precision."""
_UNSCALED = np.array([[0.0], [1.0], [0.0], [1.0]])


def _singles(scaled: Floats) -> Singles:
    return np.minimum(np.maximum(scaled, -_FARTHEST), _FARTHEST).astype(np.float32)


def _robust(values: Floats) -> tuple[Floats, Floats]:
    """The median, and half the distance between the quantiles that lie one deviation from it in a normal sample."""
    low, middle, high = np.sort(values, 0)[[int(share * len(values)) for share in (0.16, 0.5, 0.84)]]
    return middle, (high - low) / 2


class Scales:
    """They follow the later half of the experience: early blunders must not set the scale for fine control.

    A reading becomes (reading − `centre`) / `spread`, and its change (change − `drift`) / `change`.
    A sensor that has had only two readings is a *switch*, and reads 0 or 2. One that has never moved reads 0.
    """

    def __init__(self, signature: Signature) -> None:
        sensors, self.choices = len(signature.sensors), 0 if signature.continuous else len(signature.actions)
        bounds = np.array(signature.bounds).reshape(-1, 2).T
        self.actions = np.array([bounds.mean(0), np.diff(bounds, axis=0)[0] / 2])
        """The middle of each number of a continuous action, and half its range."""
        self.running = np.tile(_UNSCALED, sensors + 1)
        """The rows below, and in a last column the reward's centre and spread."""
        self.centre, self.spread, self.drift, self.change = self.running[:, :-1]
        self.range = np.tile([[np.inf], [-np.inf]], sensors)
        self.switch, self.moving = np.ones(sensors, np.bool_), np.zeros(sensors, np.bool_)
        self.rewards = np.zeros((2, 2))
        """The least and the greatest reward of steps that go on, and of those that end an episode."""

    def state(self) -> Columns:
        return {name: getattr(self, name) for name in ("actions", "running", "range", "switch", "moving", "rewards")}

    @property
    def numeric(self) -> Bools:
        """The sensors that have had more than two readings."""
        return ~self.switch

    @property
    def reward_centre(self) -> float:
        return float(self.running[0, -1])

    @property
    def reward_unit(self) -> float:
        return float(self.running[1, -1])

    def update(self, sampler: Sampler, fresh: int) -> Bools:
        """After so many new transitions. The scales move slowly, as the networks have to follow them.

        Gives the sensors whose scale before was a meaningful one.
        """
        transitions, rows = sampler.transitions, sampler.rows
        obs, rewards, new = transitions.obs, transitions.reward, transitions.obs[rows[-min(fresh, len(rows))] :]
        was_numeric = self.numeric
        self._update_range(new if np.isinf(self.range).any() else np.concatenate([new, self.range]))
        # A reading may turn out wild only later, when its sensor has shown what is usual.
        if sampler.wild.any() and (spoilt := (sampler.wild & (obs == self.range[:, None])).any((0, 1))).any():
            self.switch[spoilt], was_numeric[spoilt], self.running[:, :-1][:, spoilt] = True, False, _UNSCALED
            self._update_range(np.where(spoilt, obs[rows], self.range[np.arange(len(rows)) % 2]))
        ongoing = rewards[rows[~transitions.terminated[rows]]]
        for bounds, these in zip(self.rewards, (ongoing, rewards[sampler.endings]), strict=True):
            bounds[:] = (these.min(), these.max()) if len(these) else 0
        later, every = sampler.latest(max(0.5, min(1, 100 / len(rows))), _SAMPLE), sampler.draw(_SAMPLE)
        centre, spread = _robust(obs[later + 1])
        floor = _FLOOR_WITH_ENDINGS if len(sampler.endings) else _FLOOR
        spread = np.max([spread, floor * obs[every + 1].std(0), 1e-3 * (self.range[1] - self.range[0])], 0)
        steps = obs[later + 1] - obs[later]
        change = np.max([steps.std(0), _FLOOR * (obs[every + 1] - obs[every]).std(0), 1e-3 * spread], 0)
        target = np.array([centre, spread, steps.mean(0), change])
        low, gap = self.range[0], self.range[1] - self.range[0]
        target[:, self.switch] = np.array([low, gap / 2, 0 * gap, gap])[:, self.switch]
        target[1::2, ~self.moving], target[0, ~self.moving] = 1, self.range[0, ~self.moving]
        share = min(1, max(0.03, 3 * fresh / len(rows)))
        self.running[:, :-1] += np.where(was_numeric & (target[1] < 3 * self.spread), share, 1) * (
            target - self.running[:, :-1]
        )
        self._update_reward(rewards[later[~transitions.terminated[later]]], ongoing, share)
        return was_numeric

    def _update_range(self, known: Floats) -> None:
        self.range[:] = extent(known, 0.0)
        self.switch &= (known[:, None] == self.range).any(1).all(0)
        self.moving[:] = self.range[1] > self.range[0]

    def _update_reward(self, later: Floats, ongoing: Floats, share: float) -> None:
        centre, spread = _robust(later) if len(later) else (np.zeros(()), np.zeros(()))
        floor = 0.6 * _FLOOR * ongoing.std() if len(ongoing) else 0
        target = np.array([centre, max(float(spread), floor, 1e-3 * np.abs(self.rewards).max()) or 1])
        # The first reward that matters may be of any size.
        jump = not 0.1 < target[1] / self.reward_unit < 10
        self.running[:2, -1] += (1 if jump else share) * (target - self.running[:2, -1])

    def readings(self, obs: Floats) -> Singles:
        return _singles((obs - self.centre) / self.spread)

    def changes(self, obs: Floats, next_obs: Floats) -> Singles:
        return _singles((next_obs - obs - self.drift) / self.change)

    def inputs(self, actions: Floats | Ints) -> Singles:
        """Choices as one-hot rows, and continuous actions from −1 to 1."""
        if self.choices:
            return (actions[..., None] == np.arange(self.choices)).astype(np.float32)
        middle, half = self.actions
        return ((actions - middle) / np.where(half > 0, half, 1)).astype(np.float32)

    def action(self, scaled: Any) -> Action:
        """The reverse of `inputs`, but for a choice, which is given as its index."""
        return scaled if self.choices else self.actions[0] + self.actions[1] * np.clip(scaled, -1, 1)

    def final_rewards(self, heights: Floats | Singles) -> Floats:
        """Those that lie these shares of the way from the least so far to the greatest."""
        least, most = self.rewards[1]
        return least + (most - least) * heights

    def step_units(self) -> Singles:
        """(2, sensors) the change and the drift, in spreads."""
        return (self.running[:1:-1, :-1] / self.spread).astype(np.float32)

    def limits(self, margin: float) -> Singles:
        """(2, sensors) the least and the greatest reading so far, moved apart by a margin."""
        return self.readings(self.range) + np.outer([-margin, margin], self.moving).astype(np.float32)
