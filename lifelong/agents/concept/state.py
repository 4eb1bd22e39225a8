"""Turns the agent's working state into plain values and back. Its concepts are saved as the graph.

Stores hold the keys that are spelled out here. A rename changes only the attribute beside a key; whatever changes the
keys or their meaning needs a step in `migrations.py`.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from copy import deepcopy
from dataclasses import asdict, replace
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
from lifelong.agents.concept.learner_state import load_experience, load_learner, save_experience, save_learner
from lifelong.agents.concept.memory.traces import Trace
from lifelong.agents.concept.state_keys import arrays_of, fields, read, same, write
from lifelong.agents.parts.signatures import signature_from_state, signature_state
from lifelong.graph import Concept, Graph
from lifelong.snapshot import Columns, Snapshot

_LIFE = same("starting under_way refuted") | {
    "step": "ledger.step",
    "next_concept": "ledger.next_id",
    "next_context": "repertoire.next_id",
    "rng": "repertoire.rng.bit_generator.state",
}
_CONTEXT = (
    same("opened visited changed")
    | same("parent next_eviction", "lineage.")
    | same("tested streak passes record excused", "rest.")
    | same("due critic_due succession_due review_due", "learner.")
    | same("steps episodes episode_return flat only_reward has_terminated", "learner.schedule.")
    | same("best_return worst_return good_episodes stale_episodes searching searched_steps", "learner.schedule.")
    | {"random_action": "learner.epsilon_greedy.action", "repeats_left": "learner.epsilon_greedy.repeats_left"}
    | {"next_step": "replay.next_step", "settled_rows": "reviews.settled_rows"}
)
_DETECTOR = same("size released episode patience turn familiar gross hard soft soft_before early late leads alarm")
_PENDING = same("step episode obs mask action reward next_obs next_mask terminated truncated errors pay novel weight")


def save(tracker: ContextTracker) -> Iterator[Snapshot]:
    """The parts of a snapshot."""
    values, detector = deepcopy(read(tracker, _LIFE)), tracker.detector
    values["current"] = None if tracker.current is None else tracker.current.id
    values["task"] = tracker.task and signature_state(tracker.task[0]) | {"label": tracker.task[1]}
    values["detector"] = detector and deepcopy(read(detector, _DETECTOR))
    if tracker.cusum is not None:
        values["cusum"] = asdict(tracker.cusum)
    arrays = arrays_of(detector.pending, _PENDING, "pending/", detector.size) if detector else {}
    if tracker.under_way and (lead := tracker.prelude.steps):
        arrays["prelude/obs"], arrays["prelude/action"] = map(np.array, zip(*lead, strict=True))
    yield Snapshot(values=values, arrays=arrays)
    for number, context in tracker.repertoire.contexts.items():
        values, arrays = _save_context(context)
        experience = {str(number): save_experience(context.replay, values)} if context.replay.size else {}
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
            load_experience(context.replay, own, snapshot.experience[str(number)])
        _load_context(context, own, arrays[str(number)])
    write(tracker, _LIFE, values)
    for obs, action in zip(*(arrays["prelude"].get(key, ()) for key in ("obs", "action")), strict=True):
        tracker.prelude.add(obs, action)
    tracker.current = repertoire.contexts.get(values["current"])
    tracker.task = values["task"] and (signature_from_state(values["task"]), values["task"]["label"])
    tracker.cusum = Cusum(**values["cusum"]) if "cusum" in values else None
    if tracker.task and values["detector"]:
        tracker.detector = detector = ChangeDetector(tracker.task[0])
        detector.pending = Pending(**fields(arrays["pending"], _PENDING))
        write(detector, _DETECTOR, values["detector"])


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


def _save_context(context: LearningContext) -> tuple[dict[str, Any], Columns]:
    values, arrays = save_learner(context.learner)
    values |= read(context, _CONTEXT) | signature_state(context.signature)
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
    write(context, _CONTEXT, values)
    context.rest.ideal = values["ideal"] and Ideal(step_reward=values["ideal"][0], final_reward=values["ideal"][1])
    context.lineage.origins = dict(arrays.get("origins", spans.NO_STEPS).tolist())
    context.replay.thinned = arrays.get("thinned", spans.NO_STEPS)
    context.retracted = arrays.get("retracted", spans.NO_STEPS)
    context.proven = context.draft if values["proven"] else None
    if "draft" in arrays:
        draft = [Concept.from_json(each) for each in json.loads(arrays["draft"].tobytes())]
        context.draft = Knowledge.from_description(draft, context.learner.memory)
    load_learner(context.learner, values, arrays)
