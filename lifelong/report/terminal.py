"""Studies as Rich renderables that fit the terminal's width."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from lifelong.core.text import plain
from lifelong.evaluation.costs import EXTRA_STEPS
from lifelong.evaluation.intervals import IntervalEstimate
from lifelong.evaluation.results import Results
from lifelong.evaluation.study import Study
from lifelong.report import notes, words
from lifelong.report.cells import Cell, cells, legend, row_labels
from lifelong.report.formats import LEARNING, METRICS, NOTICEABLE, UNDEFINED, MetricFormat, amount, costs_to_show, score

_GAP = 2
_NAME_WIDTH = 24
_BLANK = Text()

Column = tuple[Text, Sequence[Text]]


def life_report(study: Study, width: int) -> RenderableType:
    """The forgetting table and the metrics of one life."""
    agent = study.agents[0]
    shown = [name for name in LEARNING if name != "forward_transfer_difference" or agent.mean(name) is not None]
    if len(agent.results.tasks) == 1:  # There is nothing to forget or to transfer to.
        shown = ["average_performance"]
    costs = [name for name in costs_to_show(study) if name not in EXTRA_STEPS]
    extra = [f"{amount(steps)} {purpose}" for name, purpose in EXTRA_STEPS.items() if (steps := agent.mean(name))]
    table = Table.grid(padding=(0, _GAP))
    for justify in ("left", "right", "left"):
        table.add_column(justify=justify)
    for name in shown + costs:
        label, meaning, write = METRICS[name]
        if name == "total_steps" and extra:
            meaning = f"with {', '.join(extra)}"
        table.add_row(label, plain(write(agent.mean(name)), "bold"), plain(meaning, "dim"))
    return Group(*_forgetting_table(agent.results, width), table, _BLANK, *_closing(study, shown))


def comparison_report(study: Study, width: int) -> RenderableType:
    """Each task's final score and all metrics, with a row for each agent."""
    agents = [_name(agent.name) for agent in study.agents]
    finals = [
        (_name(task), [_final(agent.results, column) for agent in study.agents])
        for column, task in enumerate(study.lead.tasks)
    ]

    def metric_tables(names: Iterable[str]) -> Iterator[RenderableType]:
        columns = [
            (
                Text("\n".join(METRICS[name].label.rsplit(" ", 1))),
                [_with_interval(METRICS[name], agent.measures[name].overall) for agent in study.agents],
            )
            for name in names
        ]
        return _tables((_BLANK, agents), columns, width)

    seeds = max(len(agent.results.seeds) for agent in study.agents)
    spread = f"Means over {seeds} seeds, with 95 % bootstrap intervals." if seeds > 1 else "One seed has no interval."
    return Group(
        plain("Final score (return) on each task", "bold"),
        *_tables((_BLANK, agents), finals, width),
        *metric_tables(LEARNING),
        *metric_tables(costs_to_show(study)),
        plain(spread, "dim"),
        _BLANK,
        *_closing(study, list(LEARNING)),
    )


def _final(results: Results, column: int) -> Text:
    value, mean_return = results.scores[:, -1, column].mean(), results.returns[:, -1, column].mean()
    return Text.assemble((score(value), "bold"), (f" ({amount(mean_return)})", "dim"))


def _closing(study: Study, metrics: list[str]) -> Iterator[RenderableType]:
    if caveats := notes.caveats(study, metrics):
        yield from (plain(line, "dim") for line in caveats)
        yield _BLANK
    yield plain(words.headline(study), "bold")
    yield plain(" ".join(notes.conditions(study)))


def _with_interval(metric: MetricFormat, value: IntervalEstimate) -> Text:
    cell = plain(metric.write(value.mean), "bold")
    return Text.assemble(cell, "\n", (interval, "dim")) if (interval := metric.interval(value)) else cell


def _forgetting_table(results: Results, width: int) -> Iterator[RenderableType]:
    if not results.tasks:
        return
    digits = len(str(len(results.first.stages)))
    labels = row_labels(results)
    for stage in results.first.stages:
        labels[stage.number] = " " * (digits - len(str(stage.number))) + labels[stage.number]
    columns = [(_name(task), list(_texts(column))) for task, column in cells(results).items()]
    yield plain("Score (return) on each task after each stage", "bold")
    yield plain(f"* trained in this stage   ↓ fell by {NOTICEABLE} or more", "dim")
    if marks := legend(results):
        yield plain("   ".join(marks), "dim")
    first = plain("After stage"), list(map(_name, labels))
    for group in _fitting(first, columns, width):
        yield from _aligned(first, group)
        yield _BLANK


def _texts(column: list[Cell]) -> Iterator[Text]:
    returns = [f"({amount(cell.mean_return)})".replace(f"({UNDEFINED})", "") for cell in column]
    marks = [("*" if cell.trained else "↓" if cell.fell else "") + cell.mark for cell in column]
    widest, most = max(map(len, returns)), max(1, *map(len, marks))
    for cell, mark, mean_return in zip(column, marks, returns, strict=True):
        style = "bold" if cell.trained else "yellow" if cell.fell else ""
        yield Text.assemble((score(cell.score) + mark.ljust(most), style), (mean_return.ljust(widest), "dim"))


def _name(name: str) -> Text:
    text = plain(name)
    text.truncate(_NAME_WIDTH, overflow="ellipsis")
    return text


def _fitting(first: Column, columns: Sequence[Column], width: int) -> list[list[Column]]:
    """The columns in as many groups as it takes to fit each into `width`, after `first`."""
    groups: list[list[Column]] = []
    room, first_width = 0, _width(first)
    for column in columns:
        needed = _width(column) + _GAP
        if needed > room:
            groups.append([])
            room = width - first_width
        groups[-1].append(column)
        room -= needed
    return groups


def _aligned(first: Column, group: Sequence[Column]) -> Iterator[Text]:
    """A table of one-line cells. Rich's own lays out only a few thousand a second, and a matrix can be large."""
    widths = [_width(first), *(_width(column) + _GAP for column in group)]

    def line(name: Text, *texts: Text, style: str = "") -> Text:
        parts: list[str | Text] = [name, " " * (widths[0] - name.cell_len)]
        for text, room in zip(texts, widths[1:], strict=True):
            parts += " " * (room - text.cell_len), text
        return Text.assemble(*parts, style=style, no_wrap=True)

    yield line(first[0], *(header for header, _ in group), style="bold")
    yield Text("─" * sum(widths), no_wrap=True)
    yield from map(line, first[1], *(texts for _, texts in group), strict=True)


def _tables(first: Column, columns: Sequence[Column], width: int) -> Iterator[RenderableType]:
    for group in _fitting(first, columns, width):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, _GAP - 1))
        table.add_column(first[0], no_wrap=True)
        for header, _ in group:
            table.add_column(header, justify="right", no_wrap=True)
        for row in zip(first[1], *(texts for _, texts in group), strict=True):
            table.add_row(*row)
        yield table
        yield _BLANK


def _width(column: Column) -> int:
    header, texts = column
    return max(cell_len(line) for text in (header, *texts) for line in text.plain.split("\n"))
