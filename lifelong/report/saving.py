"""Writes output files whole or not at all, and never over a store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lifelong.core.errors import LifelongError
from lifelong.core.files import appearing_whole, exists
from lifelong.store.connections import SIDE_FILES

_SQLITE_HEADER = b"SQLite format 3\0"


@contextmanager
def saving(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` once it is complete."""
    try:
        path = path.expanduser().resolve()
        _check(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with appearing_whole(path) as draft:
            yield draft
    except OSError as error:
        raise LifelongError(f"Cannot write {path}: {error.strerror or error}.") from error


def _check(path: Path) -> None:
    if exists(path) and not path.is_file():
        raise LifelongError(f"{path} is {'a folder' if path.is_dir() else 'no regular file'}. Name a file to write.")
    owners = [path, *(Path(str(path).removesuffix(end)) for end in SIDE_FILES if path.name.endswith(end))]
    if any(_is_database(owner) for owner in owners):
        raise LifelongError(f"{path} belongs to a store or another database, which is never overwritten. Name another.")


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
