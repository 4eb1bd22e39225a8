"""All of a life's contexts. Opens them, and teaches each, which rests while it is flawless and learns otherwise."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.contexts.belief import Belief, BeliefConfig
from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.contexts.cusum import CusumConfig
from lifelong.agents.concept.contexts.inheritance import holders, inherit, unshare
from lifelong.agents.concept.contexts.permutation import ActionPermutation
from lifelong.agents.concept.contexts.recognition import Steps
from lifelong.agents.concept.contexts.rest import Ideal, RestConfig, ideal_of, may_be_survival
from lifelong.agents.concept.contexts.unlearning import UnlearningConfig
from lifelong.agents.concept.contexts.warm_start import WarmStartConfig, evict, warm_start
from lifelong.agents.concept.learner_config import LearnerConfig
from lifelong.agents.concept.provenance import BackdatingLedger
from lifelong.agents.concept.replay import Transitions
from lifelong.percepts import Percept, Signature, Transition

_SLACK, _SLACK_WITHIN_AN_EPISODE = 1.2, 2.0
"""A resting context is thinned once it holds so many times its capacity."""


@dataclass(frozen=True)
class ConceptConfig:
    """Every constant that an experiment may vary, by component."""

    contexts: bool = True
    inheritance: bool = True
    orientation_steps: int = 20
    """How long a new label is watched before its context inherits from the one that it resembles most."""
    belief: BeliefConfig = BeliefConfig()
    cusum: CusumConfig = CusumConfig()
    warm_start: WarmStartConfig = WarmStartConfig()
    rest: RestConfig = RestConfig()
    unlearning: UnlearningConfig = UnlearningConfig()
    learner: LearnerConfig = LearnerConfig()


class Repertoire:
    def __init__(self, ledger: BackdatingLedger, rng: np.random.Generator, config: ConceptConfig) -> None:
        self.ledger, self.rng, self.config = ledger, rng, config
        self.contexts: dict[int, LearningContext] = {}
        self.next_id = 1
        self._related: dict[Signature, list[LearningContext]] = {}

    def configure(self, config: ConceptConfig) -> None:
        self.config = config
        for context in self.contexts.values():
            context.learner.configure(config.learner)

    def related(self, signature: Signature) -> list[LearningContext]:
        """The contexts with these sensors and actions, whatever their bounds, oldest first."""
        return self._related.get(signature.interface, [])

    def add(
        self, number: int, label: str | None, signature: Signature, permutation: ActionPermutation
    ) -> LearningContext:
        context = LearningContext(number, label, signature, permutation, self.ledger, self.rng, self.config.learner)
        self.contexts[number], self._related[signature.interface] = context, [*self.related(signature), context]
        return context

    def take_in(self, contexts: Iterable[LearningContext]) -> None:
        """Hold another repertoire's contexts too, to be saved with its own."""
        self.contexts, self._related = dict(sorted((self.contexts | {each.id: each for each in contexts}).items())), {}
        for context in self.contexts.values():
            self._related.setdefault(context.signature.interface, []).append(context)

    def remove(self, context: LearningContext) -> None:
        del self.contexts[context.id]
        others = [each for each in self.related(context.signature) if each is not context]
        self._related[context.signature.interface] = others

    def open(self, signature: Signature, label: str | None, first: Steps, belief: Belief | None) -> LearningContext:
        """A context for the world of these `first` transitions, as a child of the one that a belief takes it for."""
        parent, permutation = None, ActionPermutation(list(range(len(signature.actions))))
        if belief is not None and self.config.inheritance:
            parent, permutation = belief.context, belief.policy(first[0][1].before).permutation
        context, self.next_id = self.add(self.next_id, label, signature, permutation), self.next_id + 1
        context.opened, context.visited = first[0][0] if first else self.ledger.step, self.ledger.step
        for step, transition in first:
            context.remember(step, transition)
        if parent is not None:
            last_step, last = first[-1]
            with self.ledger.at(last_step):
                inherit(context, parent, self.ledger)
                if self._try_rest(context, parent.replay.transitions, parent.rest.ideal):
                    context.rest.excused = not (last.terminated or last.truncated)
                else:
                    self.wake(context)
        return context

    def enter(self, context: LearningContext, step: int) -> None:
        """Give what a context knows the chance to prove flawless, where that can be told."""
        context.visited = step
        if not self._try_rest(context, context.own, context.rest.ideal):
            self.wake(context)

    def arrive(self, context: LearningContext, start: Percept) -> None:
        """An episode that starts far from all experience is no new world, but what is known gets its chance there."""
        rest, dynamics = context.rest, context.dynamics()
        if rest.ideal is not None or dynamics is None or dynamics.count < self.config.rest.settled_steps:
            return
        if rest.tested < dynamics.last_step and not dynamics.covers(start.obs):
            rest.tested = self.ledger.step
            self._try_rest(context, context.replay.transitions)

    def _may_rest(self, context: LearningContext) -> bool:
        """A dreamer has its own trials, and sets its own pace."""
        return self.config.rest.enabled and context.learner.dreamer is None

    def _try_rest(self, context: LearningContext, experience: Transitions, known: Ideal | None = None) -> bool:
        if ideal := self._may_rest(context) and (known or ideal_of(experience)):
            context.pause(ideal)
        return bool(ideal)

    def wake(self, context: LearningContext) -> None:
        if not self.config.rest.enabled:  # No trial would ever promote the draft.
            self._promote(context)
        unshare(context, self.related(context.signature), self.ledger)
        if (parent := context.lineage.parent) is not None:
            context.learner.hasten()
            if parent in self.contexts:
                warm_start(context, self.contexts[parent], self.config.warm_start)
        context.rest.ideal = context.lineage.parent = None

    def teach(self, context: LearningContext, step: int, transition: Transition) -> None:
        rest, over = context.rest, transition.terminated or transition.truncated
        if rest.ideal is not None:
            context.remember(step, transition)
            if step >= context.visited:
                self._judge_rest(context, rest.ideal, transition)
            context.learner.thin(_SLACK if over else _SLACK_WITHIN_AN_EPISODE)
            return
        if context.proven is not None and context.proven is context.draft:
            unshare(context, self.related(context.signature), self.ledger)
        context.learn(step, transition)
        if context.proven is not None and context.proven.memory.traces != context.learner.memory.traces:
            self._promote(context)
        if over:
            evict(context, self.config.warm_start)
            if context.changed > rest.tested:
                self._consider_rest(context, step, self.config.rest)

    def _consider_rest(self, context: LearningContext, step: int, config: RestConfig) -> None:
        """Staying alive is all that some tasks ask, whereas a final reward may not be the greatest there is."""
        if self._may_rest(context) and context.learner.steps > config.first_trial and may_be_survival(context.replay):
            context.rest.tested, ideal = step, ideal_of(context.replay.transitions)
            if ideal is not None and ideal.final_reward is None:
                context.pause(ideal)

    def _judge_rest(self, context: LearningContext, ideal: Ideal, transition: Transition) -> None:
        rest, over, proving = (
            context.rest,
            transition.terminated or transition.truncated,
            self.config.rest.proving_episodes,
        )
        if rest.excused:
            rest.excused = not over
        elif ideal.is_missed(transition, context.replay):
            # Concepts that nearly always survive are likely better than the next that the learner comes up with.
            trusted = rest.passes or context.lineage.parent is not None
            if ideal.final_reward is None and context.proven is None and trusted:
                context.proven, rest.record = context.draft, rest.streak
            self.wake(context)
        else:
            rest.streak += rest.passes < proving
            rest.passes += over
            if rest.streak > rest.record or rest.passes >= proving:
                self._promote(context)

    def _promote(self, context: LearningContext) -> None:
        """The draft takes the place of the proven concepts."""
        retired, context.proven = context.proven, None
        if retired is not None and not holders(retired, self.related(context.signature)):
            for concept in retired.ids:
                self.ledger.record(concept, "removed", note="a refitted copy did as well")
