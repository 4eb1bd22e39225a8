"""The `concept` agent: finds out which context it is in, and lets that one act and learn."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, Self

import numpy as np

from lifelong.agents.concept import spans, state
from lifelong.agents.concept.clearing import Clearing
from lifelong.agents.concept.config import ConceptSettings, configured
from lifelong.agents.concept.contexts.attribution import server_of
from lifelong.agents.concept.contexts.belief import Belief
from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.contexts.inheritance import by_knowledge
from lifelong.agents.concept.contexts.policies import ContextPolicy, UninformedPolicy
from lifelong.agents.concept.contexts.repertoire import ConceptConfig, Repertoire
from lifelong.agents.concept.contexts.tracker import ContextTracker
from lifelong.agents.concept.contexts.view import GraphView
from lifelong.agents.concept.memory.recalling import Recalling
from lifelong.agents.concept.migrations import VERSIONS
from lifelong.agents.concept.provenance import BackdatingLedger
from lifelong.agents.concept.warm_up import run_dreamer_kernels, run_kernels
from lifelong.core.compiled import announcing_compilation
from lifelong.graph import Event
from lifelong.percepts import Action, Percept, Signature, Transition
from lifelong.snapshot import Snapshot


class ConceptAgent:
    Settings = ConceptSettings
    fixed_settings = ("contexts",)
    continuous_actions = True
    config: ClassVar[ConceptConfig] = ConceptConfig()
    """An experiment sets other constants in a subclass."""

    def __init__(self, settings: ConceptSettings, seed: int) -> None:
        self.settings, self.rng, self.ledger = settings, np.random.default_rng(seed), BackdatingLedger()
        self.repertoire = Repertoire(self.ledger, self.rng, configured(self.config, settings))
        self.tracker, self._view = ContextTracker(self.repertoire), GraphView()
        self._clearing = Clearing()

    @staticmethod
    def warm_up(notify: Callable[[], None]) -> None:
        """Load or compile the kernels that discrete actions need."""
        with announcing_compilation(notify):
            run_kernels()

    @staticmethod
    def warm_up_continuous(notify: Callable[[], None]) -> None:
        with announcing_compilation(notify):
            run_dreamer_kernels()

    def begin_episode(self, signature: Signature, label: str | None, settings: ConceptSettings) -> None:
        self._adopt(settings)
        self.tracker.begin_episode(*self._task(signature, label))

    def resume_episode(self, signature: Signature, label: str | None, settings: ConceptSettings) -> None:
        self._adopt(settings)
        if not self.tracker.under_way or self._task(signature, label) != self.tracker.task:
            self.begin_episode(signature, label, settings)

    def _task(self, signature: Signature, label: str | None) -> tuple[Signature, str | None]:
        return signature, label if self.repertoire.config.contexts else None

    def _adopt(self, settings: ConceptSettings) -> None:
        if settings is not self.settings and settings != self.settings:
            self.repertoire.configure(configured(self.config, settings))
            if not settings.rest and self.tracker.current is not None:
                self.repertoire.wake(self.tracker.current)
        self.settings = settings

    def act(self, percept: Percept) -> Action:
        return self.tracker.act(percept)

    def learn(self, transition: Transition) -> None:
        self.tracker.learn(transition)

    def policy(
        self, signature: Signature, label: str | None, seed: int
    ) -> ContextPolicy | Recalling | Belief | UninformedPolicy:
        related = self._informed(signature)
        for context in related:
            if label is not None and context.label == label:
                policy = ContextPolicy(context, context.permutation, signature)
                return Recalling(policy, policy.recalled) if context.knowledge.memory.traces else policy
        config = self.repertoire.config.belief
        return Belief(related, config, signature=signature) if related else UninformedPolicy(signature, seed)

    def policy_learned_in(self, signature: Signature, steps: Sequence[range], seed: int) -> Belief | UninformedPolicy:
        related, config, wanted = self._informed(signature), self.repertoire.config.belief, spans.from_ranges(steps)
        if not related:
            return UninformedPolicy(signature, seed)
        held = self.tracker.held(signature, lambda held: spans.during(held, wanted))
        return Belief(related, config, server_of(related, wanted, held, config), signature=signature)

    def _informed(self, signature: Signature) -> list[LearningContext]:
        return [context for context in self.repertoire.related(signature) if context.knowledge.ids]

    def size(self) -> dict[str, int]:
        contexts = self.repertoire.contexts.values()
        concepts = sum(len(sharers[0].knowledge.ids) for sharers in by_knowledge(contexts))
        return {"concepts": concepts, "contexts": len(contexts), "experience": sum(len(c.own.acted) for c in contexts)}

    def take_events(self) -> list[Event]:
        return self.ledger.take()

    def forget(
        self, steps: Sequence[range], born: set[int], spared: Iterable[Sequence[range]] = (), first_id: int = 1
    ) -> None:
        self.ledger.next_id = max(self.ledger.next_id, first_id)
        self._clearing.forget(
            self.tracker, spans.from_ranges(steps), born, [spans.from_ranges(each) for each in spared]
        )

    def snapshot(self) -> Snapshot:
        graph = self._view.graph(list(self.repertoire.contexts.values()))
        own = Snapshot(VERSIONS.current, {"settings": self.settings.model_dump()}, graph=graph)
        return own.joined(state.save(self.tracker))

    def restore(self, snapshot: Snapshot) -> None:
        snapshot = VERSIONS.upgraded(snapshot)
        self._adopt(type(self.settings).model_validate(self.settings.model_dump() | snapshot.values["settings"]))
        state.load(self.tracker, snapshot)

    def restore_to_erase(self, snapshot: Snapshot, parent: Self | None) -> None:
        self._view, earlier = (parent._view, parent._clearing) if parent else (self._view, Clearing())
        self.restore(self._clearing.remainder(VERSIONS.upgraded(snapshot), earlier))
