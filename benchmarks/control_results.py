"""The control benchmark's file of results, one JSON line a run, and the tables made from it."""

import json
import math
from collections import defaultdict
from statistics import median
from typing import NamedTuple

from benchmarks.trials import NEVER, Mark

PEERS = ("sac", "crossq", "ppo", "dqn")
FAR = 0.25
"""A seed is far below its target if it misses by more than this share of the target's size."""


class Result(NamedTuple):
    task: str
    agent: str
    variant: str
    seed: int | None
    """None for a policy that does not learn."""
    steps: int
    seconds: float
    """Both until it stopped."""
    reached: dict[int, Mark]
    finals: dict[int, Mark]
    """Both as in `Stopwatch`."""

    @property
    def run(self):
        return self[:4]

    def summary(self):
        finals = [f"{_figure(mark.score)} at {steps:,}" for steps, mark in self.finals.items()]
        reached = [f"{_figure(mark.score)} after {_figure(mark.seconds)} s" for mark in self.reached.values()]
        effort = [f"{self.steps:,} steps in {_figure(self.seconds)} s"] if self.steps else []
        name = " ".join(str(part) for part in self.run if part not in ("", None))
        return f"{name}: {'; '.join(finals + reached + effort)}"


def append(path, result):
    marks = {key: {k: mark._asdict() for k, mark in getattr(result, key).items()} for key in ("reached", "finals")}
    with path.open("a") as file:
        file.write(json.dumps(result._asdict() | marks) + "\n")


def load(path):
    """The last line of each run."""
    results = {}
    for row in map(json.loads, path.read_text().splitlines() if path.exists() else ()):
        marks = {key: {int(k): Mark(**mark) for k, mark in row[key].items()} for key in ("reached", "finals")}
        result = Result(**row | marks)
        results[result.run] = result
    return list(results.values())


def fastest_seconds(results, task, steps):
    """For each seed, the least that any peer took to the target of these steps; infinite if none got there."""
    fastest = {}
    for result in results:
        if result.task == task and result.agent in PEERS:
            seconds = result.reached.get(steps, NEVER).seconds
            fastest[result.seed] = min(seconds, fastest.get(result.seed, math.inf))
    return fastest


def own_seconds(results, task, steps):
    """The median of `concept` to the target of these steps."""
    runs = [result for result in results if result.task == task and result.agent == "concept"]
    return median(run.reached.get(steps, NEVER).seconds for run in runs) if runs else math.inf


def tables(results, trials):
    """Markdown: `concept` against the targets, the others' returns at the same steps, and everybody's time."""
    ours = [["Task", "Steps", "Target", "Median return", "Each seed", "Far below", "Training seconds"]]
    others = [["Task", "Steps", "Target", "concept", *PEERS, "Random", "Best constant", "Controllers"]]
    times = [["Task", "Target", "concept", *PEERS, "Fastest peer's seconds ÷ concept's"]]
    for task, trial in trials.items():
        runs = defaultdict(lambda: defaultdict(list))
        for result in sorted((each for each in results if each.task == task), key=lambda each: each.seed or 0):
            runs[result.agent][result.variant].append(result)
        for steps, target in trial.targets.items() if runs else ():
            learners, start = [runs[agent] for agent in ("concept", *PEERS)], [task, f"{steps:,}", _figure(target)]
            if concept := runs["concept"].get(""):
                ours.append(start + _against_target([result.finals[steps] for result in concept], target))
            returns = [_best_return(variants, steps) for variants in (*learners, runs["random"], runs["constant"])]
            controllers = [_best_return({name: each}, steps) for name, each in runs["controller"].items()]
            others.append([*start, *returns, ", ".join(controllers)])
            if any(learners):
                soonest = [_soonest(variants, steps) for variants in learners]
                times.append([task, _figure(target), *soonest, _lead(results, task, steps)])
    return "\n\n".join(_markdown(table) for table in (ours, others, times) if len(table) > 1)


def _against_target(finals, target):
    scores = [mark.score for mark in finals]
    far = sum(score < target - FAR * abs(target) for score in scores)
    seconds = median(mark.seconds for mark in finals)
    return [_figure(median(scores)), "; ".join(map(_figure, scores)), f"{far} of {len(scores)}", _figure(seconds)]


def _best_return(variants, steps):
    """The best variant's median, over the seeds that were not stopped before these steps."""
    scores = {name: [run.finals[steps].score for run in runs if steps in run.finals] for name, runs in variants.items()}
    if not any(scores.values()):
        return "stopped sooner" if variants else ""
    name = max(filter(scores.get, scores), key=lambda name: median(scores[name]))
    return _figure(median(scores[name])) + _note(name, len(scores[name]), len(variants[name]))


def _soonest(variants, steps):
    """The fastest variant's median seconds and steps to the target. A seed that never got there counts as slowest."""
    if not variants:
        return ""
    marks = {name: [run.reached.get(steps, NEVER) for run in runs] for name, runs in variants.items()}
    seconds = {name: median(mark.seconds for mark in each) for name, each in marks.items()}
    name = min(seconds, key=seconds.get)
    if seconds[name] == math.inf:
        runs = [run for each in variants.values() for run in each]
        missed = [run.seconds for run in runs if steps not in run.reached]
        return f"{len(missed)} of {len(runs)} runs not in {_figure(median(missed))} s"
    note = _note(name, sum(mark.steps < math.inf for mark in marks[name]), len(marks[name]))
    return f"{_figure(seconds[name])} s, {median(mark.steps for mark in marks[name]):,.0f} steps{note}"


def _lead(results, task, steps):
    """The peers' time is the median over seeds of whichever was fastest on that seed."""
    ours, theirs = own_seconds(results, task, steps), fastest_seconds(results, task, steps).values()
    if ours == math.inf or not theirs:
        return ""
    return _figure(median(theirs) / ours) if median(theirs) < math.inf else "no peer got there"


def _note(variant, counted, seeds):
    notes = filter(None, [variant, f"{counted} of {seeds} seeds" if counted < seeds else ""])
    return f" ({text})" if (text := ", ".join(notes)) else ""


def _figure(value):
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}").replace("-", "−")


def _markdown(table):
    header, *rows = (f"| {' | '.join(row)} |" for row in table)
    return "\n".join([header, "|---" * len(table[0]) + "|", *rows])
