"""Takes a curriculum's tasks into a life: checks them, names their sensors, and settles how they are measured."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from lifelong.percepts import Signature
from lifelong.store.records import TaskRecord
from lifelong.tasks.environment import Environment
from lifelong.tasks.making import family_of
from lifelong.tasks.task import Curriculum, Task
from lifelong.training.allowance import for_chance, is_by_default
from lifelong.training.loop import USUAL_EFFORT
from lifelong.training.meter import Meter
from lifelong.training.survey import surveyed
from lifelong.training.task_records import (
    check_same,
    check_shared_actions,
    check_shared_sensors,
    described,
    difference,
    family_prefixes,
)

Records = dict[str, TaskRecord]

_COUNTED_LENGTH = 10
_REGRADING = 3
"""A known task is evaluated as before, unless a run can afford this many times more, or less."""


class Admission:
    """`known` are the store's records. Those named in `fixed` must be what they were; the others may be replaced."""

    def __init__(self, curriculum: Curriculum, known: Mapping[str, TaskRecord], fixed: Collection[str]) -> None:
        """Makes each environment, and takes no step."""
        self._curriculum, self._tasks = curriculum, curriculum.tasks
        self.records: Records = {}
        self.new: list[str] = []
        for name, task in self._tasks.items():
            earlier = known.get(name)
            record = _opened(replace(task, prefix=earlier.definition.get("prefix")) if earlier else task)
            if earlier and name in fixed:
                check_same(task, record.signature, earlier)
            if earlier and difference(task, record.signature, earlier) is None:
                now = {"folder": task.folder, "channels": task.channels} | {
                    k: record.definition[k] for k in ("codec", "images")
                }
                record = earlier._replace(definition=earlier.definition | now, signature=record.signature)
            else:
                self.new.append(name)
            self.records[name] = record
        elders = [record for name, record in known.items() if name not in self.new]
        for name, prefix in family_prefixes([self.records[name] for name in self.new], elders).items():
            if prefix != self.records[name].definition["prefix"]:
                self.records[name] = _opened(replace(self._tasks[name], prefix=prefix))
        together = ({name: known[name] for name in fixed} | self.records).values()
        check_shared_sensors(together)
        check_shared_actions(together)

    def task(self, name: str) -> Task:
        return described(self.records[name], self._tasks[name].maker)

    def signatures(self) -> dict[str, Signature]:
        return {name: record.signature for name, record in self.records.items()}

    def survey(self, meter: Meter, checkpoint: int) -> None:
        """Play the new tasks, and give all the scales that the curriculum states, as of `checkpoint`."""
        training = self.training_steps()
        measured = sum(self._tasks[name].score_range is None for name in self.new)
        for name in self.new:
            chance = for_chance(training.total(), measured or 1)
            self.records[name] = surveyed(self.records[name], self.task(name), training[name], chance, meter)
        for name, task in self._tasks.items():
            record = self.records[name]
            if task.score_range and tuple(task.score_range) != record.score_range and not record.definition.get("cut"):
                low, high = task.score_range
                if record.score_range and name not in self.new:
                    meter.listen(
                        f"The scores of {name!r} now follow the new `score_range`. Its returns are as they were."
                    )
                definition = record.definition | {
                    "score_range": task.score_range,
                    "range_since": -1 if name in self.new else checkpoint,
                }
                self.records[name] = TaskRecord(name, definition, record.signature, (low, high), "the curriculum")

    def training_steps(self) -> Counter[str]:
        """An episode counts for as long as a random one, but only for a few steps: learning may shorten it."""
        steps: Counter[str] = Counter()
        for stage in self._curriculum.stages:
            length = min(self.records[stage.task].definition.get("random_steps", 1), _COUNTED_LENGTH)
            steps[stage.task] += stage.steps or (stage.episodes or 0) * length
        return steps

    def set_efforts(self, cell_steps: int | None) -> None:
        """Take over what the curriculum says of evaluation, or else `cell_steps`, if a new run pays for it."""
        for name, asked in self._tasks.items():
            record, task = self.records[name], self.task(name)
            effort = {key: getattr(asked, key) for key in ("eval_episodes", "eval_steps")}
            if asked.eval_episodes and task.horizon and not record.definition["cut"]:
                effort["horizon"] = None
            if is_by_default(asked):
                if cell_steps is None:
                    continue
                ample = max(USUAL_EFFORT.steps, USUAL_EFFORT.fewest_episodes * task.episode_steps)
                steps, had = min(cell_steps, ample), task.afforded_steps or (0 if name in self.new else ample)
                if not had / _REGRADING < steps < had * _REGRADING:
                    effort["afforded_steps"] = steps
            self.records[name] = record._replace(definition=record.definition | effort)


def _opened(task: Task) -> TaskRecord:
    with Environment(task) as env:
        found: dict[str, Any] = {
            "prefix": task.prefix or env.spec.name,
            "family": family_of(env.env),
            "codec": env.codec.to_json(),
        }
        found["images"] = [image.to_json() for image in env.signature.images]
        return TaskRecord(task.name, task.definition() | found, env.signature)
