"""What a store knows, as the JSON values that the Python API returns and `--json` prints."""

from collections.abc import Mapping
from math import inf, isfinite
from typing import Any

from lifelong.graph import Explanation
from lifelong.store import Store
from lifelong.store.records import ConceptStory, Diff, Evaluation, Json, KnownConcept, Rows, RuleSet, TaskRecord
lazy from lifelong.tasks.codec import Codec


def concept(known: KnownConcept) -> Json:
    node = known.concept
    return {
        "id": node.id,
        "kind": node.kind,
        "born_in": known.born_in,
        "born_stage": known.born_stage,
        "born_step": known.born_step,
        "contexts": list(node.contexts),
        "conditions": [str(condition) for condition in node.conditions],
        "q": node.q,
        "importance": node.importance,
    } | ({"action": node.action, "value": node.value, "slopes": node.slopes()} if node.action else {})


def story(found: ConceptStory) -> Json:
    """A concept in full. One that came and went between two checkpoints has only its history."""
    document: Json = {"id": found.id, "alive": found.alive}
    if known := found.known:
        tests = [condition._asdict() for condition in known.concept.conditions]
        document |= concept(known) | {"surprise": known.surprise, "tests": tests, "detail": known.concept.detail}
    tables: dict[str, list[Any]] = {"edges_in": found.edges_in, "edges_out": found.edges_out, "history": found.history}
    return document | {name: [row._asdict() for row in table] for name, table in tables.items()}


def rules(found: RuleSet, steps: int) -> Json:
    return found._asdict() | {"rules": [rule._asdict() for rule in found.rules], "steps": steps}


def explanation(store: Store, task: str, codec: Codec, why: Explanation) -> Json:
    known = {found.concept.id: concept(found) for found in store.concepts(ids=[share.concept for share in why.focus])}
    concepts = [
        {
            "id": share.concept,
            "weight": share.weight,
            "contribution": share.contribution,
            **{key: known[share.concept][key] for key in ("born_in", "kind", "conditions")},
        }
        for share in sorted(why.focus, key=lambda share: -share.weight)
    ]
    document = {"task": task, **_action(codec, why), "q": why.q, "value": _finite(why.value), "concepts": concepts}
    document["forecasts"] = [_finite(forecast._asdict()) for forecast in why.forecasts]
    if why.context is None:
        return document | {"context": None, "belief": None, "matching": None}
    context, belief, matching = why.context
    return document | {"context": context, "belief": {str(key): p for key, p in belief.items()}, "matching": matching}


def _action(codec: Codec, why: Explanation) -> Json:
    """A continuous one as the environment gets it, with the sum that it comes from."""
    names, bounds = codec.signature.actions, codec.signature.bounds
    if not bounds:
        return {"action": names[why.action]}
    sums = {name: sum((share.contribution.get(name, 0.0) for share in why.focus), 0.0) for name in names}
    beyond = [name for name, (low, high) in zip(names, bounds, strict=True) if not low <= sums[name] <= high]
    action = dict(zip(names, codec.actions.taken(why.action).tolist(), strict=True))
    return {"action": action, "sum": sums, "clipped": beyond if why.focus else []}


def _finite(value: Any) -> Any:
    """JSON has no NaN, which a model may expect far from its experience."""
    if isinstance(value, dict):
        return {key: _finite(part) for key, part in value.items()}
    if value is None or isinstance(value, str):
        return value
    return float(value) if isfinite(value) else None


def evaluation(result: Evaluation, record: TaskRecord) -> Json:
    measured = {key: getattr(result, key) for key in ("task", "mean_return", "episodes", "std_return")}
    return measured | {"score": record.score(result.mean_return)}


def rows(answer: Rows) -> Json:
    """JSON has no infinity, so that comes as text."""
    table = [[str(cell) if cell in (inf, -inf) else cell for cell in row] for row in answer.rows]
    return {"columns": answer.columns, "rows": table}


def checkpoints(store: Store) -> list[Json]:
    return [{key: value for key, value in point._asdict().items() if key != "trainer"} for point in store.checkpoints()]


def diff(found: Diff) -> Json:
    pairs: Mapping[str, Mapping[str, Any]] = {"returns": found.returns, "scores": found.scores}
    return found._asdict() | {name: {task: list(pair) for task, pair in table.items()} for name, table in pairs.items()}
