"""Tells worlds with continuous actions apart, by the likelihood of their steps under each context's world model."""

from collections.abc import Sequence

import numpy as np

from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.percepts import Floats, Transition

_NO_FIT = -1e300


class WorldPanel:
    """What a belief asks of a `Panel`, with the actions taken as they are."""

    def __init__(self, contexts: Sequence[LearningContext]) -> None:
        self._models = [context.world_model if len(contexts) > 1 else None for context in contexts]
        self.confusions = np.zeros((len(contexts), 1))

    def knowers(self, obs: Floats) -> list[int]:
        return [k for k, model in enumerate(self._models) if model is not None]

    def fits(self, transition: Transition) -> Floats:
        parts = transition.before.obs, transition.action, transition.after.obs, transition.reward, transition.terminated
        step = [np.array([part]) for part in parts]
        fits = [np.sum(model.log_prob(*step)) if model else _NO_FIT for model in self._models]
        return np.fmax(fits, _NO_FIT)[:, None]
