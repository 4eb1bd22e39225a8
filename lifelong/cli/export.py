"""The command `export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lifelong.cli.common import DEFAULT_STORE, StoreOption, open_life, say


def export(
    file: Annotated[Path, Argument(metavar="FILE", help="Ends in .graphml, .dot or .json, or in .db for a copy.")],
    format: Annotated[str | None, Option(metavar="graphml|dot|json|sqlite", help="Whatever the suffix.")] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write the concept graph, or a single-file copy of the store."""
    open_life(store).export(file, format)
    say(f"Wrote {file}")
