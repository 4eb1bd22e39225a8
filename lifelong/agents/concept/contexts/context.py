"""One world as the agent knows it: a learner, what it expects to happen, and where its knowledge came from."""

from dataclasses import dataclass, field, replace

import numpy as np

from lifelong.agents.concept import spans
from lifelong.agents.concept.concepts.knowledge import Knowledge
from lifelong.agents.concept.contexts import amending
from lifelong.agents.concept.contexts.permutation import ActionPermutation
from lifelong.agents.concept.contexts.rest import Ideal, Rest
from lifelong.agents.concept.contexts.reviews import ModelReviews
from lifelong.agents.concept.imagination.revision import move_bounds
from lifelong.agents.concept.learner import ConceptLearner
from lifelong.agents.concept.learner_config import LearnerConfig
from lifelong.agents.concept.memory.traces import Memory, Prelude, recalled
from lifelong.agents.concept.model.dynamics import DynamicsModel
from lifelong.agents.concept.model.world import WorldModel
from lifelong.agents.concept.model.yardstick import Yardstick
from lifelong.agents.concept.numerics import categorical_sensors, sample_of
from lifelong.agents.concept.replay import END, Transitions
from lifelong.agents.parts.ledger import Ledger
from lifelong.percepts import Action, Ints, Percept, Signature, Transition


@dataclass
class Lineage:
    parent: int | None = None
    """The context that it inherited from, until it has had its warm start."""
    origins: dict[int, int] = field(default_factory=dict)
    """For each copied concept, the original."""
    next_eviction: int | None = None
    """The count of its own rows at which it next drops inherited ones; None if it has none."""


class LearningContext:
    """The learner's actions are the task's under `permutation`: in the order that they were first learned in."""

    def __init__(
        self, number: int, label: str | None, signature: Signature, permutation: ActionPermutation,
        ledger: Ledger, rng: np.random.Generator, config: LearnerConfig,
    ) -> None:  # fmt: skip
        self.id, self.label, self.signature, self.permutation = number, label, signature, permutation
        actions = tuple(signature.actions[a] for a in permutation.outward)
        self.learner = ConceptLearner(replace(signature, actions=actions), ledger, rng, config)
        # Without labels, continuous worlds are told apart by their dreamers' models, which must read the same sensors.
        self.replay, self.learner.may_remember = self.learner.replay, label is not None or not signature.continuous
        self.opened = self.visited = self.changed = 0
        """The life steps of its first transition, at which it was last entered, and at which its concepts changed."""
        self.lineage, self.rest, self.reviews = Lineage(), Rest(), ModelReviews(categorical_sensors(signature))
        self.proven: Knowledge | None = None
        """Concepts that did well and then failed. They go on answering while the learner works on a copy."""
        self.retracted = spans.NO_STEPS
        """Another world's life steps, which its dreamer was fitted to before they were taken back."""
        self._yardstick: tuple[object, Yardstick] | None = None

    @property
    def knowledge(self) -> Knowledge:
        """What it acts on when it is not training. This is what the graph shows."""
        return self.proven or self.learner.knowledge

    @property
    def draft(self) -> Knowledge:
        """What the learner works on."""
        return self.learner.knowledge

    @draft.setter
    def draft(self, knowledge: Knowledge) -> None:
        self.learner.knowledge = knowledge

    @property
    def inherited_rows(self) -> int:
        """How many rows at the start of its buffer are not its own."""
        if self.lineage.next_eviction is None:
            return 0
        return int(np.searchsorted(self.replay.columns.step[: self.replay.size], self.opened))

    @property
    def own(self) -> Transitions:
        return self.replay.transitions.rows(slice(self.inherited_rows, None))

    @property
    def sensed(self) -> Transitions:
        """Its own transitions without the traces."""
        own = self.own
        return own._replace(obs=own.obs[:, : len(self.signature.sensors)])

    @property
    def lived(self) -> Ints:
        """The life steps that it took for its world's, still remembered or not."""
        return spans.difference(self.replay.lived, spans.from_ranges([range(self.opened)]))

    def experience(self) -> Transitions:
        """Its own transitions, with the task's sensors and actions."""
        own = self.sensed
        return own._replace(action=np.append(self.permutation.outward, END)[own.action])

    def recall(self, steps: Ints, most: int) -> list[tuple[int, Transition]]:
        """Its own transitions of these life steps, or an even sample, each after its step."""
        own = self.experience()
        rows = sample_of(own.acted[spans.during(own.step[own.acted], steps)], most)
        return [(int(own.step[row]), own.transition(row)) for row in rows]

    def dynamics(self) -> DynamicsModel | None:
        """In terms of the task's actions, which must be discrete."""
        if self.signature.continuous:
            return None
        return self.reviews.model(self.replay.size - self.inherited_rows, self.replay.edition, self.experience)

    @property
    def world_model(self) -> WorldModel | None:
        """Its dreamer's, once that has been fitted."""
        dreamer = self.learner.dreamer
        return dreamer.model if dreamer is not None and dreamer.progress.consolidated else None

    @property
    def has_model(self) -> bool:
        return bool(self.dynamics() or self.world_model)

    def yardstick(self) -> Yardstick | None:
        """It follows from the model and the buffer, so it is not saved."""
        if (
            (dreamer := self.learner.dreamer) is None
            or (model := self.world_model) is None
            or self.learner.memory.traces
        ):
            return None
        key = model, dreamer.progress.consolidated, self.replay.edition, self.signature
        if self._yardstick is None or self._yardstick[0] != key:
            seen, fresh = self.replay.transitions, dreamer.progress.steps - dreamer.progress.consolidated
            self._yardstick = key, Yardstick(model, seen, seen.acted[: -fresh or None], self.learner.config.yardstick)
        return self._yardstick[1]

    def move_bounds(self, signature: Signature) -> None:
        """Train within those of this signature from now on."""
        if signature != self.signature:
            assert self.learner.dreamer is not None
            self.signature, self.replay.memory = signature, Memory(signature, self.learner.memory.traces)
            move_bounds(self.learner.dreamer, self.learner.signature)

    def act(self, percept: Percept, prelude: Prelude) -> Action:
        if self.replay.memory.traces:
            percept = recalled(percept, prelude.steps, self.replay.memory, self.permutation.inward)
        if self.signature.continuous:
            # The middle plus half the range can round past a bound, and known concepts may predate moved bounds.
            return np.clip(self.learner.act(percept), *np.transpose(self.signature.bounds))
        choose = self.learner.act if self.rest.ideal is None else self.learner.exploit
        return self.permutation.outward[choose(self.permutation.percept(percept))]

    def remember(self, step: int, transition: Transition) -> None:
        """Keep a transition without learning from it yet."""
        self.learner.remember(step, self.permutation.transition(transition))

    def learn(self, step: int, transition: Transition) -> None:
        known = self.learner.knowledge
        self.learner.learn(step, self.permutation.transition(transition))
        if self.learner.knowledge is not known:
            self.changed = step

    def consolidate_if_due(self, step: int) -> None:
        if self.learner.dreamer is not None and self.learner.dreamer.is_due:
            self.learner.consolidate()
            self.changed = step

    def take_over(self, step: int, transition: Transition) -> None:
        """Learn from a step that another context's dreamer chose, which is no trial of its own concepts."""
        assert self.learner.dreamer is not None
        self.learner.dreamer.trials.turn = "explorer"
        self.learn(step, transition)

    def pause(self, ideal: Ideal) -> None:
        """Rest, for as long as its episodes meet this ideal."""
        if self.rest.ideal is None:
            self.rest.streak = self.rest.passes = 0
        self.rest.ideal = ideal
        self.learner.pause()

    def abandon(self, step: int) -> None:
        """End the episode that was to go on at this life step, if it was taught one."""
        if self.replay.next_step == step:
            self.learner.abandon()
            self.rest.excused = False

    def retract(self, step: int) -> None:
        """Take back what it was taught from this life step on: it came from another world."""
        if self.learner.dreamer is not None and self.changed >= step:
            self.retracted = spans.union(self.retracted, spans.from_ranges([range(step, self.changed + 1)]))
        amending.retract(self.learner, step, learned=self.changed >= step)
        if self.rest.ideal is not None:
            self.learner.pause()

    def may_hold(self, steps: Ints) -> bool:
        """Whether anything in it can have come from these life steps."""
        if self.signature.continuous:  # It inherits nothing.
            return spans.overlap(spans.union(self.replay.lived, self.retracted), steps) > 0
        return bool((steps[:1] <= max(self.opened, self.changed)).any()) or spans.overlap(self.replay.lived, steps) > 0

    def forget(self, steps: Ints) -> None:
        """Keep no observation of these life steps, other than in the concepts that it acts on."""
        self.draft, self.retracted = self.knowledge, spans.NO_STEPS
        self.give_up(steps)

    def give_up(self, steps: Ints) -> None:
        """Keep no experience of these life steps."""
        lived = spans.overlap(self.lived, steps)
        amending.forget(self.learner, steps, lived)
        # A belief must go on finding the tasks that are left, however little they have seen.
        if lived or self.signature.continuous or not self.reviews.has_model(self.own):
            self.reviews.settled_rows = len(self.own.step)
