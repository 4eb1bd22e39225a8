"""Keeps a context's model of the dynamics up with its experience, at growing intervals."""

from collections.abc import Callable

import numpy as np

from lifelong.agents.concept.model.dynamics import FEWEST_CASES, DynamicsModel
from lifelong.agents.concept.replay import Transitions
from lifelong.percepts import Bools

_REVIEWS = np.unique((FEWEST_CASES * 1.25 ** np.arange(80)).astype(np.int64))
"""The counts of rows at which the model is renewed."""


class ModelReviews:
    """The model follows from the experience alone, so it is not saved, and only worked out on demand."""

    def __init__(self, categorical: Bools) -> None:
        self.categorical = categorical
        self.settled_rows = 0
        """The model takes in at least so many rows, however few they are."""
        self._key: tuple[int, ...] = ()
        self._model: DynamicsModel | None = None

    def model(self, rows: int, edition: int, experience: Callable[[], Transitions]) -> DynamicsModel | None:
        """For experience of so many rows, to which rows are only added within one `edition`."""
        if not (count := self._reviewed(rows)):
            return None
        if (key := (count, edition, self.settled_rows)) != self._key:
            every = experience()
            seen = every.rows(slice(count + 1)).without(np.arange(count + 1) == count)
            self._key, self._model = key, DynamicsModel(seen, self.categorical) if self._suffice(every, count) else None
        return self._model

    def has_model(self, experience: Transitions) -> bool:
        """Whether there would be one, without working it out."""
        return self._suffice(experience, self._reviewed(len(experience.step)))

    def _reviewed(self, rows: int) -> int:
        reviews = int(_REVIEWS.searchsorted(rows - 1, "right"))
        return max(int(_REVIEWS[reviews - 1]) if reviews else 0, min(self.settled_rows, rows) - 1)

    def _suffice(self, experience: Transitions, rows: int) -> bool:
        return len(experience.rows(slice(rows)).acted) >= (1 if self.settled_rows else FEWEST_CASES)
