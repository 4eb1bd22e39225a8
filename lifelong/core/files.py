"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from stat import S_IMODE

from lifelong.core.errors import LifelongError

_POSIX = os.name == "posix"
"""Windows has no owners to give, and cannot open a folder."""


def require_writable(file: Path) -> None:
    """Renaming a draft over a file asks only the folder's permission, and would pass over the file's."""
    if file.exists() and not os.access(file, os.W_OK, effective_ids=_POSIX):
        raise LifelongError(f"{file} is write-protected, and was left as it is. Allow writing, or choose another file.")


@contextmanager
def appearing_whole(target: Path) -> Iterator[Path]:
    """Yields the name of a draft, which becomes `target` in one step once it is on disk.

    It takes the permissions of a file that it replaces, and the owner where this user may give it one.
    """
    require_writable(target)
    draft = target.with_name(f".draft-{token_hex(4)}.{target.name}")
    try:
        yield draft
        _sync(draft, os.O_RDWR)
        if target.exists():
            old = target.stat()
            if _POSIX:
                with suppress(PermissionError):
                    os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
            draft.chmod(S_IMODE(old.st_mode))
        draft.replace(target)
        if _POSIX:
            _sync(target.parent, os.O_RDONLY)
    finally:
        draft.unlink(missing_ok=True)


def drafts(folder: Path, pattern: str) -> list[Path]:
    """Of the files whose names match a glob pattern: those that killed processes left, and any being written."""
    return list(folder.glob(f".draft-????????.{pattern}"))


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, it does not take a folder that may not be read, or a name that is too long, for absence."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError, ValueError:
        return False
    return True
