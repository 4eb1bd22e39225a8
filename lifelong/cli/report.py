"""The command `report`."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lifelong.cli.common import DEFAULT_STORE, JsonOption, StoreOption, notice, out, print_json
from lifelong.cli.tables import draw
lazy from lifelong.evaluation.study import Study
lazy from lifelong.report.documents import report_document
lazy from lifelong.report.life import report_life
lazy from lifelong.report.terminal import life_report

FigureFormatOption = Annotated[str, Option(metavar="svg|pdf|png", help="The format of the figure files.")]


def report(
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write one page that opens offline.")] = None,
    figures: Annotated[Path | None, Option(metavar="DIR", help="Also write the figures, for a paper.")] = None,
    figure_format: FigureFormatOption = "svg",
    csv: Annotated[Path | None, Option(metavar="DIR", help="Also write the raw results as CSV.")] = None,
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Show what the agent learned, forgot and carried over."""
    study = report_life(store, html, figures, figure_format, csv)
    if json:
        print_json(report_document(study))
    else:
        show(life_report, study)
    for path in filter(None, (html, figures, csv)):
        notice(f"Wrote {path}", "green")


def print_report(store: Path) -> None:
    """The forgetting table and the metrics, with which `train` ends."""
    out().print()
    report(store=store)


def show(layout: Callable[[Study, int], Any], study: Study) -> None:
    width = shutil.get_terminal_size().columns
    draw(layout(study, width), width)
