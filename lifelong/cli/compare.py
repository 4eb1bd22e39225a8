"""The command `compare`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Option
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from lifelong.cli.common import JsonOption, err, parse_settings, print_json, say
from lifelong.cli.report import FigureFormatOption, show
from lifelong.comparison import DEFAULT_AGENTS, DEFAULT_SEEDS, agent_list
lazy from lifelong.comparison.sweep import Sweep, failure_error, run
lazy from lifelong.core.text import plain
lazy from lifelong.report.documents import comparison_document
lazy from lifelong.report.terminal import comparison_report


def compare(
    curriculum: Annotated[str, Option(metavar="NAME|FILE", help="A bundled curriculum or a TOML file.")],
    out: Annotated[Path, Option(metavar="DIR", help="For the stores, the page, figures, CSV and JSON.")],
    agents: Annotated[str, Option(metavar="A,B", help="dqn@10 is dqn with ten times the steps.")] = DEFAULT_AGENTS,
    seeds: Annotated[int, Option(metavar="N", help="How many lives each agent gets.")] = DEFAULT_SEEDS,
    first_seed: Annotated[int, Option(metavar="N", help="The seeds count up from this.")] = 0,
    no_labels: Annotated[bool, Option("--no-labels", help="Tell no agent the task, or that it changes.")] = False,
    no_references: Annotated[
        bool, Option("--no-references", help="Leave out training from scratch, and so forward transfer.")
    ] = False,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="[AGENT.]KEY=VALUE", help="For that agent, or all that have the key.")
    ] = None,
    scale_steps: Annotated[float, Option(metavar="X", help="Multiply every stage's length.")] = 1,
    jobs: Annotated[int | None, Option(metavar="N", help="Processes that train. By default one a core.")] = None,
    scheduler: Annotated[str | None, Option(metavar="URL", help="Train on this Dask cluster instead.")] = None,
    figure_format: FigureFormatOption = "svg",
    json: JsonOption = False,
) -> None:
    """Compare agents over several seeds, with intervals.

    Run again, it skips the jobs that are finished.
    """
    sweep = Sweep(
        curriculum=curriculum,
        out=out,
        agents=agent_list(agents),
        seeds=seeds,
        first_seed=first_seed,
        labels=not no_labels,
        references=not no_references,
        settings=parse_settings(settings),
        scale_steps=scale_steps,
        jobs=jobs,
        scheduler=scheduler,
        figure_format=figure_format,
    )
    with _progress() as listen:
        study = run(sweep, listen)
    if json:
        print_json(comparison_document(study))
    else:
        show(comparison_report, study)
        say("")
        say(f"Open {out / 'report.html'}. Figures, CSV, JSON and the stores lie beside it.")
    if study.failures:
        message = f"{len(study.failures)} of the jobs failed, as told above. The same command tries them again."
        raise failure_error(message, study.failures)


@contextmanager
def _progress() -> Iterator[Callable[[Any], None]]:
    """A listener that draws a bar in a terminal, and elsewhere prints a line for each job."""
    console = err()
    bar = Progress("Jobs", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=console, transient=True)
    row = bar.add_task("", total=None)

    def listen(record: Any) -> None:
        if isinstance(record, str):
            console.print(plain(record, "yellow"), soft_wrap=True)
        elif console.is_terminal:
            bar.update(row, completed=record.ended, total=record.jobs)
        else:
            console.print(f"Jobs done: {record.ended} of {record.jobs}")

    with bar if console.is_terminal else nullcontext():
        yield listen
