"""Greedy behaviour where there is no doubt about the context, and where there is no context."""

import numpy as np

from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.contexts.permutation import ActionPermutation
from lifelong.graph import ContextChoice, Explanation
from lifelong.percepts import Percept, Signature, Transition, random_action


class ContextPolicy:
    """Acts on one context's concepts."""

    def __init__(self, context: LearningContext, permutation: ActionPermutation) -> None:
        self.context, self.signature = context.id, context.signature
        self.knowledge, self.permutation = context.knowledge, permutation

    def act(self, percept: Percept) -> int:
        permutation = self.permutation
        return permutation.outward[
            self.knowledge.act(percept if permutation.straight else permutation.percept(percept))
        ]

    def observe(self, transition: Transition) -> None:
        pass

    def explain(self, percept: Percept) -> Explanation:
        action, q, focus, *_ = self.knowledge.explain(self.permutation.percept(percept))
        inner = [self.knowledge.signature.actions[b] for b in self.permutation.inward]

        def renamed(values: dict[str, float]) -> dict[str, float]:
            return {name: values[known] for name, known in zip(self.signature.actions, inner, strict=True)}

        shares = tuple(share._replace(contribution=renamed(share.contribution)) for share in focus)
        choice = ContextChoice(self.context, {self.context: 1.0}, dict(zip(self.signature.actions, inner, strict=True)))
        return Explanation(self.permutation.outward[action], renamed(q), shares, choice)


class UninformedPolicy:
    """Acts at random where nothing is known. The next choice is drawn ahead, so that it can be told."""

    def __init__(self, signature: Signature, seed: int) -> None:
        self.signature, self.rng = signature, np.random.default_rng(seed)
        self._draw = self.rng.random()

    def act(self, percept: Percept) -> int:
        action, self._draw = self._choice(percept), self.rng.random()
        return action

    def observe(self, transition: Transition) -> None:
        pass

    def explain(self, percept: Percept) -> Explanation:
        return Explanation(self._choice(percept), dict.fromkeys(self.signature.actions, 0.0), ())

    def _choice(self, percept: Percept) -> int:
        return random_action(percept.mask, self._draw)
