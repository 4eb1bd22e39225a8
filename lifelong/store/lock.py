"""One writer a file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock, Timeout

from lifelong.core.errors import LifelongError
from lifelong.store.connections import beside


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Hold a lock on a side file. The system frees it when the process dies, however that happens."""
    side_file = beside(path.resolve(), ".lock")
    lock = FileLock(side_file, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise LifelongError(
            f"Another process is training or changing {path}. Wait for it to end, or choose another --store."
        ) from None
    try:
        yield
    finally:
        # Removed while still held: filelock rejects a lock on a file that has lost its name.
        with suppress(OSError):
            side_file.unlink()
        lock.release()
