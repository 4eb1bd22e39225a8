"""A study's raw results as CSV tables, each row complete in itself."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lifelong.core.text import write_csv
from lifelong.evaluation.costs import SIZES
from lifelong.evaluation.history import Curve
from lifelong.evaluation.results import Results
from lifelong.evaluation.study import Findings, Study
from lifelong.report.cells import row_labels
from lifelong.report.documents import nullable
from lifelong.report.saving import saving

CsvRows = Iterator[tuple[object, ...]]


def write_tables(study: Study, folder: Path) -> list[Path]:
    tables = {
        "metrics": (_metrics, ["metric", "task", "mean", "low", "high", "reason"]),
        "evaluations": (_evaluations, ["seed", "stage", "trained", "task", "mean_return", "score", "row"]),
        "curves": (
            _curves,
            ["seed", "run", "stage", "trained", "task", "step", "train_seconds", "mean_return", "score"],
        ),
        "pairwise": (_pairwise, ["seed", "stage", "trained", "task", "relation", "score_change"]),
        "stages": (_stages, ["seed", "stage", "trained", "steps", "episodes", "train_seconds", *SIZES]),
        "final_scores": (_final_scores, ["seed", *study.lead.tasks]),
    }
    paths = [folder / f"{name}.csv" for name in tables]
    for path, (rows, header) in zip(paths, tables.values(), strict=True):
        with saving(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            write_csv(file, ["agent", *header], ((agent.name, *row) for agent in study.agents for row in rows(agent)))
    return paths


def _metrics(agent: Findings) -> CsvRows:
    for name, measure in agent.measures.items():
        yield name, None, *measure.overall
        yield from ((name, task, *value) for task, value in measure.by_task.items())


def _evaluations(agent: Findings) -> CsvRows:
    results = agent.results
    places = [(0, None), *((stage.number, stage.task) for stage in results.first.stages), (None, None)]
    returns, scores = nullable(results.returns[:, results.rows]), nullable(results.scores[:, results.rows])
    labels = row_labels(results)
    for run, row, column in np.ndindex(len(results.seeds), len(labels), len(results.tasks)):
        figures = returns[run][row][column], scores[run][row][column]
        yield results.seeds[run], *places[row], results.tasks[column], *figures, labels[row]


def _curves(agent: Findings) -> CsvRows:
    results = agent.results
    for seed, history in zip(results.seeds, results.histories, strict=True):
        for column, task in enumerate(results.tasks):
            for stage in history.stages:
                scaled = not history.matrix.unscaled[history.stage_rows[stage.number], column]
                for point in _points(results, task, history.curve(stage, task), scaled):
                    yield seed, "life", stage.number, stage.task, task, *point
            first = results.first_stages.get(task)
            scaled = not (first and history.matrix.unscaled[history.stage_rows[first.number], column])
            for point in _points(results, task, history.reference(task), scaled):
                yield seed, "from scratch", None, task, task, *point


def _points(results: Results, task: str, curve: Curve, scaled: bool) -> CsvRows:
    scores = nullable(results.score(task, curve.returns)) if scaled else [None] * len(curve.steps)
    return zip(curve.steps.astype(int).tolist(), curve.seconds.tolist(), curve.returns.tolist(), scores, strict=True)


def _pairwise(agent: Findings) -> CsvRows:
    results = agent.results
    for relation, changes in zip(("earlier", "later"), results.pairwise(results.linked), strict=True):
        for run, index, column in np.argwhere(np.isfinite(changes)):
            stage, task = results.first.stages[index], results.tasks[column]
            yield results.seeds[run], stage.number, stage.task, task, relation, float(changes[run, index, column])


def _stages(agent: Findings) -> CsvRows:
    for history in agent.results.histories:
        for stage in history.stages:
            spent = stage.steps, stage.episodes, stage.train_seconds
            yield history.life.seed, stage.number, stage.task, *spent, *map(stage.size.get, SIZES)


def _final_scores(agent: Findings) -> CsvRows:
    """Runs × tasks, the shape that rliable takes."""
    results = agent.results
    return ((seed, *scores) for seed, scores in zip(results.seeds, nullable(results.scores[:, -1]), strict=True))
