"""The disposable belief about which context, with which matching of actions, this world is.

Choosing among learners by how well their models predict follows Doya, Samejima, Katagiri and Kawato (2002).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.contexts.panel import Panel, panel_of
from lifelong.agents.concept.contexts.permutation import matchings
from lifelong.agents.concept.contexts.policies import ContextPolicy
from lifelong.agents.concept.contexts.world_panel import WorldPanel
from lifelong.agents.concept.memory.recalling import Recalling
from lifelong.agents.concept.model.dynamics import MOST_A_STEP, DynamicsModel
from lifelong.agents.protocol import Inside
from lifelong.graph import Explanation, Forecast
from lifelong.percepts import Action, Floats, Percept, Signature, Transition

Hypothesis = tuple[LearningContext, int]
"""A context, and the index of a matching of actions."""


@dataclass(frozen=True)
class BeliefConfig:
    """Odds are logarithms."""

    action_matching: bool = True
    certain: float = 20.0
    """No hypothesis falls further behind the best."""
    matching_odds: float = 7.0
    """Against the controls having been changed."""
    task_matching_odds: float = 3.0
    """The same, for steps that are known to be one task's. It is less than one step can say."""
    ownership: float = 0.3
    """How much better, at every step, another hypothesis must predict a task than the context that took its steps."""
    short_task: int = 500
    """A context that took more of a task's steps, and fewer of others, serves it whichever predicts best."""
    matching_tax: float = 0.1
    loyalty: float = 1.0
    """How much better, at every step, another hypothesis must predict than one that the user named."""
    ignorance: float = 0.1
    """The most that it gains where the named context has never been, which says little about the world."""
    glance_steps: int = 32
    """For each context: the steps that it skips once it is sure."""
    vigil_steps: int = 100
    """After so many with the same leader, it is sure."""


class Belief:
    """Acts on the context that has best predicted what it has observed; at first, on the latest that knows the place.

    Once it is sure, it only glances at the outcomes, so that its speed does not depend on the number of contexts.
    """

    def __init__(
        self,
        contexts: Sequence[LearningContext],
        config: BeliefConfig,
        named: Hypothesis | None = None,
        stand_ins: Mapping[LearningContext, DynamicsModel | None] | None = None,
        signature: Signature | None = None,
    ) -> None:
        """It starts sure of the `named` context and matching, if any. `stand_ins` predict in their contexts' place.

        It acts within the bounds of `signature`.
        """
        self._stand_ins, self._signature = stand_ins or {}, signature or contexts[0].signature
        self.contexts = sorted(contexts, key=lambda context: -context.visited)
        matching = config.action_matching and not self._signature.continuous
        self.config, self.matchings = config, matchings(len(self._signature.actions), matching)
        self.scores: Floats = np.zeros((len(contexts), len(self.matchings)))
        self.scores[:, 1:] = -self.config.matching_odds
        remembers = any(context.knowledge.memory.traces for context in contexts)
        self._recalling = Recalling(None, lambda *moment: self._policy.recalled(*moment)) if remembers else None
        self._leader: tuple[int, int] | None = None
        self._vigil, self._skips = self.config.vigil_steps, 0
        self._steps, self._last_reward = 0, 0.0
        self._weighed: dict[tuple[bytes, Action, bytes, float, bool], Floats] = {}
        self._named = named and (self.contexts.index(named[0]), named[1])
        if self._named:
            self.scores[:] = -self.config.certain
            self.scores[self._named] = 0
            self._choose()

    @cached_property
    def _taxes(self) -> Floats:
        """What each hypothesis pays at each step that a policy observes, so that noise alone cannot bring it ahead."""
        taxes = self._panel.confusions.copy()
        if self._named:
            # A context that expects nothing yet cannot be contradicted.
            taxes += self.config.loyalty if self.contexts[self._named[0]].has_model else np.inf
            taxes[self._named] = 0
        return taxes

    @cached_property
    def _panel(self) -> Panel | WorldPanel:
        if self._signature.continuous:
            return WorldPanel(self.contexts)
        models = tuple(self._stand_ins.get(context) or context.dynamics() for context in self.contexts)
        return panel_of(models, self.matchings.shape[1], self.config.action_matching)

    @property
    def context(self) -> LearningContext:
        return self.contexts[self._leader[0] if self._leader else 0]

    @property
    def matching(self) -> int:
        return self._leader[1] if self._leader else 0

    def ranking(self) -> list[LearningContext]:
        """The likeliest first, with the actions taken as they are."""
        return [self.contexts[k] for k in np.argsort(-self.scores[:, 0], kind="stable")]

    def policy(self, percept: Percept) -> ContextPolicy:
        if self._leader is None:
            if len(self.contexts) > 1:
                self.scores[self._panel.knowers(percept.obs)] += 1
            self._choose()
        return self._policy

    def act(self, percept: Percept) -> Action:
        return (self._actor if self._leader else self._actor_at(percept)).act(percept)

    def _actor_at(self, percept: Percept) -> ContextPolicy | Recalling:
        self.policy(percept)
        return self._actor

    def inside(self) -> Inside:
        """Of the context that leads."""
        self._choose()
        return self._actor.inside()

    def reset(self) -> None:
        if self._recalling is not None:
            self._recalling.reset()

    def explain(self, percept: Percept) -> Explanation:
        why, odds = self._actor_at(percept).explain(percept), np.exp(self.scores).sum(1)
        assert why.context is not None
        belief = dict(sorted(zip((each.id for each in self.contexts), (odds / odds.sum()).tolist(), strict=True)))
        return why._replace(context=why.context._replace(belief=belief))

    def forecast(self, percept: Percept) -> tuple[Forecast, ...]:
        return self._actor_at(percept).forecast(percept)

    def observe(self, transition: Transition) -> None:
        if self._recalling is not None:
            self._recalling.observe(transition)
        self._skips -= 1
        self._steps += 1
        if transition.terminated or transition.truncated:
            # A worse ending than the last may mean another world, and so may the start that follows a long episode.
            if transition.reward < self._last_reward:
                self._skips = 0
            elif self._steps >= self.config.glance_steps:
                self._skips = min(self._skips, 1)
            self._steps, self._last_reward = 0, transition.reward
        if self._skips <= 0:
            self.weigh(transition, self._taxes)

    def weigh(self, transition: Transition, taxes: Floats | float = 0.0) -> None:
        self.policy(transition.before)
        losses = self._losses(transition)
        scores = self.scores + losses - taxes
        if self._named and self._is_ignorant(self._named, transition):
            scores = np.minimum(scores, self.scores + losses[self._named] + self.config.ignorance)
        self.scores = np.maximum(scores - scores.max(), -self.config.certain)
        self._vigil -= 1
        if self._choose():
            self._vigil = self.config.vigil_steps
        elif (self._vigil <= 0 or np.count_nonzero(self.scores > 0.75 * -self.config.certain) == 1) and (
            losses[self._leader] > -MOST_A_STEP / 2
        ):
            self._skips = self.config.glance_steps * len(self.contexts)

    def evidence(self, transition: Transition) -> Floats:
        """(contexts, matchings) what it says for each hypothesis."""
        return self._losses(transition) - self._taxes

    def _is_ignorant(self, hypothesis: tuple[int, int], transition: Transition) -> bool:
        if (dynamics := self.contexts[hypothesis[0]].dynamics()) is None or not dynamics.repeating:
            return False
        return not dynamics.judge(transition, int(self.matchings[hypothesis[1], transition.action])).voters

    def _losses(self, transition: Transition) -> Floats:
        """How much worse than the best each hypothesis predicted. Small worlds repeat a few transitions many times."""
        obs, next_obs = transition.before.obs.tobytes(), transition.after.obs.tobytes()
        action = transition.action.tobytes() if self._signature.bounds else transition.action
        key = obs, action, next_obs, transition.reward, transition.terminated
        if (losses := self._weighed.get(key)) is None:
            fits = self._panel.fits(transition)
            losses = np.maximum(fits - fits.max(), -MOST_A_STEP)
            losses[:, 1:] -= self.config.matching_tax
            if len(self._weighed) < self.config.vigil_steps:
                self._weighed[key] = losses
        return losses

    def _choose(self) -> bool:
        """Follow the best hypothesis, and say whether it is another one."""
        k, matching = divmod(int(self.scores.argmax()), len(self.matchings))
        if (k, matching) == self._leader:
            return False
        self._leader, context = (k, matching), self.contexts[k]
        self._policy = ContextPolicy(context, context.permutation.then(self.matchings[matching]), self._signature)
        self._actor: ContextPolicy | Recalling = self._recalling or self._policy
        if self._recalling is not None:
            self._recalling.inner = self._policy
        return True
