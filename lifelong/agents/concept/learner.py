"""Learns one world: explores it, remembers it, and now and then consolidates the experience into concepts."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from lifelong.agents.concept.concepts.abstraction import with_abstractions
from lifelong.agents.concept.concepts.exact import Exact
from lifelong.agents.concept.concepts.growth import Growth
from lifelong.agents.concept.concepts.knowledge import NO_CONCEPT, Knowledge, best_allowed
from lifelong.agents.concept.concepts.smooth import Smooth
from lifelong.agents.concept.conjunctions.choice import suits_conjunctions
from lifelong.agents.concept.conjunctions.generalising import generalised, has_relations
from lifelong.agents.concept.conjunctions.teacher import ConjunctionTeacher
from lifelong.agents.concept.exploration import ExtendedEpsilonGreedy, SearchSchedule
from lifelong.agents.concept.imagination import revision
from lifelong.agents.concept.imagination.dreamer import Dreamer
from lifelong.agents.concept.imagination.succession import (
    has_failed,
    has_settled,
    succeed,
    suits_dreamer,
)
from lifelong.agents.concept.learner_config import LearnerConfig
from lifelong.agents.concept.memory.traces import Memory, Trace
from lifelong.agents.concept.model.repetition import repetition
from lifelong.agents.concept.replay import ReplayBuffer, Transitions
from lifelong.agents.concept.review import paying_traces
from lifelong.agents.concept.value.planning import Planner
from lifelong.agents.concept.value.teacher import Teacher
from lifelong.agents.parts.ledger import Ledger
from lifelong.agents.parts.threads import one_thread
from lifelong.percepts import Action, Floats, Ints, Percept, Signature, Transition

_SLACK = 1.2
"""A dreamer consolidates too often to thin its buffer each time."""


class ConceptLearner:
    def __init__(self, signature: Signature, ledger: Ledger, rng: np.random.Generator, config: LearnerConfig) -> None:
        self.ledger, self.rng, self.config, self.replay = ledger, rng, config, ReplayBuffer(signature)
        self.knowledge = Knowledge(self.memory)
        self.conjunctions: ConjunctionTeacher | None = None
        """If there is one, it teaches and explores in place of the critic."""
        self.review_due, self.may_remember = 0, True
        """The count of steps from which other traces and another kind of concept are next considered."""
        self.epsilon_greedy, self.schedule = ExtendedEpsilonGreedy(), SearchSchedule()
        self.teacher = Teacher(signature)
        self.planner: Planner | None = None
        self.dreamer = Dreamer(signature, ledger, rng, config.dreamer) if signature.continuous else None
        """If there is one, it teaches and explores in place of the critic."""
        self.succession_due: int | None = config.succession.steps
        """The count of steps from which a dreamer is next considered; None once one has failed."""
        self.due = self.critic_due = config.first_consolidation
        """The counts of steps at which the next consolidation, and the next with the critic, take place."""

    @property
    def memory(self) -> Memory:
        return self.replay.memory

    @property
    def signature(self) -> Signature:
        """With the traces as sensors. Percepts have them, but not the transitions that it is given."""
        return self.memory.signature

    @property
    def steps(self) -> int:
        """How experienced it is, which slows down exploration and consolidation."""
        return self.schedule.steps

    @property
    def capacity(self) -> int:
        if self.conjunctions is not None:
            return min(self.config.memory * self.config.exact_room, self.conjunctions.progress.capacity)
        return self.config.memory * (self.config.exact_room if len(self.knowledge.exact.ids) else 1)

    def configure(self, config: LearnerConfig) -> None:
        self.config = config
        if self.conjunctions is not None:
            self.conjunctions.config = config.conjunctions
        if self.dreamer is not None:
            self.dreamer.config, self.dreamer.population.config = config.dreamer, config.dreamer.population

    def act(self, percept: Percept) -> Action:
        if self.dreamer is not None:
            return self.dreamer.act(percept, self.knowledge, self.replay, self.config.discount)
        q, leader = self.knowledge.answer(percept.obs)
        if self.conjunctions is not None:
            return self._explore_with(self.conjunctions, percept, q, leader)
        config, schedule, planner = self.config.exploration, self.schedule, self.config.optimism and self.planner
        epsilon = config.epsilons[schedule.episodes % 2] / (1 + schedule.steps / config.half_life)
        epsilon = 1 if leader == NO_CONCEPT else epsilon * config.optimistic_share if planner else epsilon
        if (action := self.epsilon_greedy.choose(percept.mask, self.rng, epsilon, config.longest_repeat)) is not None:
            return action
        self.ledger.touch("used", (leader,))
        if planner and (optimistic := planner.optimistic(percept)) is not None:
            q = optimistic + planner.backup.tolerance * 1e-3 * self.rng.random(len(optimistic))
        elif schedule.searching and self.config.novelty_search and self.teacher.novelty_values is not None:
            q = self.teacher.novelty_values(self.teacher.features(percept.obs[None]))[0, 1:]
        return best_allowed(q, percept.mask)

    def _explore_with(self, teacher: ConjunctionTeacher, percept: Percept, known: Floats, leader: int) -> int:
        epsilon, longest = teacher.epsilon(self.steps), teacher.config.curiosity.longest_repeat
        if (action := self.epsilon_greedy.choose(percept.mask, self.rng, epsilon, longest)) is not None:
            return action
        self.ledger.touch("used", (leader,) if leader != NO_CONCEPT else ())
        q, taken = teacher.values(percept.obs) if teacher.progress.turns else (known, [])
        taken.append(best_allowed(q, percept.mask))
        return taken[-1]

    def exploit(self, percept: Percept) -> int:
        """The greedy action, or any if it has no concept."""
        q, leader = self.knowledge.answer(percept.obs)
        if leader == NO_CONCEPT:
            return self.act(percept)
        self.ledger.touch("used", (leader,))
        return best_allowed(q, percept.mask)

    def remember(self, step: int, transition: Transition) -> bool:
        """Keep a transition of this life step, and say whether it was the first to matter."""
        self.replay.add(step, transition)
        first = self.schedule.notice(transition)
        if transition.terminated or transition.truncated:
            self.end_episode()
        return first

    def end_episode(self) -> None:
        self.replay.next_step, self.epsilon_greedy.repeats_left = None, 0
        if self.conjunctions is not None:
            self.conjunctions.taken.clear()
        self.schedule.end_episode(self.config.exploration)

    def abandon(self) -> None:
        """The episode under way will not go on here."""
        self.end_episode()
        if self.dreamer is not None:
            self.dreamer.abandon()

    def notice(self, step: int, transition: Transition) -> None:
        """Give the dreamer a transition, without consolidating."""
        assert self.dreamer is not None
        self.remember(step, transition)
        self.dreamer.notice(transition)

    def learn(self, step: int, transition: Transition) -> None:
        if self.dreamer is not None:
            self.notice(step, transition)
            if self.dreamer.is_due:
                self.consolidate()
                if has_failed(self.dreamer, self.config.succession):
                    self.dreamer = self.succession_due = None
                    self.hasten()
            return
        if self.remember(step, transition) and self.steps > self.config.first_consolidation:
            self.hasten()
        if self.planner is not None:
            self.planner.learn(self.replay, self.knowledge.smooth_q, self.config.planning)
        if self.schedule.steps >= self.due:
            self.consolidate()
        if transition.terminated or transition.truncated:
            self._consider_dreamer(self.config)

    def _consider_dreamer(self, config: LearnerConfig) -> None:
        known, transitions = self.knowledge, self.replay.transitions
        if not config.succession.enabled or self.succession_due is None or self.steps < self.succession_due:
            return
        self.succession_due = self.steps + self.steps // 4
        if len(known.exact.ids) or not len(known.smooth.ids) or has_settled(transitions, config.succession):
            return
        if suits_dreamer(transitions, self.signature, config.succession):
            self.dreamer = Dreamer(self.signature, self.ledger, self.rng, config.dreamer)
            succeed(
                self.dreamer,
                known.smooth,
                transitions,
                self.schedule.good_return(config.exploration),
                config.succession,
            )
            self._remove(known.abstract.ids, "concepts are now trained in imagination")
            self.knowledge = Knowledge(self.memory, known.smooth)
            self.consolidate()

    def hasten(self) -> None:
        """Consolidate at the next step that it learns from."""
        self.due = self.critic_due = 0

    def pause(self) -> None:
        """The planner goes, as it would fall behind a buffer that grows without learning."""
        self.planner = None

    def thin(self, slack: float = 1.0) -> None:
        """Down to its capacity, if the buffer holds more than `slack` times that."""
        if self.replay.size > slack * self.capacity and self.replay.thin(self.capacity, self.config.replay):
            self.planner = None

    def consolidate(self) -> None:
        with one_thread():
            if self.steps >= self.review_due:
                self._review(self.config)
            if self.conjunctions is not None:
                self.thin(_SLACK)
                known = self.conjunctions.consolidate(
                    self.replay, self.knowledge.conjunctive, self.config.discount, self.ledger
                )
                if known is not self.knowledge.conjunctive:
                    self.knowledge = Knowledge(self.memory, conjunctive=known)
                self.due = self.steps + self.conjunctions.pause(self.steps)
            elif self.dreamer is None:
                self.thin()
                self.knowledge = self._consolidated(self.replay.transitions, self.config)
            else:
                self.thin(_SLACK)
                smooth = self.dreamer.consolidate(self.replay, self.knowledge.smooth, self.config.discount)
                self.knowledge = Knowledge(self.memory, smooth)

    def _review(self, config: LearnerConfig) -> None:
        """Take on the traces that are seen to pay, and conjunctions where they suit."""
        self.review_due, traces, teacher = int(config.review.growth * self.steps), self.memory.traces, self.conjunctions
        if self.may_remember:
            traces = paying_traces(self.replay, self.knowledge, teacher, config.discount, config.review)
        conjunctive = teacher is not None or (
            self.dreamer is None
            and suits_conjunctions(
                self.replay.transitions, self.signature, config.conjunctions.survey, config.conjunctions.choice
            )
        )
        self.reshape(traces, conjunctive)

    def reshape(self, traces: Sequence[Trace], conjunctive: bool) -> None:
        """Go on from the same experience with these traces, which begin with its own, and with this kind of concept.

        Only conjunctions outlast such a change.
        """
        if (tuple(traces), conjunctive) == (self.memory.traces, self.conjunctions is not None):
            return
        self.replay.reshape(Memory(self.memory.task, traces), conjunctive)
        self.teacher, self.planner, known = Teacher(self.signature), None, self.knowledge
        self.hasten()
        if self.conjunctions is not None:
            self.conjunctions.widen(self.memory)
            self.knowledge = Knowledge.from_description(known.describe(()), self.memory)
            return
        why = "conjunctions take over" if conjunctive else "the past is now taken into account"
        self._remove(np.array(known.ids, np.int64), why)
        self.knowledge = Knowledge(self.memory)
        if conjunctive:
            self.conjunctions = ConjunctionTeacher(self.memory, self.rng, self.config.conjunctions)
        elif self.dreamer is not None and self.signature.continuous:
            self.dreamer = revision.widened(self.dreamer, self.signature, self.replay)
        else:
            self.dreamer = None

    def _consolidated(self, transitions: Transitions, config: LearnerConfig) -> Knowledge:
        steps, old, categorical = self.steps, self.knowledge, self.teacher.features.categorical
        pace, repeated, closed = min(steps, 2 * self.capacity), 0.0, False
        if config.exact_concepts:
            repeated, closed = repetition(transitions, ~categorical, config.repetition)
            closed |= repeated > config.closed_share and len(old.exact.ids) > 0 and not len(old.smooth.ids)
        # One categorical sensor leaves nothing to generalise along.
        only_exact = not config.smooth_concepts or (config.exact_concepts and categorical.tolist() == [True])
        tabular, smooth, exact = only_exact or repeated > config.tabular_share, old.smooth, Exact.empty(self.signature)
        if only_exact or closed:
            self._remove(smooth.ids, "exact concepts cover all that is seen")
            smooth, self.teacher.task_values, self.teacher.novelty_values = Smooth.empty(self.signature), None, None
        elif steps >= self.critic_due or not len(smooth.ids):
            smooth = self._refitted(transitions, tabular, config)
            growth = config.settled_growth if self.schedule.settled(config.exploration) else config.critic_growth
            self.critic_due = steps + int(
                max(config.early_pace * np.sqrt(pace), growth / max(1 - repeated, 0.1) * pace)
            )
        self.due = self.critic_due
        if tabular:
            self.planner = planner = self.planner or Planner(len(self.signature.actions))
            prior, count = (
                Knowledge(self.memory, smooth).smooth_q,
                (1 - repeated) / repeated if len(smooth.ids) else 0.0,
            )
            exact = planner.plan(self.replay, prior, count, config.discount, old.exact, self.ledger, config.planning)
            self.due = steps + max(config.first_consolidation, int(config.planning_growth * pace))
        else:
            self._remove(old.exact.ids, "observations no longer repeat")
            self.planner = None
        new, span = Knowledge(self.memory, smooth, exact), range(steps, self.due)
        relational = tabular and has_relations(self.signature, config.generalising)
        generalise = partial(generalised, transitions, self.signature, config.generalising) if relational else None
        return with_abstractions(new, old, transitions, generalise, span, self.ledger, config.abstraction)

    def _refitted(self, transitions: Transitions, tabular: bool, config: LearnerConfig) -> Smooth:
        searching = config.novelty_search and not tabular and self.schedule.may_search(config.exploration)
        targets = self.teacher.targets(
            transitions, config.discount, self.schedule.flat, searching, self.rng, config.teacher
        )
        growth = Growth(self.knowledge.smooth, targets, self.signature, self.ledger, self.rng, config.growth)
        return growth.grow_and_prune(int(2 * np.sqrt(len(transitions.acted))))

    def _remove(self, concepts: Ints, why: str) -> None:
        for concept in concepts.tolist():
            self.ledger.record(concept, "removed", note=why)
