"""Prints tables that fit the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

lazy from rich import box
lazy from rich.cells import cell_len
lazy from rich.console import Console
lazy from rich.padding import Padding
lazy from rich.table import Column, Table
lazy from rich.text import Text

from lifelong.cli.common import PIPE_WIDTH, number, out, results, say
lazy from lifelong.core.text import plain, printable

MAX_LISTED = 8
"""How many conditions or actions share a cell of a table. `show` and `--json` give them all."""
MAX_DRAWN_ROWS = 200
"""Rich lays out a few thousand cells a second, so longer tables are printed as aligned lines."""
_DIGITS = 4
_GAP = 2
_INDENT = 6
_NARROWEST_TEXT = 36
"""Text is wrapped to no less than this. A last column that would get less goes under its rows."""


def brief(parts: Sequence[str], most: int = MAX_LISTED) -> str:
    more = [f"and {len(parts) - most} more"] if len(parts) > most else []
    return ("; " if any(", " in part for part in parts) else ", ").join([*parts[:most], *more])


def print_in_blocks(header: Sequence[str], rows: Sequence[Sequence[Any]], title: str | None = None) -> None:
    """A table of many columns as several that fit the terminal, each of which repeats the first column."""
    widths = _widths(_cells(header, rows, _DIGITS))
    room, blocks = out().width - widths[0], [list[int]()]
    for column in range(1, len(header)):
        if blocks[-1] and sum(widths[each] + _GAP for each in [*blocks[-1], column]) > room:
            blocks.append([])
        blocks[-1].append(column)
    for block in blocks:
        if block is not blocks[0]:
            say("")
        head, *body = ([row[column] for column in (0, *block)] for row in [header, *rows])
        print_table(head, body, title if block is blocks[0] else None)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None, digits: int = _DIGITS
) -> None:
    """Numbers go to the right, and text stays text."""
    rows = list(rows)
    numeric = [not any(isinstance(row[index], str) for row in rows) for index in range(len(header))]
    cells = _cells(header, rows, digits)
    if title:
        say(title, "bold")
    if len(rows) > MAX_DRAWN_ROWS:
        _print_lines(cells, numeric)
        return
    widths = _widths(cells)
    least = [width if right else min(width, _NARROWEST_TEXT) for width, right in zip(widths, numeric, strict=True)]
    room = out().width - _GAP * (len(widths) - 1)
    if sum(least) <= room:
        draw(_table(cells, numeric))
    elif not numeric[-1] and 0 < sum(widths[:-1]) <= room + _GAP:
        _print_with_last_beneath(cells, numeric)
    else:
        _print_lines(cells, numeric)  # Rich would squeeze columns until they vanish.


def _cells(header: Sequence[str], rows: Sequence[Sequence[Any]], digits: int) -> list[list[str]]:
    return [
        [number(cell, digits) if isinstance(cell, float | None) else printable(cell) for cell in row]
        for row in [header, *rows]
    ]


def _widths(cells: list[list[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*cells, strict=True)]


def _table(cells: list[list[str]], numeric: list[bool]) -> Table:
    columns = [
        Column(plain(name), justify="right" if right else "left", overflow="fold", no_wrap=right)
        for name, right in zip(cells[0], numeric, strict=True)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, _GAP - 1))
    for row in cells[1:]:
        table.add_row(*map(plain, row))
    return table


def _print_with_last_beneath(cells: list[list[str]], numeric: list[bool]) -> None:
    console = out()
    head, rule, *lines = _lines(console, _table([row[:-1] for row in cells], numeric[:-1]), console.width)
    for line, row in zip([head, *lines], cells, strict=True):
        console.print(line, soft_wrap=True)
        if row[-1]:
            draw(Padding.indent(plain(row[-1], "bold" if line is head else ""), _INDENT))
        if line is head:
            console.print(rule, soft_wrap=True)


def _print_lines(rows: list[list[str]], numeric: list[bool]) -> None:
    widths = [min(max(map(len, column)), PIPE_WIDTH) for column in zip(*rows, strict=True)]
    form = "  ".join(f"{{:{'>' if right else '<'}{width}}}" for right, width in zip(numeric, widths, strict=True))
    results().writelines(form.format(*row).rstrip() + "\n" for row in rows)


def draw(renderable: Any, width: int | None = None) -> None:
    """Print a table or paragraphs without the spaces that pad their lines, which spoil a copy or a narrowed window."""
    console = out()
    for line in _lines(console, renderable, width or console.width):
        console.print(line, soft_wrap=True)


def _lines(console: Console, renderable: Any, width: int) -> Iterator[Text]:
    for segments in console.render_lines(renderable, console.options.update_width(width), pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        yield line
