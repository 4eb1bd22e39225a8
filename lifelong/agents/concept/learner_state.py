"""What is saved of a learner and of its experience, under the same terms as `state.py`."""

from typing import Any

import numpy as np

from lifelong.agents.concept.imagination.dreamer import Dreamer
from lifelong.agents.concept.learner import ConceptLearner
from lifelong.agents.concept.numerics import nested
from lifelong.agents.concept.packing import packed, unpacked
from lifelong.agents.concept.replay import ReplayBuffer, Transitions
from lifelong.agents.concept.state_keys import arrays_of, fields, read, same, write
from lifelong.agents.concept.value.function import ValueFunction
from lifelong.agents.concept.value.planning import Planner
from lifelong.agents.concept.value.relevance import Metric
from lifelong.agents.concept.value.value_iteration import Backup
from lifelong.snapshot import Columns

_WIDE = 64
"""So many sensors are worth packing."""
_RELEVANCE = same("proven columns outer_product")
_FUNCTIONS = same("task_values novelty_values")
_FUNCTION, _FUNCTION_ARRAYS, _METRIC = (
    same("scale ridge"),
    same("landmarks weights"),
    same("columns origin spread matrix"),
)
_PLANNER = same("prior optimistic_q optimistic_values")
_BACKUP = same("prior_count optimistic_value optimism_count stochasticity discount tolerance pooling")
_EXPERIENCE = same("step obs mask action reward terminated")


def save_experience(replay: ReplayBuffer, values: dict[str, Any]) -> Columns:
    seen, table = replay.transitions, Columns()
    if replay.compact or seen.obs.shape[1] >= _WIDE:
        values["bits"], table = packed(seen.obs)
    columns = _EXPERIENCE | same("control" if seen.control.shape[1] else "")
    return arrays_of(seen, {key: path for key, path in columns.items() if key not in table}) | table


def load_experience(replay: ReplayBuffer, values: dict[str, Any], table: Columns) -> None:
    seen = Transitions(**fields(table, _EXPERIENCE), control=table.get("control", np.zeros((len(table["step"]), 0))))
    replay.replace(seen._replace(obs=unpacked(values["bits"], table)) if "bits" in values else seen)


def save_learner(learner: ConceptLearner) -> tuple[dict[str, Any], Columns]:
    values, arrays = dict[str, Any](), arrays_of(learner.teacher.relevance, _RELEVANCE, "relevance.")
    for key, function in read(learner.teacher, _FUNCTIONS).items():
        if function is not None:
            values[key] = read(function, _FUNCTION)
            arrays |= arrays_of(function, _FUNCTION_ARRAYS, f"{key}.") | arrays_of(function.metric, _METRIC, f"{key}.")
    if (planner := learner.planner) is not None:
        values["backup"] = read(planner.backup, _BACKUP)
        arrays |= arrays_of(planner, _PLANNER, "planner.", len(planner.model))
    if learner.dreamer is not None:
        values["dreamer"], own = learner.dreamer.save()
        arrays |= nested({"dreamer": own})
    if learner.conjunctions is not None:
        values["conjunctions"], own = learner.conjunctions.save()
        arrays |= nested({"conjunctions": own})
    if learner.memory.traces:
        values["traces"] = list(map(list, learner.memory.traces))
    return values, arrays


def load_learner(learner: ConceptLearner, values: dict[str, Any], arrays: Columns) -> None:
    write(learner.teacher.relevance, _RELEVANCE, arrays, "relevance.")
    for key, attribute in _FUNCTIONS.items():
        if key in values:
            saved = fields(values[key], _FUNCTION) | fields(arrays, _FUNCTION_ARRAYS, f"{key}.")
            metric = Metric(**fields(arrays, _METRIC, f"{key}."))
            setattr(learner.teacher, attribute, ValueFunction(metric=metric, **saved))
    if "backup" in values:
        learner.planner = planner = Planner(len(learner.signature.actions))
        planner.model.catch_up(learner.replay.columns, learner.replay.size)
        planner.backup = Backup(**fields(values["backup"], _BACKUP))
        write(planner, _PLANNER, arrays, "planner.")
    if "dreamer" in values:
        dreamer = learner.dreamer or Dreamer(learner.signature, learner.ledger, learner.rng, learner.config.dreamer)
        dreamer.load(values["dreamer"], {name.removeprefix("dreamer."): array for name, array in arrays.items()})
        learner.dreamer = dreamer
    if learner.conjunctions is not None:
        own = {name.removeprefix("conjunctions."): array for name, array in arrays.items()}
        learner.conjunctions.load(values["conjunctions"], own)
