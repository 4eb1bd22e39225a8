"""Turns the agent's working state into plain values and back. Its concepts are saved as the graph.

Stores hold the keys that are spelled out here. A rename changes only the attribute beside a key; whatever changes the
keys or their meaning needs a step in `migrations.py`.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from dataclasses import asdict, replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from lifelong.agents.concept import spans
from lifelong.agents.concept.concepts.knowledge import Knowledge
from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.contexts.cusum import Cusum
from lifelong.agents.concept.contexts.detector import ChangeDetector, Pending
from lifelong.agents.concept.contexts.permutation import ActionPermutation
from lifelong.agents.concept.contexts.rest import Ideal
from lifelong.agents.concept.contexts.tracker import ContextTracker
from lifelong.agents.concept.contexts.view import without_lineage
from lifelong.agents.concept.imagination.dreamer import Dreamer
from lifelong.agents.concept.learner import ConceptLearner
from lifelong.agents.concept.memory.traces import Trace
from lifelong.agents.concept.numerics import nested
from lifelong.agents.concept.packing import packed, unpacked
from lifelong.agents.concept.replay import ReplayBuffer, Transitions
from lifelong.agents.concept.value.function import ValueFunction
from lifelong.agents.concept.value.planning import Planner
from lifelong.agents.concept.value.relevance import Metric
from lifelong.agents.concept.value.value_iteration import Backup
from lifelong.agents.parts.signatures import signature_from_state, signature_state
from lifelong.graph import Concept, Graph
from lifelong.snapshot import Columns, Snapshot

Keys = Mapping[str, str]
"""The attribute, or path of attributes, under each key."""


def _same(keys: str, owner: str = "") -> dict[str, str]:
    return {key: owner + key for key in keys.split()}


_LIFE = _same("starting under_way refuted") | {
    "step": "ledger.step",
    "next_concept": "ledger.next_id",
    "next_context": "repertoire.next_id",
    "rng": "repertoire.rng.bit_generator.state",
}
_CONTEXT = (
    _same("opened visited changed")
    | _same("parent next_eviction", "lineage.")
    | _same("tested streak passes record excused", "rest.")
    | _same("due critic_due succession_due review_due", "learner.")
    | _same("steps episodes episode_return flat only_reward has_terminated", "learner.schedule.")
    | _same("best_return worst_return good_episodes stale_episodes searching searched_steps", "learner.schedule.")
    | {"random_action": "learner.epsilon_greedy.action", "repeats_left": "learner.epsilon_greedy.repeats_left"}
    | {"next_step": "replay.next_step", "settled_rows": "reviews.settled_rows"}
)
_RELEVANCE = _same("proven columns outer_product")
_FUNCTIONS = _same("task_values novelty_values")
_FUNCTION, _FUNCTION_ARRAYS, _METRIC = (
    _same("scale ridge"),
    _same("landmarks weights"),
    _same("columns origin spread matrix"),
)
_PLANNER = _same("prior optimistic_q optimistic_values")
_BACKUP = _same("prior_count optimistic_value optimism_count stochasticity discount tolerance pooling")
_EXPERIENCE = _same("step obs mask action reward terminated")
_DETECTOR = _same("size released episode patience turn familiar gross hard soft soft_before early late leads alarm")
_PENDING = _same("step episode obs mask action reward next_obs next_mask terminated truncated errors pay novel weight")


def save(tracker: ContextTracker) -> Iterator[Snapshot]:
    """The parts of a snapshot."""
    values, detector = deepcopy(_read(tracker, _LIFE)), tracker.detector
    values["current"] = None if tracker.current is None else tracker.current.id
    values["task"] = tracker.task and signature_state(tracker.task[0]) | {"label": tracker.task[1]}
    values["detector"] = detector and deepcopy(_read(detector, _DETECTOR))
    if tracker.cusum is not None:
        values["cusum"] = asdict(tracker.cusum)
    arrays = _arrays(detector.pending, _PENDING, "pending/", detector.size) if detector else {}
    if tracker.under_way and (lead := tracker.prelude.steps):
        arrays["prelude/obs"], arrays["prelude/action"] = map(np.array, zip(*lead, strict=True))
    yield Snapshot(values=values, arrays=arrays)
    for number, context in tracker.repertoire.contexts.items():
        values, arrays = _save_context(context)
        experience = {str(number): _save_experience(context.replay, values)} if context.replay.size else {}
        arrays = {f"{number}/{name}": array for name, array in arrays.items()}
        yield Snapshot(values={f"context {number}": values}, arrays=arrays, experience=experience)


def load(tracker: ContextTracker, snapshot: Snapshot) -> None:
    """Into a new tracker, from a snapshot in the current version."""
    values, repertoire = deepcopy(snapshot.values), tracker.repertoire
    arrays: dict[str, Columns] = defaultdict(dict)
    for path, array in snapshot.arrays.items():
        owner, _, name = path.partition("/")
        arrays[owner][name] = array.copy()
    concepts = defaultdict(list)
    for concept in snapshot.graph.concepts:
        concepts[concept.contexts[0]].append(without_lineage(concept))
    shared = {number: owned[0].contexts[0] for owned in concepts.values() for number in owned[0].contexts[1:]}
    for number, label in snapshot.graph.contexts:
        own = values[f"context {number}"]
        context = repertoire.add(number, label, signature_from_state(own), ActionPermutation(own["permutation"]))
        context.learner.reshape([Trace(*each) for each in own.get("traces", ())], "conjunctions" in own)
        if number in shared:
            context.draft = repertoire.contexts[shared[number]].knowledge
        else:
            places = {concept: k for k, concept in enumerate(arrays[str(number)].get("exact_order", ()))}
            ordered = sorted(concepts[number], key=lambda concept: places.get(concept.id, 0))
            context.draft = Knowledge.from_description(ordered, context.learner.memory)
        if str(number) in snapshot.experience:
            _load_experience(context.replay, own, snapshot.experience[str(number)])
        _load_context(context, own, arrays[str(number)])
    _write(tracker, _LIFE, values)
    for obs, action in zip(*(arrays["prelude"].get(key, ()) for key in ("obs", "action")), strict=True):
        tracker.prelude.add(obs, action)
    tracker.current = repertoire.contexts.get(values["current"])
    tracker.task = values["task"] and (signature_from_state(values["task"]), values["task"]["label"])
    tracker.cusum = Cusum(**values["cusum"]) if "cusum" in values else None
    if tracker.task and values["detector"]:
        tracker.detector = detector = ChangeDetector(tracker.task[0])
        detector.pending = Pending(**_fields(arrays["pending"], _PENDING))
        _write(detector, _DETECTOR, values["detector"])


class Stored(NamedTuple):
    """All that a snapshot holds of one context, in a form that can be compared."""

    values: dict[str, Any]
    arrays: dict[str, bytes]
    concepts: list[Concept]
    """The first of those that share them has them."""


def by_context(snapshot: Snapshot) -> dict[int, Stored]:
    found = {number: Stored(snapshot.values[f"context {number}"], {}, []) for number, _ in snapshot.graph.contexts}
    columns = {f"{owner}//{name}": each for owner, table in snapshot.experience.items() for name, each in table.items()}
    for path, array in (snapshot.arrays | columns).items():
        if (owner := path.partition("/")[0]).isdecimal():
            found[int(owner)].arrays[path] = array.tobytes()
    for concept in snapshot.graph.concepts:
        found[concept.contexts[0]].concepts.append(concept)
    return found


def without(snapshot: Snapshot, numbers: Collection[int]) -> Snapshot:
    """Leave out these contexts, which share no concepts with the others."""
    owners, keys = set(map(str, numbers)), {f"context {number}" for number in numbers}
    return replace(
        snapshot,
        values={key: value for key, value in snapshot.values.items() if key not in keys},
        arrays={path: array for path, array in snapshot.arrays.items() if path.partition("/")[0] not in owners},
        experience={owner: table for owner, table in snapshot.experience.items() if owner not in owners},
        graph=Graph(
            tuple(concept for concept in snapshot.graph.concepts if concept.contexts[0] not in numbers),
            tuple(context for context in snapshot.graph.contexts if context.id not in numbers),
        ),
    )


def _save_experience(replay: ReplayBuffer, values: dict[str, Any]) -> Columns:
    seen, table = replay.transitions, Columns()
    if replay.compact:
        values["bits"], table = packed(seen.obs)
    columns = _EXPERIENCE | _same("control" if seen.control.shape[1] else "")
    return _arrays(seen, {key: path for key, path in columns.items() if key not in table}) | table


def _load_experience(replay: ReplayBuffer, values: dict[str, Any], table: Columns) -> None:
    seen = Transitions(**_fields(table, _EXPERIENCE), control=table.get("control", np.zeros((len(table["step"]), 0))))
    replay.replace(seen._replace(obs=unpacked(values["bits"], table)) if replay.compact else seen)


def _save_context(context: LearningContext) -> tuple[dict[str, Any], Columns]:
    values, arrays = _save_learner(context.learner)
    values |= _read(context, _CONTEXT) | signature_state(context.signature)
    values |= {"permutation": list(context.permutation.outward), "proven": context.proven is not None}
    values["ideal"] = context.rest.ideal and [context.rest.ideal.step_reward, context.rest.ideal.final_reward]
    # What grows with the concepts goes into arrays, which the store keeps once for as long as they stay the same.
    if context.lineage.origins:
        arrays["origins"] = np.array(list(context.lineage.origins.items()), np.int64)
    if context.draft is not context.knowledge:
        arrays["draft"] = np.frombuffer(json.dumps(context.draft.describe((context.id,))).encode(), np.uint8)
    if len(context.replay.thinned):
        arrays["thinned"] = context.replay.thinned.copy()
    if len(context.retracted):
        arrays["retracted"] = context.retracted.copy()
    # The graph lists concepts by id, but ties and the news since the last plan go by their order.
    if (np.diff(exact := context.knowledge.exact.ids) < 0).any():
        arrays["exact_order"] = exact.copy()
    return values, arrays


def _load_context(context: LearningContext, values: dict[str, Any], arrays: Columns) -> None:
    _write(context, _CONTEXT, values)
    context.rest.ideal = values["ideal"] and Ideal(step_reward=values["ideal"][0], final_reward=values["ideal"][1])
    context.lineage.origins = dict(arrays.get("origins", spans.NO_STEPS).tolist())
    context.replay.thinned = arrays.get("thinned", spans.NO_STEPS)
    context.retracted = arrays.get("retracted", spans.NO_STEPS)
    context.proven = context.draft if values["proven"] else None
    if "draft" in arrays:
        draft = [Concept.from_json(fields) for fields in json.loads(arrays["draft"].tobytes())]
        context.draft = Knowledge.from_description(draft, context.learner.memory)
    _load_learner(context.learner, values, arrays)


def _save_learner(learner: ConceptLearner) -> tuple[dict[str, Any], Columns]:
    values, arrays = dict[str, Any](), _arrays(learner.teacher.relevance, _RELEVANCE, "relevance.")
    for key, function in _read(learner.teacher, _FUNCTIONS).items():
        if function is not None:
            values[key] = _read(function, _FUNCTION)
            arrays |= _arrays(function, _FUNCTION_ARRAYS, f"{key}.") | _arrays(function.metric, _METRIC, f"{key}.")
    if (planner := learner.planner) is not None:
        values["backup"] = _read(planner.backup, _BACKUP)
        arrays |= _arrays(planner, _PLANNER, "planner.", len(planner.model))
    if learner.dreamer is not None:
        values["dreamer"], own = learner.dreamer.save()
        arrays |= nested({"dreamer": own})
    if learner.conjunctions is not None:
        values["conjunctions"], own = learner.conjunctions.save()
        arrays |= nested({"conjunctions": own})
    if learner.memory.traces:
        values["traces"] = list(map(list, learner.memory.traces))
    return values, arrays


def _load_learner(learner: ConceptLearner, values: dict[str, Any], arrays: Columns) -> None:
    _write(learner.teacher.relevance, _RELEVANCE, arrays, "relevance.")
    for key, attribute in _FUNCTIONS.items():
        if key in values:
            fields = _fields(values[key], _FUNCTION) | _fields(arrays, _FUNCTION_ARRAYS, f"{key}.")
            metric = Metric(**_fields(arrays, _METRIC, f"{key}."))
            setattr(learner.teacher, attribute, ValueFunction(metric=metric, **fields))
    if "backup" in values:
        learner.planner = planner = Planner(len(learner.signature.actions))
        planner.model.catch_up(learner.replay.columns, learner.replay.size)
        planner.backup = Backup(**_fields(values["backup"], _BACKUP))
        _write(planner, _PLANNER, arrays, "planner.")
    if "dreamer" in values:
        dreamer = learner.dreamer or Dreamer(learner.signature, learner.ledger, learner.rng, learner.config.dreamer)
        dreamer.load(values["dreamer"], {name.removeprefix("dreamer."): array for name, array in arrays.items()})
        learner.dreamer = dreamer
    if learner.conjunctions is not None:
        own = {name.removeprefix("conjunctions."): array for name, array in arrays.items()}
        learner.conjunctions.load(values["conjunctions"], own)


def _read(owner: object, keys: Keys) -> dict[str, Any]:
    return {key: attrgetter(path)(owner) for key, path in keys.items()}


def _arrays(owner: object, keys: Keys, prefix: str = "", rows: int | None = None) -> Columns:
    return {prefix + key: array[:rows].copy() for key, array in _read(owner, keys).items()}


def _fields(saved: Mapping[str, Any], keys: Keys, prefix: str = "") -> dict[str, Any]:
    return {path: saved[prefix + key] for key, path in keys.items()}


def _write(owner: object, keys: Keys, saved: Mapping[str, Any], prefix: str = "") -> None:
    for path, value in _fields(saved, keys, prefix).items():
        within, _, name = path.rpartition(".")
        setattr(attrgetter(within)(owner) if within else owner, name, value)
