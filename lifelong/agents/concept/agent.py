"""The `concept` agent: a learner for each context."""

from collections.abc import Callable, Sequence

import numpy as np

from lifelong.agents.concept import saving
from lifelong.agents.concept.knowledge import Knowledge
from lifelong.agents.concept.learner import Learner
from lifelong.agents.concept.ledger import Ledger
from lifelong.agents.concept.settings import ConceptSettings
from lifelong.agents.parts.compiled import announcing_compilation
from lifelong.graph import Context, Event, Explanation, Graph
from lifelong.percepts import Percept, Sensor, Signature, Transition
from lifelong.snapshot import Columns, Snapshot


class ConceptPolicy:
    def __init__(self, knowledge: Knowledge) -> None:
        self.knowledge = knowledge

    def act(self, percept: Percept) -> int:
        return self.knowledge.act(percept)

    def observe(self, transition: Transition) -> None:
        pass

    def explain(self, percept: Percept) -> Explanation:
        return self.knowledge.explain(percept)


class ConceptAgent:
    Settings = ConceptSettings

    def __init__(self, settings: ConceptSettings, seed: int) -> None:
        self.settings = settings
        self.rng = np.random.default_rng(seed)
        self.ledger = Ledger()
        self.learners: dict[Context, Learner] = {}
        self.next_context = 1

    @staticmethod
    def warm_up(notify: Callable[[], None]) -> None:
        """Load or compile every kernel, by living a few steps."""
        agent, rng, mask = ConceptAgent(ConceptSettings(), 0), np.random.default_rng(0), np.ones(2, np.bool_)
        with announcing_compilation(notify):
            for label, values in (("smooth", 10**6), ("exact", 3)):
                agent.begin_episode(Signature((Sensor("x"),), ("a", "b")), label, agent.settings)
                percepts = [Percept(rng.integers(values, size=1).astype(np.float64), mask) for _ in range(14)]
                for step, (before, after) in enumerate(zip(percepts, percepts[1:], strict=False)):
                    agent.learn(Transition(before, agent.act(before), float(step > 10), after, False, step == 12))

    def begin_episode(self, signature: Signature, label: str | None, settings: ConceptSettings) -> None:
        self.settings = settings
        for context, learner in self.learners.items():
            if context.label == label and learner.signature == signature:
                break
        else:
            learner = self.learners[Context(self.next_context, label)] = Learner(signature, self.ledger, self.rng)
            self.next_context += 1
        self.current = learner

    def act(self, percept: Percept) -> int:
        return self.current.act(percept)

    def learn(self, transition: Transition) -> None:
        self.current.learn(self.ledger.step, transition, self.settings)
        self.ledger.step += 1

    def policy(self, signature: Signature, label: str | None, seed: int) -> ConceptPolicy:
        fitting = {c.label: learner.knowledge for c, learner in self.learners.items() if learner.signature == signature}
        return ConceptPolicy(fitting.get(label) or next(reversed(fitting.values()), None) or Knowledge(signature))

    def size(self) -> dict[str, int]:
        learners = self.learners.values()
        concepts, experience = (
            sum(len(each.knowledge.ids) for each in learners),
            sum(each.memory.size for each in learners),
        )
        return {"concepts": concepts, "contexts": len(learners), "experience": experience}

    def take_events(self) -> list[Event]:
        return self.ledger.take()

    def forget(self, steps: Sequence[range], born: set[int]) -> None:
        for context, learner in list(self.learners.items()):
            moments = learner.memory.moments
            kept = ~np.any([(moments.step >= span.start) & (moments.step < span.stop) for span in steps], 0)
            if not kept.any():
                for concept in self.learners.pop(context).knowledge.ids:
                    self.ledger.record(concept, "removed", note="forgotten")
            elif not kept.all():
                learner.memory.replace(moments.rows(kept))
                learner.table = None

    def snapshot(self) -> Snapshot:
        values = {
            "rng": self.rng.bit_generator.state,
            "ledger": [self.ledger.step, self.ledger.next_id],
            "next_context": self.next_context,
        }
        arrays: Columns = {}
        experience, concepts = {}, []
        for context, learner in self.learners.items():
            saved, (sensors, actions) = saving.save(learner), learner.signature
            values[str(context.id)] = saved.values | {"sensors": [list(s) for s in sensors], "actions": list(actions)}
            arrays |= {f"{context.id}/{name}": array for name, array in saved.arrays.items()}
            if saved.experience:
                experience[str(context.id)] = saved.experience
            concepts += learner.knowledge.describe((context.id,))
        return Snapshot(1, values, arrays, experience, Graph(tuple(sorted(concepts)), tuple(self.learners)))

    def restore(self, snapshot: Snapshot) -> None:
        self.rng.bit_generator.state = snapshot.values["rng"]
        self.ledger, self.next_context = Ledger(*snapshot.values["ledger"]), snapshot.values["next_context"]
        for context in snapshot.graph.contexts:
            values, prefix = snapshot.values[str(context.id)], f"{context.id}/"
            signature = Signature(tuple(Sensor(*sensor) for sensor in values["sensors"]), tuple(values["actions"]))
            learner = self.learners[context] = Learner(signature, self.ledger, self.rng)
            concepts = [concept for concept in snapshot.graph.concepts if context.id in concept.contexts]
            learner.knowledge = Knowledge.from_description(concepts, signature)
            arrays = {name.removeprefix(prefix): a for name, a in snapshot.arrays.items() if name.startswith(prefix)}
            saving.load(learner, saving.Saved(values, arrays, snapshot.experience.get(str(context.id), {})))
