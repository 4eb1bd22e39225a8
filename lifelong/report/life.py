"""The report of one life. Matplotlib and Jinja are imported only when a file needs them."""

from os import PathLike
from pathlib import Path

from lifelong.evaluation.study import Study, study_of
from lifelong.report.knowledge import read_knowledge
from lifelong.report.tables import write_tables
from lifelong.store import Store
lazy from lifelong.report.figures import write_figures
lazy from lifelong.report.page import write_page

Target = str | PathLike[str] | None


def report_life(path: Path, html: Target, figures: Target, figure_format: str, csv: Target) -> Study:
    """Read a store, and write whichever of the page, the figures and the CSV tables are asked for."""
    with Store(path.expanduser()) as store, store.consistent():
        study = study_of(store)
        knowledge = None if html is None else read_knowledge(store)
    if figures is not None:
        write_figures(study, Path(figures), figure_format)
    if html is not None:
        write_page(study, knowledge, Path(html))
    if csv is not None:
        write_tables(study, Path(csv))
    return study
