"""What a reader must know before trusting the figures: what the agent was told, and what befell the life."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from lifelong.core.text import listed
from lifelong.evaluation.history import History
from lifelong.evaluation.intervals import FEWEST_SEEDS
from lifelong.evaluation.results import RELATIVE, Results
from lifelong.evaluation.study import Study
from lifelong.report.formats import METRICS, NOTICEABLE, changes, counted

_APART_BY_LABEL = {"concept", "dqn-per-task"}
_MAX_HAPPENINGS = 6


def conditions(study: Study) -> list[str]:
    lead, many = study.lead, len(study.agents) > 1
    who = "Every agent" if many else "The agent"
    if lead.first.life.labels:
        notes = [f"{who} was told which task it faced, in training and in evaluation."]
    else:
        notes = [f"{who} saw only sensors, allowed actions and rewards: never the task, or when it changed."]
    notes += _automatic(study)
    for agent in study.agents:
        if agent.results.step_factor != 1:
            notes.append(f"{agent.name} had {agent.results.step_factor:g} times the curriculum's steps.")
    begun = {stage.task for stage in lead.first.begun}
    if untrained := [task for task in lead.tasks if task not in begun]:
        notes.append(f"Evaluated but not trained: {listed(untrained)}.")
    if relative := [task for task, scale in lead.scales.items() if scale.source == RELATIVE]:
        notes.append(f"On {listed(relative)}, a score of 1 is only the best return of any run here.")
    notes += [*_cut_episodes(study), *_course(lead.first), *_removals(lead), *_task_changes(lead)]
    if any(1 < len(agent.results.seeds) < FEWEST_SEEDS for agent in study.agents):
        notes.append(f"With fewer than {FEWEST_SEEDS} seeds an interval is only their range, and far from 95 % sure.")
    for name, count in Counter(failure.agent for failure in study.failures).items():
        notes.append(f"{counted(count, 'seed')} of {name} failed and {'is' if count == 1 else 'are'} left out.")
    return notes


def _automatic(study: Study) -> list[str]:
    history, trained = study.lead.first, study.lead.trained_tasks
    if len(trained) < 2:
        return []
    notes = []
    apart = [agent.name for agent in study.agents if agent.results.first.life.agent in _APART_BY_LABEL]
    if history.life.labels and apart:
        notes.append(f"Labels give each task its own parameters in {listed(apart)}, so zero forgetting is automatic.")
    sensors = [sensor.name for task in trained for sensor in history.tasks[task].signature.sensors]
    if len(sensors) == len(set(sensors)):
        consequence = "" if notes else ", so zero forgetting is automatic for an agent that keeps them apart"
        notes.append(f"The tasks share no sensor{consequence}.")
    return notes


def _cut_episodes(study: Study) -> Iterator[str]:
    records = [task for agent in study.agents for history in agent.results.histories for task in history.tasks.values()]

    def by_length(flag: str, length: str) -> Iterator[tuple[str, str]]:
        groups: dict[int, dict[str, None]] = {}
        for task in records:
            if task.definition.get(flag):
                groups.setdefault(task.definition[length], {})[task.name] = None
        return ((listed(list(tasks)), counted(steps, "step")) for steps, tasks in groups.items())

    for tasks, steps in by_length("endless", "limit"):
        yield f"Episodes of {tasks} have no stated limit, and are cut after {steps}."
    for tasks, steps in by_length("cut", "horizon"):
        yield f"Evaluations cut the long episodes of {tasks} after {steps}, so returns are of those steps alone."


def _course(history: History) -> Iterator[str]:
    if short := [f"{stage.number} ({stage.task})" for stage in history.stages if not stage.complete]:
        yield f"{'Stage' if len(short) == 1 else 'Stages'} {listed(short)} stopped short of the planned steps."
    if stage := history.unfinished:
        yield (
            f"Stage {stage.number} ({stage.task}) is unfinished, {counted(stage.steps, 'step')} in: "
            "the costs and sizes include it, but the scores and curves end before it."
        )
    if empty := int(np.isnan(history.matrix.returns[history.stage_rows]).sum()):
        yield f"The matrix lacks {counted(empty, 'cell')}, so a task's best score, or a passing loss, may be missed."
    if history.abandoned_steps:
        steps = counted(history.abandoned_steps, "training step")
        yield f"Branches that a rollback left hold {steps}, not counted here."


def _removals(results: Results) -> list[str]:
    notes, linked = [], results.linked.mean(axis=0)
    for row, removal in results.first.removals.items():
        steps = linked[row] - linked[row - 1]
        harm = {results.tasks[column]: float(steps[column]) for column in np.flatnonzero(steps <= -NOTICEABLE)}
        how = "`forget --erase`" if removal.erased else "`forget`"
        but = f", but the harm to {changes(harm)} is a loss" if harm else ""
        notes.append(f"{how} removed {removal.removed} after stage {removal.stage}: that is no forgetting{but}.")
    notes = _first_few(notes, "removal")
    measured = {task for task, last in zip(results.tasks, linked[-1], strict=True) if not np.isnan(last)}
    if removed := [task for task in results.removed() if task in measured and task not in results.outdated()]:
        notes.append(f"Average performance still counts {listed(removed)}.")
    return notes


def _task_changes(results: Results) -> list[str]:
    groups: dict[tuple[str, int], list[str]] = {}
    for task, changed, after_stage in results.first.matrix.changes:
        groups.setdefault((changed, after_stage), []).append(task)
    notes = _first_few(
        [
            f"The {what} of {listed(tasks)} changed {f'after stage {stage}' if stage else 'before stage 1'}."
            for (what, stage), tasks in groups.items()
        ],
        "change",
    )
    if notes:
        notes.append("Returns are shown as they were measured, but such a change is no forgetting or transfer.")
    if outdated := [task for task in results.outdated() if task in results.scales]:
        notes.append(f"The score range of {listed(outdated)} may no longer hold: train there with a `score_range`.")
    return notes


def _first_few(notes: list[str], noun: str) -> list[str]:
    more = len(notes) - _MAX_HAPPENINGS
    return notes if more < 2 else [*notes[:_MAX_HAPPENINGS], f"The JSON lists {counted(more, f'later {noun}')}."]


def caveats(study: Study, learning: Iterable[str]) -> list[str]:
    """Why these metrics, or the steps, are undefined or partial. Those with the same reason share a line."""
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for metric in [*learning, "steps_to_threshold", "total_steps"]:
        agents_by_reason: dict[str, list[str]] = {}
        for agent in study.agents:
            if reason := agent.measures[metric].overall.reason:
                agents_by_reason.setdefault(reason, []).append(agent.name)
        for reason, agents in agents_by_reason.items():
            groups.setdefault((reason, tuple(agents)), []).append(METRICS[metric].label)
    return [
        f"{listed([labels[0], *map(str.lower, labels[1:])], 9)}"
        f"{'' if len(agents) == len(study.agents) else f' of {listed(agents)}'} – {reason}."
        for (reason, agents), labels in groups.items()
    ]
