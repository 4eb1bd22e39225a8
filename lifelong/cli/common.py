"""The options and ways of printing that commands share. Rich is imported only when something is drawn."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer
lazy from rich.console import Console

from lifelong.core.errors import LifelongError
lazy from lifelong.core.text import plain
lazy from lifelong.life import Life

DEFAULT_STORE = Path("lifelong.db")
StoreOption = Annotated[Path, typer.Option("--store", metavar="FILE", help="The life's SQLite file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

PIPE_WIDTH = 200


_results: list[TextIO] = []


def results() -> TextIO:
    """Where results go."""
    return _results[-1] if _results else sys.stdout


@contextmanager
def results_alone() -> Iterator[None]:
    """Send whatever else is printed, as by an environment, to standard error."""
    _results.append(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _results.pop().flush()


def out() -> Console:
    """For results."""
    width = None if results().isatty() else PIPE_WIDTH
    return Console(file=results(), markup=False, highlight=False, emoji=False, width=width)


def err() -> Console:
    """For progress, notices and errors."""
    return Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(text: str, style: str = "") -> None:
    out().print(plain(text, style), soft_wrap=True)


def notice(text: object, style: str = "yellow") -> None:
    err().print(plain(text, style), soft_wrap=True)


def open_life(store: Path) -> Life:
    return Life(store, lambda record: notice(record) if isinstance(record, str) else None)


def print_json(document: Any) -> None:
    results().write(json.dumps(document, allow_nan=False) + "\n")


def number(value: float | None, digits: int = 4) -> str:
    """A measured value to so many digits, or a dash where there is none."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"


def parse_json(text: str, option: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise LifelongError(f"{option} {text!r:.80} is not JSON: {error}. Write it like '[0.1, 2]'.") from error


def parse_settings(pairs: Sequence[str] | None) -> dict[str, Any]:
    """The values of `--set KEY=VALUE`. A value is JSON, or else text."""
    settings = {}
    for pair in pairs or ():
        key, equals, text = pair.partition("=")
        if not equals:
            raise LifelongError(f"--set {pair!r} has no value. Write it as --set KEY=VALUE.")
        try:
            settings[key.strip()] = json.loads(text)
        except ValueError:
            settings[key.strip()] = text.strip()
    return settings


def count(text: str) -> int:
    """A whole number as people type it: 10000, 10_000 or 1e4."""
    with suppress(ValueError):
        if float(text).is_integer() and not text.endswith(".000"):
            return int(float(text))
    raise typer.BadParameter(f"{text!r} is not a whole number such as 10000 or 1e4.")
