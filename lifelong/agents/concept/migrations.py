"""The ways from each earlier layout of the agent's state to the next. `state.py` has the current one."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from lifelong.agents.parts.versions import StateVersions
from lifelong.snapshot import Columns, Snapshot

_SCALARS_OF_1 = {
    "lender": "parent",
    "repay_at": "next_eviction",
    "rest": "ideal",
    "whim": "random_action",
    "whim_steps": "repeats_left",
}
_FUNCTIONS_OF_1 = {"estimate": "task_values", "lure": "novelty_values"}
_ARRAYS_OF_1 = {
    "proven": "relevance.proven",
    "columns": "relevance.columns",
    "relevance": "relevance.outer_product",
    "prior": "planner.prior",
    "hopes": "planner.optimistic_q",
    "hoped": "planner.optimistic_values",
} | {
    f"{old}.{part}": f"{new}.{'matrix' if part == 'metric' else part}"
    for old, new in _FUNCTIONS_OF_1.items()
    for part in ("columns", "origin", "spread", "metric", "landmarks", "weights")
}


def _from_1(snapshot: Snapshot) -> Snapshot:
    """Version 1 was only ever saved between episodes, and without the settings."""
    old, arrays = snapshot.values, {}
    values = {"rng": old["rng"], "next_context": old["next_context"], "current": old["current"], "settings": {}}
    values |= {"step": old["ledger"][0], "next_concept": old["ledger"][1], "starting": False, "under_way": False}
    task = old.get("task")
    values |= {"task": task and task | _signature_from_1(task), "detector": old.get("suspicion"), "refuted": []}
    for path, array in snapshot.arrays.items():
        owner, _, name = path.partition("/")
        arrays[f"pending/{name}" if owner == "suspicion" else f"{owner}/{_ARRAYS_OF_1[name]}"] = array
    for number, _ in snapshot.graph.contexts:
        values[f"context {number}"], more = _context_from_1(old[str(number)])
        arrays |= {f"{number}/{name}": array for name, array in more.items()}
    return replace(snapshot, values=values, arrays=arrays)


def _context_from_1(old: dict[str, Any]) -> tuple[dict[str, Any], Columns]:
    values = {_SCALARS_OF_1.get(key, key): value for key, value in (old["standing"] | old["curiosity"]).items()}
    values |= _signature_from_1(old) | {"permutation": old["wiring"]}
    values |= {"due": old["due"][0], "critic_due": old["due"][1], "next_step": old["next_step"]}
    values |= {"proven": "draft" in old, "settled_rows": 0, "succession_due": 2_000, "review_due": 0}
    values |= {new: {"scale": old[key][0], "ridge": old[key][1]} for key, new in _FUNCTIONS_OF_1.items() if key in old}
    if "outlook" in old:
        keys = "prior_count", "optimistic_value", "optimism_count", "stochasticity", "discount", "tolerance"
        values["backup"] = dict(zip(keys, old["outlook"], strict=True)) | {"pooling": 0.0}
    arrays = {"origins": np.array(values.pop("origins"), np.int64)}
    if "draft" in old:
        arrays["draft"] = np.frombuffer(json.dumps(old["draft"]).encode(), np.uint8)
    return values, arrays


def _signature_from_1(old: dict[str, Any]) -> dict[str, Any]:
    sensors = [dict(zip(("name", "categories", "start"), each, strict=True)) for each in old["sensors"]]
    return {"sensors": sensors, "actions": old["actions"]}


VERSIONS = StateVersions(_from_1)
