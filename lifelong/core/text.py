"""Keeps users' text as text: in terminals, in graph files and in spreadsheets."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

from rich.text import Text

# C0 and C1 controls, line separators, marks that reverse the direction of writing, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FORMULA_STARTS = ("=", "+", "-", "@")


def printable(value: object) -> str:
    """`value` as one line of text, with its control characters spelled out as `\\x1b`, `\\n` and so on."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(value))


def plain(value: object, style: str = "") -> Text:
    """`value` for a Rich console, table or title, which then reads no markup or emoji code in it."""
    return Text(printable(value), style=style)


def listed(names: Sequence[str], most: int = 4) -> str:
    """Names for a sentence: "a", "a and b", or "a, b, c and 7 more"."""
    shown = list(names) if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown)


def assignments(values: Mapping[str, float], most: int | None = None, digits: int = 4) -> list[str]:
    """Each as `name = value`, in at most so many parts: the last may say how many more there are."""
    parts = [f"{name} = {value:z.{digits}g}" for name, value in values.items()]
    return parts if most is None or len(parts) <= most else [*parts[: most - 1], f"and {len(parts) - most + 1} more"]


def csv_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay numbers."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table whose text is safe in a spreadsheet. None becomes an empty cell."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(csv_cell, header))
    writer.writerows(map(csv_cell, row) for row in rows)
