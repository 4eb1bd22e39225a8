"""Follows training from world to world, and gives each transition to its context."""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress

import numpy as np

from lifelong.agents.concept import spans
from lifelong.agents.concept.contexts.attribution import server_of
from lifelong.agents.concept.contexts.belief import Belief
from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.contexts.cusum import Cusum, known_world
from lifelong.agents.concept.contexts.detector import ChangeDetector
from lifelong.agents.concept.contexts.heirs import is_relied_on, provide_for
from lifelong.agents.concept.contexts.recognition import Change, Steps, belief_after, case_against, recognise
from lifelong.agents.concept.contexts.repertoire import Repertoire
from lifelong.agents.concept.contexts.unlearning import doomed, is_affected, unlearn
from lifelong.agents.concept.memory.traces import Prelude
from lifelong.percepts import Action, Bools, Ints, Percept, Signature, Transition


class ContextTracker:
    def __init__(self, repertoire: Repertoire) -> None:
        self.repertoire, self.ledger = repertoire, repertoire.ledger
        self.task: tuple[Signature, str | None] | None = None
        """What it was told at the start of the episode."""
        self.current: LearningContext | None = None
        self.detector: ChangeDetector | None = None
        """Without labels, the case against the current context. With a new label, the first transitions."""
        self.cusum: Cusum | None = None
        """The case against the current context, in the detector's place where actions are continuous."""
        self.starting = self.under_way = False
        """Whether the episode's first action is still to come, and whether its last transition is."""
        self.refuted: list[int] = []
        """The ids of the contexts that were left since a transition was last learned from."""
        self.prelude = Prelude()
        self._guide: Belief | None = None

    def begin_episode(self, signature: Signature, label: str | None) -> None:
        self._abandon()
        self.prelude.clear()
        self.starting = label is None
        if (signature, label) == self.task:
            return
        if self.cusum and self.current and label is None and signature.interface == self.current.signature.interface:
            self.task = signature, label
            self.current.move_bounds(signature)
            return
        self._settle()
        self.task, related, config = (signature, label), self.repertoire.related(signature), self.repertoire.config
        known = [context for context in related if context.label == label]
        self.current = max(known, key=lambda context: context.visited, default=None)
        if self.current is not None:
            self.current.rest.excused = False
            self.current.move_bounds(signature)
            self.repertoire.enter(self.current, self.ledger.step)
        elif not related or not config.inheritance or signature.continuous:
            self.current = self.repertoire.open(signature, label, [], None)
        watching = (label is None and config.contexts) or self.current is None
        self.detector = ChangeDetector(signature) if watching and not signature.continuous else None
        self.cusum = Cusum() if watching and signature.continuous else None

    def act(self, percept: Percept) -> Action:
        if self.current is None:
            policy = self._guidance().policy(percept)
            return policy.act(policy.recalled(percept, self.prelude.steps))
        if self.starting:
            self.starting = False
            self.repertoire.arrive(self.current, percept)
        return self.current.act(percept, self.prelude)

    def learn(self, transition: Transition) -> None:
        step, context, detector = self.ledger.step, self.current, self.detector
        if self.cusum is not None and context is not None:
            self._follow(context, self.cusum, step, transition)
        elif detector is None:
            assert context is not None
            self.repertoire.teach(context, step, transition)
        elif context is None:
            self._guidance().weigh(transition)
            detector.add(step, transition)
            if detector.size >= self.repertoire.config.orientation_steps:
                self._settle()
        else:
            self._watch(context, detector, step, transition)
        self.prelude.add(transition.before.obs, transition.action)
        self.ledger.step += 1
        self.under_way = not (transition.terminated or transition.truncated)

    def held(self, signature: Signature, chosen: Callable[[Ints], Bools]) -> Steps:
        """The transitions that are held back, chosen by their life steps."""
        if self.detector is None or self.task is None or self.task[0] != signature:
            return []
        held = self.detector.transitions(self.detector.released)
        return list(compress(held, chosen(np.array([step for step, _ in held], np.int64))))

    def belief_after(self, signature: Signature, steps: Steps) -> Belief:
        return belief_after(self.repertoire.related(signature), steps, self.repertoire.config.belief)

    def _watch(self, context: LearningContext, detector: ChangeDetector, step: int, transition: Transition) -> None:
        """Without labels, a transition is learned from only once it seems to come from the context's world."""
        repertoire = self.repertoire
        related = repertoire.related(context.signature) if len(repertoire.contexts) > 1 else [context]
        change = recognise(context, related, detector, self.refuted, step, transition, repertoire.config.belief)
        if change is not None:
            self._change_context(context, change)
        elif not detector.doubtful:
            self.refuted.clear()
            if detector.released < detector.size - 1:
                self._release(context, detector)
            else:
                detector.released += 1
                repertoire.teach(context, step, transition)

    def _follow(self, context: LearningContext, cusum: Cusum, step: int, transition: Transition) -> None:
        repertoire, config, signature = self.repertoire, self.repertoire.config.cusum, context.signature
        context.learner.notice(step, transition)
        cusum.follow(context, config)
        if cusum.evidence <= config.doubt:
            context.consolidate_if_due(step)
        if cusum.evidence <= config.proof:
            return
        moved = context.recall(spans.since(cusum.onset), context.replay.size)
        moved[-1] = step, transition  # The end of a buffer reads as a truncation.
        known = known_world(context, repertoire.related(signature), cusum.onset, config)
        context.retract(cusum.onset)
        self.current, self.cusum = known or repertoire.open(signature, None, [], None), Cusum(turn=config.lead_in)
        self.current.opened, self.current.visited = min(self.current.opened, cusum.onset), step
        self.current.move_bounds(signature)
        for its_step, each in moved:
            with self.ledger.at(its_step):
                self.current.take_over(its_step, each)

    def _guidance(self) -> Belief:
        """What acts for a new label until it has a context."""
        if self._guide is None:
            assert self.task is not None and self.detector is not None
            self._guide = self.belief_after(self.task[0], self.detector.transitions())
        return self._guide

    def _release(self, context: LearningContext, detector: ChangeDetector) -> None:
        for step, transition in detector.release():
            with self.ledger.at(step):
                self.repertoire.teach(context, step, transition)

    def _abandon(self) -> None:
        """An episode that never ended counts as truncated at its last transition."""
        if self.under_way and self.detector is not None:
            self.detector.abandon()
        if self.under_way and self.current is not None:
            self.current.abandon(self.ledger.step)
        self.under_way = False

    def _settle(self) -> None:
        """Give the transitions that are held back to a context."""
        if self.detector is not None and self.current is not None:
            self._release(self.current, self.detector)
        elif self.detector is not None and self.detector.size:
            self._open_child(self.detector.transitions(), self._guidance())
        self.detector, self._guide, self.refuted = None, None, []

    def _change_context(self, old: LearningContext, change: Change) -> None:
        moved, known, self.detector = change
        self.refuted = [] if known is None else [*self.refuted, old.id]
        with self.ledger.at(max(moved[0][0] - 1, 0)):
            old.retract(moved[0][0])
        if known is None:
            self._open_child(moved, self.belief_after(old.signature, moved))
        else:
            last = moved[-1][1]
            self.current, known.rest.excused = known, not (last.terminated or last.truncated)
            self.repertoire.enter(known, self.ledger.step + 1)

    def _open_child(self, first: Steps, belief: Belief) -> None:
        assert self.task is not None
        self.current = self.repertoire.open(*self.task, first, belief)

    def forget(
        self, gone: Ints, born: set[int], spared: Sequence[Ints], elsewhere: Mapping[Signature, set[bytes]]
    ) -> None:
        """`elsewhere` has, by interface, what contexts that it was restored without had seen of these steps."""
        contexts = self.repertoire.contexts.values()
        affected = [c.signature for c in contexts if c.signature.interface in elsewhere or is_affected(c, gone, born)]
        if self.task and self.detector and spans.during(self.detector.steps, gone).any():
            affected.append(self.task[0])
        for signature in {each.interface: each for each in affected}.values():
            self._forget(signature, gone, born, spared, elsewhere.get(signature.interface, set()))

    def _forget(
        self, signature: Signature, gone: Ints, born: set[int], spared: Sequence[Ints], seen: set[bytes]
    ) -> None:
        """Other tasks' steps that are held back stay so, unless the context that serves them goes: they inherit it."""
        repertoire, present = self.repertoire, self.task is not None and self.task[0].interface == signature.interface
        if present:
            self._abandon()
            self.prelude.clear()
        held, server = self.held(signature, lambda steps: ~spans.during(steps, gone)), None
        held = provide_for(repertoire, signature, gone, spared, held)
        related, config = repertoire.related(signature), repertoire.config
        idle = doomed(related, gone, config.unlearning)
        leaving = [context for context in idle if not is_relied_on(context, related, spared, config.belief)]
        if (found := server_of(related, spans.NO_STEPS, held, config.belief)) and found[0] in leaving:
            self._open_child(held, Belief(related, config.belief, found))
        elif found:
            server = found[0]
        served = None if server is None else (server, held)
        unlearn(repertoire.related(signature), leaving, gone, born, seen, served, self.ledger, config.unlearning)
        for context in leaving:
            repertoire.remove(context)
        if server is not None:
            if self.current in leaving:
                self.current = server
                with self.ledger.at(held[-1][0]):
                    repertoire.enter(server, held[0][0])
            dynamics = None if self.current is None else self.current.dynamics()
            self.detector, self._guide = case_against(signature, dynamics, held), None
        elif present:
            self.task = self.current = self.detector = self.cusum = self._guide = None
