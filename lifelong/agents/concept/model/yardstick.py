"""Judges new steps by how a world model does on those that it was fitted to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lifelong.agents.concept.model.outliers import tame_steps, wild_readings
from lifelong.agents.concept.model.world import WorldModel
from lifelong.agents.concept.numerics import Singles, sample_of
from lifelong.agents.concept.replay import END, Transitions
from lifelong.percepts import Floats, Ints


@dataclass(frozen=True)
class YardstickConfig:
    sample: int = 512
    resolution: float = 0.02
    """No model is held to less than this part of the deviation of a sensor's changes, or of the reward."""
    usual: float = 0.98
    margin: float = 4.0
    """A step is odd if its misfit lies this far above that quantile of the fitted steps'."""
    youth: float = 120.0
    """A young model overfits, so that limit grows by this many times its inputs over its steps."""
    near: float = 0.95
    """A place is familiar if it has a neighbour as near as this share of the fitted ones do."""
    extrapolation: float = 2.0
    """Further out, the limit grows with this power of the squared distance."""
    pardon: float = 0.75
    """The part of an excuse that counts when worlds are compared."""


class Yardstick:
    """For a model and the `fitted` rows of some transitions. Its methods take other rows, of any transitions."""

    def __init__(self, model: WorldModel, seen: Transitions, fitted: Ints, config: YardstickConfig) -> None:
        self.model, self.config = model, config
        rows = sample_of(tame_steps(fitted, wild_readings(seen.obs[: fitted[-1] + 2])), config.sample)
        self.episodes = int(np.count_nonzero(seen.action[fitted - 1] == END))
        outcomes = np.column_stack([seen.obs[rows + 1] - seen.obs[rows], seen.reward[rows] * ~seen.terminated[rows]])
        self._floors, self._places = config.resolution * outcomes.std(0), model.inputs(seen.obs[rows], seen.taken[rows])
        slack = 1 + config.youth * (model.sensors + model.actions) / len(fitted)
        self._limits = slack * (config.margin + np.quantile(self._misfits(seen, rows), config.usual, 1, keepdims=True))

    def _misfits(self, seen: Transitions, rows: Ints) -> Floats:
        """(2, rows) how far the log-likelihoods of the readings and of the reward lie below their peaks.

        The peaks' own heights are left out: a model that knows that it is unsure has not been contradicted.
        """
        obs, actions, next_obs, scales = seen.obs[rows], seen.taken[rows], seen.obs[rows + 1], self.model.scales
        expected, (reward, deviation) = (
            self.model.predict(obs, actions),
            self.model.expected_reward(obs, actions, next_obs),
        )
        errors = np.column_stack([next_obs - expected.readings, (seen.reward[rows] - reward) * ~seen.terminated[rows]])
        spreads = np.column_stack([np.hypot(expected.noise, expected.uncertainty), deviation])
        counted = np.append(scales.numeric, True)
        squares = (errors[:, counted] / np.hypot(spreads, self._floors)[:, counted]) ** 2 / 2
        return np.array([squares[:, :-1].sum(1), squares[:, -1]])

    def oddness(self, seen: Transitions, rows: Ints) -> Floats:
        """The logarithm of how many times each step's misfit passes the limit, or 0 if it is not odd."""
        return np.log(np.fmax((self._misfits(seen, rows) / self._limits).max(0), 1))

    def objection(self, seen: Transitions, rows: Ints) -> Floats:
        """What each step says against this world rather than another: oddness, less most of what is excused."""
        oddness = self.oddness(seen, rows)
        return oddness - self.config.pardon * np.minimum(oddness, self.excuse(seen, rows)) if oddness.any() else oddness

    def excuse(self, seen: Transitions, rows: Ints) -> Floats:
        """The oddness that each step's distance from the fitted ones accounts for."""
        squares = self._squares(self.model.inputs(seen.obs[rows], seen.taken[rows])).min(1)
        return self.config.extrapolation * np.log(np.fmax(squares / self._reach, 1))

    @cached_property
    def _reach(self) -> float:
        squares = self._squares(self._places)
        np.fill_diagonal(squares, squares.max())
        return float(np.quantile(squares.min(1), self.config.near)) + 1e-4

    def _squares(self, places: Singles) -> Singles:
        return (places**2).sum(1)[:, None] + (self._places**2).sum(1) - 2 * places @ self._places.T
