"""Compares agents over seeds on one curriculum, and writes the results into a folder."""

import logging
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

lazy from lifelong.comparison.sweep import Sweep, run
lazy from lifelong.report.documents import comparison_document
lazy from lifelong.tasks.task import Curriculum

DEFAULT_AGENTS = "concept,dynamic,dqn,cascade-online"
DEFAULT_SEEDS = 5


def _log(record: object) -> None:
    if isinstance(record, str):
        logging.getLogger("lifelong").warning(record)


def agent_list(agents: str | Sequence[str]) -> list[str]:
    """The names in a list, or between commas."""
    return [name.strip() for name in (agents.split(",") if isinstance(agents, str) else agents) if name.strip()]


def compare(
    curriculum: str | PathLike[str] | dict[str, Any] | Curriculum,
    out: str | PathLike[str],
    *,
    agents: str | Sequence[str] = DEFAULT_AGENTS,
    seeds: int = DEFAULT_SEEDS,
    first_seed: int = 0,
    labels: bool = True,
    references: bool = True,
    settings: Mapping[str, Any] | None = None,
    scale_steps: float = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
    figure_format: str = "svg",
    listen: Callable[[Any], None] = _log,
) -> dict[str, Any]:
    """Train each agent with each seed, write the results into `out`, and return what `compare --json` prints.

    An agent named `dqn@10` gets ten times the steps; `scale_steps` multiplies everyone's. A key of `settings` goes to
    every agent that has it, or as `AGENT.KEY` to one. `jobs` processes train at once, by default one a core, unless
    `scheduler` is the address of a Dask cluster. Jobs already finished in `out` are skipped. Those that fail are
    listed under `failures`, and it raises only if all do.
    """
    sweep = Sweep(
        curriculum=curriculum,
        out=Path(out),
        agents=agent_list(agents),
        seeds=seeds,
        first_seed=first_seed,
        labels=labels,
        references=references,
        settings=settings or {},
        scale_steps=scale_steps,
        jobs=jobs,
        scheduler=scheduler,
        figure_format=figure_format,
    )
    return comparison_document(run(sweep, listen))
