"""What a page shows of a store's concepts: a sample small enough for a browser, and who serves whom."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, islice
from math import inf
from typing import Any

from lifelong.core.text import printable
from lifelong.graph import Concept
from lifelong.store import Store
from lifelong.store.records import Happening, KnownConcept, LifeRecord, RuleSet, Service

MAX_CONCEPTS = 1_200
"""The most important concepts, shared out among the tasks that they were born in."""
MAX_TASKS = 30
"""Of more tasks, those with the most concepts."""
MAX_NEIGHBOURS = 300
"""Further concepts: abstract ones, and those to which the most important link."""
MAX_ITEMS = 12
"""Conditions, actions, edges and lines of history for each concept."""
_MOST_SLOPES = 5
_MIDDLE = 1 / 6
"""An action leans neither way within this share of its range from the middle."""


@dataclass(frozen=True)
class KnowledgeSample:
    life: LifeRecord
    counts: dict[str, int]
    """All living concepts, by the task of their birth."""
    concepts: list[dict[str, Any]]
    services: list[Service]
    rules: list[RuleSet]


def read_knowledge(store: Store) -> KnowledgeSample:
    with store.consistent():
        counts = store.concept_counts()
        sample = _sample(store, counts)
        shown = {known.concept.id for known in sample}
        concepts = [_card(known, store.provenance(known.concept.id), shown) for known in sample]
        ranges = {
            name: dict(zip(t.signature.actions, t.signature.bounds, strict=False)) for name, t in store.tasks().items()
        }
        anywhere = ChainMap(*ranges.values())
        for card, (concept, born_in, *_) in zip(concepts, sample, strict=True):
            if concept.action:
                card["answer"] = _answer(concept, anywhere.new_child(ranges.get(born_in or "")))
        return KnowledgeSample(store.life(), counts, concepts, store.services(), list(store.rules().values()))


def _sample(store: Store, counts: dict[str, int]) -> list[KnownConcept]:
    sample: list[KnownConcept] = []
    tasks = sorted(counts, key=counts.__getitem__)[-MAX_TASKS:]
    for index, task in enumerate(tasks):  # Small tasks come first, and leave room for large ones.
        share = (MAX_CONCEPTS - len(sample)) // (len(tasks) - index)
        sample += store.concepts(born_in=task, sort="importance", limit=share)
    shown = {known.concept.id for known in sample}
    by_importance = sorted(sample, key=lambda known: -known.concept.importance)
    targets = (edge.target for known in by_importance for edge in known.concept.edges if edge.target not in shown)
    abstract = [known.concept.id for known in store.concepts(kind="abstract", limit=MAX_NEIGHBOURS // 3)]
    neighbours = list(islice(dict.fromkeys(chain(sorted(set(abstract) - shown), targets)), MAX_NEIGHBOURS))
    return sample + (store.concepts(ids=neighbours) if neighbours else [])


def _card(known: KnownConcept, history: list[Happening], shown: set[int]) -> dict[str, Any]:
    """A concept as the page's script takes it. Lists are cut, and `totals` says from how many."""
    concept = known.concept
    values = sorted(concept.q.items(), key=lambda item: -item[1])
    edges = sorted((edge for edge in concept.edges if edge.target in shown), key=lambda edge: -abs(edge.weight))
    events: dict[str | None, dict[str, None]] = defaultdict(dict)
    for row in history:
        events[row.task][row.event] = None
    return {
        "id": concept.id,
        "kind": concept.kind,
        "task": printable(known.born_in or "no task"),
        "stage": known.born_stage,
        "step": known.born_step,
        "surprise": known.surprise,
        "importance": concept.importance,
        "conditions": [printable(condition) for condition in concept.conditions[:MAX_ITEMS]],
        "q": [(printable(action), _rounded(value)) for action, value in values[:MAX_ITEMS]],
        "edges": [(edge.target, edge.kind, printable(edge.action or "")) for edge in edges[:MAX_ITEMS]],
        "history": [(printable(task or "no task"), list(kinds)) for task, kinds in islice(events.items(), MAX_ITEMS)],
        "totals": {"conditions": len(concept.conditions), "q": len(values), "history": len(events)},
    }


def _answer(concept: Concept, bounds: Mapping[str, tuple[float, float]]) -> dict[str, Any]:
    """A continuous action, with the way that it leans most, and the slopes that move it most within the conditions."""
    action = concept.action or {}
    ends = {name: bounds.get(name, (value, value)) for name, value in action.items()}
    spans = {name: high - low or inf for name, (low, high) in ends.items()}
    leans = {name: (value - sum(ends[name]) / 2) / spans[name] for name, value in action.items()}
    most = max(leans, key=lambda name: abs(leans[name]))
    widths = {condition.sensor: condition.width or 0.0 for condition in concept.conditions}
    slopes = [(name, sensor, slope) for sensor, row in concept.slopes().items() for name, slope in row.items() if slope]
    slopes.sort(key=lambda each: -abs(each[2]) * widths.get(each[1], 0.0) / spans[each[0]])
    numbers = [(printable(name), *map(_rounded, (value, *ends[name]))) for name, value in action.items()]
    side = "high" if leans[most] > 0 else "low"
    return {
        "lean": printable(f"{most} {side}") if abs(leans[most]) > _MIDDLE else "mid-range",
        "value": concept.value,
        "numbers": numbers[:MAX_ITEMS],
        "slopes": [(printable(name), printable(by), _rounded(slope)) for name, by, slope in slopes[:_MOST_SLOPES]],
        "totals": {"numbers": len(numbers), "slopes": len(slopes)},
    }


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
