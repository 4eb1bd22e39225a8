"""Asks the dynamics models of several contexts about a transition, and puts their answers on one scale."""

from functools import cached_property, lru_cache

import numpy as np

from lifelong.agents.concept.contexts.permutation import matchings
from lifelong.agents.concept.model.dynamics import FEWEST_CASES, MOST_A_STEP, UNKNOWN_STATE, DynamicsModel
from lifelong.agents.concept.numerics import key_of
from lifelong.percepts import Floats, Transition

_NO_FIT = -1e300


class Panel:
    """Never changes. A model of a finite world is asked only about observations that it has met."""

    def __init__(self, models: tuple[DynamicsModel | None, ...], actions: int, action_matching: bool) -> None:
        self._models = _alike({k: each for k, each in enumerate(models) if each is not None})
        self._matchings, self._credits = matchings(actions, action_matching), _credits(self._models)
        self._ignorant = np.full((len(models), len(self._matchings)), _NO_FIT)
        for k, credit in self._credits.items():
            self._ignorant[k] = credit - UNKNOWN_STATE
        self._places = [(k, each.places) for k, each in self._models.items()]

    @cached_property
    def confusions(self) -> Floats:
        """(contexts, matchings) what each may gain at a step by noise alone."""
        found = np.zeros_like(self._ignorant)
        for k, each in self._models.items():
            # A handful of cases may tell a context from others, but not one of its actions from another.
            found[k, 1:] = MOST_A_STEP if each.count < FEWEST_CASES else max(each.confusion(self._matchings), 0)
        return found

    def knowers(self, obs: Floats) -> list[int]:
        """Those that remember anything like this observation."""
        return [k for k in self._asked(obs) if self._models[k].knows(obs)]

    def fits(self, transition: Transition) -> Floats:
        """(contexts, matchings) log-likelihoods."""
        fits, actions = self._ignorant.copy(), self._matchings[:, transition.action]
        for k in self._asked(transition.before.obs):
            fits[k] = self._models[k].fits(transition, actions) + self._credits[k]
        return fits

    def _asked(self, obs: Floats) -> list[int]:
        key = key_of(obs)
        return [k for k, places in self._places if places is None or key in places]


panel_of = lru_cache(maxsize=1)(Panel)
"""The evaluations of all tasks after a stage share one."""


def _alike(models: dict[int, DynamicsModel]) -> dict[int, DynamicsModel]:
    """A handful of cases cannot show that observations repeat, and would pay less than the others for not knowing."""
    if {each.repeating for each in models.values() if each.count >= FEWEST_CASES} != {True}:
        return models
    return {k: each.as_repeating() if each.count < FEWEST_CASES else each for k, each in models.items()}


def _credits(models: dict[int, DynamicsModel]) -> dict[int, float]:
    """In a handful of cases any channel takes few values. Such a model is credited only where the others agree."""
    if not models:
        return {}
    spread = np.array([each.gauge.spread for each in models.values()], float).max(0)
    discrete = np.all([each.gauge.discrete for each in models.values()], 0)
    return {k: each.credit(spread, each.count >= FEWEST_CASES or discrete) for k, each in models.items()}
