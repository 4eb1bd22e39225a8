"""The answer in plain words: what was learned, forgotten and carried over."""

from typing import NamedTuple

import numpy as np

from lifelong.core.text import listed
from lifelong.evaluation.intervals import Measure
from lifelong.evaluation.metrics import LEARNED, carried_forward, stage_effects
from lifelong.evaluation.results import RELATIVE, Results
from lifelong.evaluation.study import Findings, Study
from lifelong.report.formats import NOTICEABLE, amount, changes, counted, score


class Answer(NamedTuple):
    learned: str
    forgot: str
    carried: str


def headline(study: Study) -> str:
    if len(study.agents) == 1:
        return _headline_of_one(study.agents[0])
    performance = {agent.name: agent.measures["average_performance"].overall for agent in study.agents}
    ranked = sorted(performance, key=lambda name: -(performance[name].mean or 0))
    best = performance[ranked[0]]
    if best.mean is None:
        return "No task has a score range, so the agents can be compared only by their returns."
    level = [name for name in ranked if score(performance[name].mean) == score(best.mean)]
    top = f"{listed(level)} {'ends highest' if len(level) == 1 else 'end level'}, at a mean score of {score(best.mean)}"
    if len(level) == len(ranked):
        return f"{top}."
    second = performance[name := ranked[len(level)]]
    if best.low is None or second.high is None:
        doubt = ", on a single seed"
    else:
        doubt = ", and the intervals overlap" if second.high >= best.low else ""
    return f"{top}. Next is {name}, at {score(second.mean)}{doubt}."


def _headline_of_one(agent: Findings) -> str:
    results = agent.results
    if not results.trained_tasks:
        return f"The {agent.name} agent has not finished a stage yet."
    sentence = " ".join([f"The {agent.name} agent {_achievement(agent)}.", *_set_aside(results)])
    stage = results.first.unfinished
    return f"{sentence} That was before stage {stage.number}, which is unfinished." if stage else sentence


def _achievement(agent: Findings) -> str:
    results = agent.results
    trained, standing, peaks = results.trained_tasks, _standing(results), _peaks(results)
    column = results.first.columns[trained[0]]
    value, mean_return = results.scores[:, -1, column].mean(), results.returns[:, -1, column].mean()
    if len(trained) == 1 and standing and not np.isnan(value):
        return f"ends at a return of {amount(mean_return)} on {trained[0]}, a score of {score(value)}"
    if not peaks:
        why = "" if any(_has_range(results, task) for task in trained) else " with no score range"
        return f"trained on {counted(len(trained), 'task')}{why}: see the returns"
    learned, removed = sum(peak >= LEARNED for peak in peaks.values()), results.removed()
    kind = "scored task" if len(peaks) < len(trained) - len(removed) else "remaining task" if removed else "task"
    tasks = counted(len(peaks), kind)
    if not learned:
        none = f"mastered none of its {tasks}" if len(peaks) > 1 else f"did not master its one {kind}"
        average = agent.mean("average_performance")
        return none if average is None else f"{none}, and ends at {score(average)} on average"
    how_many = f"all {tasks}" if learned == len(peaks) > 2 else f"{learned} of {tasks}"
    falls = _falls(agent)
    if lost := falls.keys() - removed:
        return f"mastered {how_many} and lost ground on {len(lost)}"
    if agent.mean("forgetting") is None:
        return f"mastered {how_many}"
    return f"mastered {how_many} and {'lost ground only on the way' if falls or _dips(results) else 'forgot none'}"


def answer(agent: Findings) -> Answer:
    return Answer(_learned(agent), _forgot(agent), _carried(agent))


def _standing(results: Results) -> list[str]:
    """The trained tasks of which the stages' results still tell."""
    aside = {*results.removed(), *results.outdated()}
    return [task for task in results.trained_tasks if task not in aside]


def _set_aside(results: Results) -> list[str]:
    """Sentences on the other trained tasks."""
    sentences = []
    if removed := results.removed():
        noun, verb = ("task", "was") if len(removed) == 1 else ("tasks", "were")
        sentences.append(f"The {noun} {listed(removed)} {verb} removed on purpose.")
    if outdated := [task for task in results.outdated() if task in results.first_stages and task not in removed]:
        sentences.append(f"The environment of {listed(outdated)} has changed since training.")
    return sentences


def _has_range(results: Results, task: str) -> bool:
    return task in results.scales and results.scales[task].source != RELATIVE


def _peaks(results: Results) -> dict[str, float]:
    """Each standing task's best score at the end of one of its own stages, since it was last removed or changed."""
    matrix, scores = results.first.matrix, results.scores.mean(axis=0)
    since = {each.removed: each.stage for each in results.first.removals.values()}
    for task, changed, after_stage in matrix.changes:
        if changed == "environment":
            since[task] = max(since.get(task, 0), after_stage)
    peaks: dict[str, float] = {}
    for stage, row in zip(results.first.stages, results.first.stage_rows[1:], strict=True):
        task = stage.task
        # A stage that a `forget` closed has no evaluation of its own, and is judged by that of the `forget`.
        then = scores[row : row + 2 - stage.complete, results.first.columns[task]]
        value = float(then[-1] if np.isnan(then[0]) else then[0])
        if stage.number > since.get(task, 0) and _has_range(results, task) and not np.isnan(value):
            peaks[task] = max(peaks.get(task, value), value)
    return peaks


def _falls(agent: Findings) -> dict[str, float]:
    """How far tasks end from their best. Unlike `forgetting`, this sees a last stage that spoils its own task."""
    results, last = agent.results, agent.results.first.stages[-1].task
    falls = {task: -lost for task, lost in _beyond(agent.measures["forgetting"], +1).items()}
    row = results.first.stage_rows[results.first_stages[last].number]
    course = results.linked[:, row:, results.first.columns[last]].mean(axis=0)
    if (fall := float(course[-1] - np.fmax.reduce(course))) <= -NOTICEABLE:
        falls.setdefault(last, fall)
    return falls


def _beyond(measure: Measure, sign: int) -> dict[str, float]:
    """The tasks whose value is noticeable in this direction, the largest first."""
    means = {task: value.mean for task, value in measure.by_task.items() if value.mean is not None}
    return {
        task: means[task] for task in sorted(means, key=lambda t: -sign * means[t]) if sign * means[task] >= NOTICEABLE
    }


def _clear(measure: Measure, sign: int) -> dict[str, float]:
    """Those of them whose interval, if they have one, leaves out zero."""
    return {
        task: mean
        for task, mean in _beyond(measure, sign).items()
        if all(end is None or sign * end > 0 for end in (measure.by_task[task].low, measure.by_task[task].high))
    }


def _learned(agent: Findings) -> str:
    results, peaks = agent.results, _peaks(agent.results)
    final = dict(zip(results.tasks, results.returns[:, -1].mean(axis=0), strict=True))
    parts = []
    if learned := [task for task, peak in peaks.items() if peak >= LEARNED]:
        parts.append(f"It reached a score of {LEARNED} or more on {listed(learned)}.")
    if short := [f"{task} ({score(peak)})" for task, peak in peaks.items() if peak < LEARNED]:
        parts.append(f"Training left it below {LEARNED} on {listed(short)}.")
    if unscored := [f"{amount(final[task])} on {task}" for task in _standing(results) if not _has_range(results, task)]:
        parts.append(f"With no score range to judge by, it ends at a return of {listed(unscored)}.")
    return " ".join(parts + _set_aside(results)) or "Nothing yet."


def _forgot(agent: Findings) -> str:
    forgetting, removed = agent.measures["forgetting"], agent.results.removed()
    if forgetting.overall.mean is None:
        return f"Not measured: {forgetting.overall.reason}."
    if falls := _falls(agent):
        named = {f"{task} before its removal" if task in removed else task: fall for task, fall in falls.items()}
        return f"It fell from its best on {changes(named)}."
    which = "earlier task with a score" if forgetting.overall.reason else "earlier task"
    aside = (
        ", removals and changes of task aside"
        if agent.results.first.removals or agent.results.first.matrix.changes
        else ""
    )
    kept = f"No {which} ends {NOTICEABLE} or more below its best{aside}."
    if dips := _dips(agent.results):
        return f"{kept} On the way it lost ground on {changes(dips)}."
    little = max(_peaks(agent.results).values(), default=1) < 0.5 and not aside
    return f"{kept} It had learned little that it could lose." if little else kept


def _dips(results: Results) -> dict[str, float]:
    """The worst that a stage or a `forget` did to each earlier task, which learning it again would hide."""
    on_earlier, _ = stage_effects(carried_forward(results.linked.mean(axis=0)), results.trained)
    worst = np.nan_to_num(on_earlier).min(axis=0)
    return {task: float(fall) for task, fall in zip(results.tasks, worst, strict=True) if fall <= -NOTICEABLE}


def _carried(agent: Findings) -> str:
    zero_shot, forward = agent.measures["zero_shot_transfer"], agent.measures["forward_transfer"]
    if zero_shot.overall.mean is None:
        return f"Not measured: {zero_shot.overall.reason}."
    parts = []
    if gains := _clear(zero_shot, +1):
        parts.append(f"Before training on them, it had gained on {changes(gains)}.")
    if losses := _clear(zero_shot, -1):
        parts.append(f"It came to {changes(losses)} worse than untrained.")
    if not parts:
        parts.append("It had no clear head start on any task.")
    if faster := _clear(forward, +1):
        parts.append(f"It learned {changes(faster)} faster than from scratch.")
    if slower := _clear(forward, -1):
        parts.append(f"It learned {changes(slower)} more slowly than from scratch.")
    if (faster or slower) and len(agent.results.seeds) == 1:
        parts.append("On one seed, that may be chance.")
    if forward.overall.mean is not None and not faster and not slower:
        parts.append("It learned no task clearly faster or more slowly than from scratch.")
    return " ".join(parts)
