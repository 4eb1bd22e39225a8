"""Greedy behaviour where there is no doubt about the context, and where there is no context."""

from dataclasses import replace

import numpy as np

from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.contexts.permutation import ActionPermutation
from lifelong.agents.concept.imagination.forecasts import forecasts
from lifelong.agents.concept.memory.traces import Lead, recalled
from lifelong.agents.protocol import Inside
from lifelong.graph import ContextChoice, Explanation, Forecast
from lifelong.percepts import Action, Percept, Signature, Transition, random_action, random_continuous


class ContextPolicy:
    """Acts on one context's concepts, within the bounds of `signature`. Only a forecast asks the dreamer.

    Its percepts hold the traces that the concepts read.
    """

    def __init__(self, context: LearningContext, permutation: ActionPermutation, signature: Signature) -> None:
        self.context, self.signature = context.id, signature
        self._dreamer = context.learner.dreamer if context.world_model else None
        self.knowledge, self.permutation, self._discount = (
            context.knowledge,
            permutation,
            context.learner.config.discount,
        )
        self._low, self._high = np.reshape(signature.bounds, (-1, 2)).T.copy()

    def recalled(self, percept: Percept, lead: Lead) -> Percept:
        memory = self.knowledge.memory
        return recalled(percept, lead, memory, self.permutation.inward) if memory.traces else percept

    def inside(self) -> Inside:
        concepts, sensors = self.knowledge.conjunctive, self.knowledge.signature.sensors
        holding = (
            (lambda percept: concepts.ids[concepts.answer(percept.obs)[2]].tolist()) if len(concepts.ids) else None
        )
        return Inside(self, replace(self.signature, sensors=sensors), lambda policy: policy, holding)

    def act(self, percept: Percept) -> Action:
        if self.signature.bounds:
            return np.minimum(np.maximum(self.knowledge.act(percept), self._low), self._high)
        permutation = self.permutation
        return permutation.outward[
            self.knowledge.act(percept if permutation.straight else permutation.percept(percept))
        ]

    def observe(self, transition: Transition) -> None:
        pass

    def explain(self, percept: Percept) -> Explanation:
        why = self.knowledge.explain(self.permutation.percept(percept))
        inner = [self.knowledge.signature.actions[b] for b in self.permutation.inward]

        def renamed(values: dict[str, float]) -> dict[str, float]:
            return {name: values[known] for name, known in zip(self.signature.actions, inner, strict=True)}

        shares = tuple(share._replace(contribution=renamed(share.contribution)) for share in why.focus)
        choice = ContextChoice(self.context, {self.context: 1.0}, dict(zip(self.signature.actions, inner, strict=True)))
        return Explanation(self.act(percept), why.q and renamed(why.q), shares, choice, why.value)

    def forecast(self, percept: Percept) -> tuple[Forecast, ...]:
        if self._dreamer is None:
            return ()
        names = self.signature.actions
        if self.signature.continuous:
            choices = {"chosen": (action := self.act(percept))}
            for k, (name, ends) in enumerate(zip(names, self.signature.bounds, strict=True)):
                choices |= {f"{name}={end:g}": np.where(np.arange(len(names)) == k, end, action) for end in ends}
        else:
            choices = {names[a]: self.permutation.inward[a] for a in np.flatnonzero(percept.mask)}
        return forecasts(self._dreamer, percept.obs, choices, self._discount)


class UninformedPolicy:
    """Acts at random where nothing is known. The next choice is drawn ahead, so that it can be told."""

    def __init__(self, signature: Signature, seed: int) -> None:
        self.signature, self.rng = signature, np.random.default_rng(seed)
        self._draw = self._drawn()

    def act(self, percept: Percept) -> Action:
        action, self._draw = self._choice(percept), self._drawn()
        return action

    def observe(self, transition: Transition) -> None:
        pass

    def explain(self, percept: Percept) -> Explanation:
        q = {} if self.signature.continuous else dict.fromkeys(self.signature.actions, 0.0)
        return Explanation(self._choice(percept), q, ())

    def _drawn(self) -> Action:
        return random_continuous(self.signature, self.rng) if self.signature.continuous else self.rng.random()

    def _choice(self, percept: Percept) -> Action:
        return self._draw if self.signature.continuous else random_action(percept.mask, self._draw)
