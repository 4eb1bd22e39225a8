"""Every metric of one agent's results, overall and by task: a value with its interval, or None with the reason."""

from collections.abc import Callable, Sequence

import numpy as np

from lifelong.core.text import listed
from lifelong.evaluation import metrics
from lifelong.evaluation.costs import costs
from lifelong.evaluation.history import Curve
from lifelong.evaluation.intervals import IntervalEstimate, Measure, estimate
from lifelong.evaluation.results import Results
from lifelong.percepts import Floats

_NO_SCALE = "no score range"
_OUTDATED = "its environment has changed, so its score range may no longer hold"
_ONLY_ENDS = "evaluated only at the ends of the first stage (--eval-every-steps)"
_NOT_YET = "not evaluated where the run stopped (finish it, or use `evaluate`)"
_NO_EARLIER = "needs a task that was trained before the last one"
_NO_LATER = "needs a second task"
_NO_STAGE = "nothing is trained yet"


Formula = Callable[[Floats, metrics.Trained], Floats]
Samples = dict[str, Floats | str]
"""For each task that a metric applies to, an array with one entry a seed, or the reason why there is none."""


def measure(results: Results) -> dict[str, Measure]:
    """All metrics by their names in JSON."""
    final = _from_matrix(results, metrics.performance, results.scores)
    final |= {task: _OUTDATED for task in results.outdated() if task in results.scales}
    areas = _areas(results)
    with_room: Samples = {
        task: "it is learned at once from scratch, which leaves no room to gain"
        if not isinstance(pair, str) and 1 - pair[:, 1].mean() < metrics.LEAST_ROOM
        else pair
        for task, pair in areas.items()
    }
    return {
        "average_performance": _over_tasks(final, "there is no task"),
        "interquartile_mean": Measure(_over_tasks(final, "there is no task", metrics.interquartile_mean).overall, {}),
        "forgetting": _over_tasks(_of_earlier_tasks(results, metrics.forgetting), _NO_EARLIER),
        "backward_transfer": _over_tasks(_of_earlier_tasks(results, metrics.backward_transfer), _NO_EARLIER),
        "zero_shot_transfer": _over_tasks(_from_matrix(results, metrics.zero_shot_transfer, results.linked), _NO_LATER),
        "forward_transfer": _over_tasks(with_room, "needs a second trained task", _transfer_ratio),
        "forward_transfer_difference": _over_tasks(areas, "needs a second trained task", _transfer_difference),
        "steps_to_threshold": _to_threshold(results, lambda curve: curve.steps, "{:,.0f} steps"),
        "seconds_to_threshold": _to_threshold(results, lambda curve: curve.seconds, "{:.3g} s"),
        **dict(costs(results.histories)),
    }


def _mean(drawn: Floats) -> Floats:
    return drawn.mean(axis=(1, 2))


def _transfer_ratio(drawn: Floats) -> Floats:
    """`drawn` is (draws, seeds, tasks, 2): the area in the life, and from scratch."""
    return metrics.forward_transfer(*np.moveaxis(drawn.mean(axis=1), -1, 0)).mean(axis=1)


def _transfer_difference(drawn: Floats) -> Floats:
    return _mean(drawn[..., 0] - drawn[..., 1])


def _over_tasks(samples: Samples, if_none: str, statistic: Callable[[Floats], Floats] = _mean) -> Measure:
    """A statistic of (draws, seeds, tasks, ...) over the tasks that have samples. It names those left out.

    Which cells a run leaves empty depends on the policy, so a mean over the others would be biased.
    """
    by_task = {
        task: IntervalEstimate(None, reason=seeds)
        if isinstance(seeds, str)
        else estimate(seeds[:, np.newaxis], statistic)
        for task, seeds in samples.items()
    }
    usable = [seeds for seeds in samples.values() if not isinstance(seeds, str)]
    gaps = _gaps(by_task)
    if not usable or any(value.reason == _NOT_YET for value in by_task.values()):
        return Measure(IntervalEstimate(None, reason=gaps or if_none), by_task)
    overall = estimate(np.stack(usable, axis=1), statistic)
    return Measure(overall._replace(reason=f"leaves out {gaps}" if gaps else None), by_task)


def _gaps(by_task: dict[str, IntervalEstimate]) -> str:
    tasks_by_reason: dict[str, list[str]] = {}
    for task, value in by_task.items():
        if value.reason:
            tasks_by_reason.setdefault(value.reason, []).append(task)
    return "; ".join(f"{listed(tasks)}: {reason}" for reason, tasks in tasks_by_reason.items())


def _from_matrix(results: Results, formula: Formula, scores: Floats) -> Samples:
    applies = np.isfinite(formula(np.zeros(scores.shape[1:]), results.trained))
    values = formula(scores, results.trained)
    stopped = results.first.ends_within_run
    samples: Samples = {}
    for column in np.flatnonzero(applies):
        task, seeds = results.tasks[column], values[:, column]
        gap = _NOT_YET if stopped and np.isnan(results.returns[:, -1, column]).any() else "not evaluated at every stage"
        reason = gap if task in results.scales else _NO_SCALE
        samples[task] = seeds if np.isfinite(seeds).all() else reason
    return samples


def _of_earlier_tasks(results: Results, formula: Formula) -> Samples:
    """The task trained last joins them only if a `forget` has moved it since: its zero would dilute the mean."""
    samples = _from_matrix(results, formula, results.linked)
    if results.ends_in_removal:
        task, row = results.first.stages[-1].task, results.first.stage_rows[-1]
        then, now = results.linked[:, [row, -1], results.first.columns[task]].T
        if np.array_equal(then, now, equal_nan=True):
            del samples[task]
    return samples


def _areas(results: Results) -> Samples:
    """For each trained task but the first, (seeds, 2): the area under its curve, and under the reference's."""

    def areas(task: str, curves: Sequence[Curve]) -> Floats:
        return np.array([metrics.area(curve.steps, results.score(task, curve.returns)) for curve in curves])

    samples: Samples = {}
    for task in results.trained_tasks[1:]:
        curves, references = results.first_curves(task), [history.reference(task) for history in results.histories]
        own, reference = areas(task, curves), areas(task, references)
        if reason := _why_unscored(results, task):
            samples[task] = reason
        elif np.isnan(reference).any():
            samples[task] = "no run from scratch to compare with (--references)"
        elif np.isnan(own).any() or not results.first_stages[task].complete:
            samples[task] = "its first training was cut short"
        elif any(map(_only_ends, curves + references)):
            samples[task] = _ONLY_ENDS
        else:
            samples[task] = np.stack([own, reference], axis=1)
    return samples


def _why_unscored(results: Results, task: str) -> str | None:
    """Why the curve of a task's first stage has no scores, if it has none."""
    if task not in results.scales:
        return _NO_SCALE
    row = results.first.stage_rows[results.first_stages[task].number]
    return _OUTDATED if results.unscaled[:, row, results.first.columns[task]].any() else None


def _only_ends(curve: Curve) -> bool:
    """Then nothing is known of how fast the task was learned."""
    return len(curve.steps) <= 2


def _to_threshold(results: Results, spent: Callable[[Curve], Floats], unit: str) -> Measure:
    """Undefined as soon as one task misses in one seed, or has only a bound: a mean over the others would flatter."""
    samples: Samples = {}
    missed, bounded, means = [], [], []
    for task in results.trained_tasks:
        curves = results.first_curves(task)
        seeds = np.array([metrics.first_crossing(spent(curve), results.score(task, curve.returns)) for curve in curves])
        if reason := _why_unscored(results, task):
            samples[task] = reason
            continue
        means.append(seeds.mean())
        if misses := int(np.isnan(seeds).sum()):
            samples[task] = "not reached" + (f" in {misses} of {len(seeds)} seeds" if len(seeds) > 1 else "")
            missed.append(task)
        elif any(crossing > 0 and _only_ends(curve) for crossing, curve in zip(seeds, curves, strict=True)):
            samples[task] = f"at most {unit.format(seeds.mean())}: {_ONLY_ENDS}"
            bounded.append(task)
        else:
            samples[task] = seeds
    measured = _over_tasks(samples, _NO_STAGE)
    if missed:
        reason = f"a score of {metrics.LEARNED} was not always reached in the first training of {listed(missed)}"
    elif bounded:
        reason = f"at most {unit.format(np.mean(means))}, with {listed(bounded)} {_ONLY_ENDS}"
    else:
        return measured
    return measured._replace(overall=IntervalEstimate(None, reason=reason))
