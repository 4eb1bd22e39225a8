"""Which of an actor's places hold concepts, and which inputs they heed; and those concepts in the task's own units."""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.concepts.smooth import Smooth
from lifelong.agents.concept.imagination.actor import ConceptActor, Focus
from lifelong.agents.concept.model.scales import Scales
from lifelong.agents.concept.numerics import Singles
from lifelong.percepts import Floats
from lifelong.snapshot import Columns


@dataclass(frozen=True)
class PopulationConfig:
    first: int = 48
    sample: int = 256
    idle: float = 0.05
    """A concept goes when it answers for less than this part of an even share."""
    tolerance: float = 0.02
    """A concept or an input may go if the actions in its focus move by less, in halves of their range."""
    pruning: bool = True
    merging: bool = True


class Population:
    """Its ids count its own births. Concepts get the life's ids when they are published."""

    def __init__(self, actor: ConceptActor, config: PopulationConfig) -> None:
        self.actor, self.config, (_, sensors, places) = actor, config, actor.live.gates.shape
        self.heeded = np.ones((sensors, places), np.bool_)
        self.importance, self.values = np.zeros((2, places))
        self.births = np.zeros(1, np.int64)

    def state(self) -> Columns:
        return {"heeded": self.heeded, "importance": self.importance, "values": self.values, "births": self.births}

    def found(self, readings: Singles) -> None:
        for place, centre in enumerate(readings[: min(self.config.first, len(self.importance))]):
            self._bear(place, place, centre)

    def _bear(self, source: int, place: int, centre: Singles) -> None:
        self.actor.copy(source, place, centre)
        self.births += 1
        self.actor.ids[place], self.heeded[:, place] = self.births[0], True
        self.importance[place], self.values[place] = 1 / len(self.importance), self.values[source]

    def renew(self, readings: Singles, values: Floats, improving: bool, rng: np.random.Generator) -> dict[int, int]:
        """Review the concepts on a sample. The busiest gets a twin while returns improve; after that they merge.

        Gives the id that was merged, if any, with its heir's.
        """
        ids, config, focus = self.actor.ids, self.config, Focus.on(readings, self.actor.matrices(average=True))
        weights, alive = focus.weights, ids > 0
        mass = weights.sum(0) + 1e-9
        self.importance += 0.1 * (mass / len(readings) - self.importance)
        self.values += np.minimum(mass, 1) * (values @ weights / mass - self.values)
        dissent = np.abs(focus.answers - focus.outputs[..., None]).max(1)
        if config.pruning:
            self._prune(focus, dissent, mass)
        # Without a concept, the output moves by its dissent times the odds of its weight.
        loss = np.sqrt((weights * (dissent * weights / np.maximum(1 - weights, 1e-6)) ** 2).sum(0) / mass)
        spare = alive & (mass > 1) & (loss < config.tolerance) & (weights.max(0) < 0.999)
        least = int(np.argmin(np.where(alive, self.importance, np.inf)))
        if self.importance[least] < config.idle / alive.sum():
            ids[least] = 0
        elif config.merging and not improving and spare.any():
            gone = int(np.argmin(np.where(spare, loss, np.inf)))
            merged, ids[gone] = int(ids[gone]), 0
            return {merged: int(ids[np.argmax((weights[:, gone] @ weights) * (ids > 0))])}
        if improving and not ids.all():
            busiest = int(np.argmax(mass * (ids > 0)))
            odds = weights[:, busiest].astype(float)
            self._bear(busiest, int(np.argmin(ids)), readings[rng.choice(len(odds), p=odds / odds.sum())])
        return {}

    def _prune(self, focus: Focus, dissent: Singles, mass: Singles) -> None:
        """An input counts through the slope of the answer, and through the misfit as far as the concept dissents."""
        average, sensors = self.actor.average, len(self.heeded)
        centres, sharpness = average.gates[0], np.exp(average.gates[1])

        def distance(weights: Singles) -> Singles:
            sums = focus.terms.T @ weights
            return np.maximum(sums[:sensors] - 2 * centres * sums[sensors:-1] + centres**2 * sums[-1], 0) / mass

        slopes = np.abs(average.answers(self.actor.config)[:-1]).max(1)
        effect = slopes * np.sqrt(distance(focus.weights)) + sharpness / 2 * distance(focus.weights * dissent)
        # An input that is gone must matter twice as much to come back.
        self.heeded[:] = np.where(mass > 1, effect > self.config.tolerance * (2 - self.heeded), self.heeded)

    def concepts(self, scales: Scales, worth: float) -> Smooth:
        """The averaged ones. Where actions are discrete, a logit is `worth` so much return."""
        actor, places = self.actor, np.argsort(self.actor.ids)[np.count_nonzero(self.actor.ids == 0) :]
        centres, logarithms = actor.average.gates[..., places].astype(float)
        answers, spread = actor.average.answers(actor.config)[..., places].astype(float), scales.spread[:, None]
        heeded, values = self.heeded[:, places] & scales.moving[:, None], self.values[places]
        q = answers[-1].T + np.einsum("jk,jak->ka", centres, answers[:-1])
        slopes = (answers[:-1] * (heeded / spread)[:, None]).transpose(2, 0, 1)
        if scales.choices:
            q = values[:, None] + worth * (q - q.max(1, keepdims=True))
            slopes = worth * (slopes - np.take_along_axis(slopes, q.argmax(1)[:, None, None], 2))
        else:
            q, slopes = scales.actions[0] + scales.actions[1] * q, scales.actions[1] * slopes
        return Smooth(
            actor.ids[places],
            np.where(heeded, scales.centre[:, None] + spread * centres, 0),
            np.where(heeded, spread * np.exp(-logarithms / 2), np.inf),
            q,
            slopes,
            self.importance[places] / self.importance[places].sum(),
            None if scales.choices else values,
            ordinal=True,
        )
