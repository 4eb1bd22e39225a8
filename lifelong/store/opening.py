"""Decides whether a file is a whole store that this version can use, without changing it."""

import logging
import sqlite3
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from lifelong.core.errors import LifelongError
from lifelong.core.files import exists
from lifelong.store import journal, migrate, results, snapshots, timeline, versions, wal
from lifelong.store.connections import APPLICATION_ID, beside, connect, engine, error_name, not_a_store
from lifelong.store.statements import Damage, execute


def require_file(path: Path) -> None:
    if not exists(path):
        raise LifelongError(f"There is no store at {path}. `lifelong train` makes one; --store names another file.")
    if not path.is_file() or not path.stat().st_size:
        raise not_a_store(path)


def readable(file: Path, cleanup: ExitStack) -> Path:
    """The file itself, or a temporary copy if it has to be recovered, which takes writing."""
    if journal.stands_alone(file):
        return file
    journal.recover_into(file, recovered := _scratch(cleanup))
    return recovered


def examine(path: Path, cleanup: ExitStack, checked_bytes: float) -> tuple[Path, str]:
    """A file from which the store can be read, and its revision.

    It is checked as a whole if it has at most `checked_bytes`, or shows any sign of a save that did not end.
    """
    require_file(path)
    file = path.resolve()
    try:
        source = readable(file, cleanup)
        with engine(lambda: connect(source)).begin() as connection:
            if _pragma(connection, "application_id") != APPLICATION_ID:
                raise not_a_store(path)
            # SQLite notices missing pages, but not a short last one.
            if (size := source.stat().st_size) % _pragma(connection, "page_size"):
                raise Damage("the file is cut short")
            revision = _revision(connection, path)
            suspect = source != file or size > size_bytes(connection) or _pragma(connection, "user_version") < 0
            if suspect or size <= checked_bytes:
                check_pages(connection)
            _check_current_checkpoint(connection, revision == migrate.revisions()[-1], suspect)
            if revision == migrate.revisions()[0] and source != file and wal.in_use(file) and not journal.has_log(file):
                _tell_of_missing_log(connection, path)
    except (sqlite3.DatabaseError, DBAPIError) as error:
        if error_name(getattr(error, "orig", error)) == "CORRUPT" and _was_being_saved(file):
            raise LifelongError(
                f"The store {path} is incomplete: it was copied or moved in the middle of a save, without the journal "
                f"that undoes that save. It was left as it is. Put that beside it as {beside(file, '-journal').name}, "
                "or copy the original again."
            ) from error
        raise
    return source, revision


def upgraded_copy(source: Path, cleanup: ExitStack) -> Path:
    with journal.copying(source, target := _scratch(cleanup)) as draft:
        migrate.upgrade(draft)
    return target


def check_pages(connection: Connection) -> None:
    """Check the structure of every page, every reference between rows, and the bytes of every agent's state."""
    verdict = execute(connection, "PRAGMA integrity_check(1)").scalar_one()
    if verdict != "ok":
        raise Damage(verdict.splitlines()[-1])
    if orphan := execute(connection, "PRAGMA foreign_key_check").first():
        raise Damage(f"rows of {orphan[0]} have lost their parent")
    for digest, data in execute(connection, "SELECT digest, CAST(data AS BLOB) FROM blobs"):
        if sha256(data).digest() != digest:
            raise Damage("a chunk of state or experience fails its checksum")


def size_bytes(connection: Connection) -> int:
    return _pragma(connection, "page_count") * _pragma(connection, "page_size")


def _check_current_checkpoint(connection: Connection, newest_schema: bool, in_full: bool) -> None:
    """A copy that overlaps a save may have the header from before it, and then shows no sign but this."""
    current = timeline.checkpoint(connection, None).id
    statement = f"{versions.LINEAGE} SELECT 1 FROM checkpoints WHERE on_branch != (id IN lineage)"
    shown = not execute(connection, statement, checkpoint=current).first() and versions.is_shown(connection, current)
    if not shown or (newest_schema and not snapshots.is_shown(connection, current)):
        raise Damage("its views do not show its current checkpoint")
    if newest_schema and not results.match_tally(connection):
        raise Damage("results of its current checkpoint are missing")
    if newest_schema and in_full:
        snapshots.read(connection, current)


def _tell_of_missing_log(connection: Connection, path: Path) -> None:
    """Nothing in the file tells a log that was left behind from one that another program has folded in."""
    log, last = beside(path.resolve(), "-wal"), execute(connection, "SELECT max(id) FROM checkpoints").scalar_one()
    cause = f"an earlier lifelong left its latest saves in a log, and no log of this store is at {log}"
    if not last:
        raise LifelongError(
            f"The store {path} is incomplete, and holds no training: {cause}. It was left as it is. Put the log there, "
            "or choose another file to begin anew."
        )
    logging.getLogger("lifelong").warning(
        f"The store {path} may be incomplete, and ends at checkpoint {last}: {cause}. If you have the log, put it "
        "there before anything changes the store. If another program has folded it in, nothing is missing."
    )


def _was_being_saved(file: Path) -> bool:
    with suppress(sqlite3.DatabaseError):
        return journal.mark_on_disk(file) < 0
    return False


def _pragma(connection: Connection, name: str) -> int:
    return int(execute(connection, f"PRAGMA {name}").scalar_one())


def _scratch(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(TemporaryDirectory(prefix="lifelong-"))) / "store.db"


def _revision(connection: Connection, name: Path) -> str:
    revision = execute(connection, "SELECT max(version_num) FROM alembic_version").scalar()
    if revision not in (known := migrate.revisions()):
        raise LifelongError(
            f"The store {name} was written by a newer lifelong: its schema is {revision!r}, and this version knows "
            f"up to {known[-1]!r}. It was left as it is; upgrade lifelong to open it."
        )
    return str(revision)
