"""Makes and upgrades the schema. Alembic is imported only when it has work to do."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path

from sqlalchemy import Connection
lazy from alembic import command
lazy from alembic.config import Config

from lifelong.core.resources import data_folder
from lifelong.store import journal
from lifelong.store.connections import APPLICATION_ID, connect_to_draft, engine
from lifelong.store.statements import Damage

FOLDER = data_folder("migrations")
_ALEMBIC = threading.Lock()
"""Alembic keeps its context in module globals, so threads take turns."""


def revisions() -> list[str]:
    """The known revisions, oldest first. A revision's file is named by its four digits."""
    return sorted(file.name[:4] for file in (FOLDER / "versions").glob("[0-9][0-9][0-9][0-9]_*.py"))


def upgrade(draft: Path) -> None:
    """Bring a copy of a store to the newest schema."""
    with engine(lambda: connect_to_draft(draft)).begin() as connection:
        _run_revisions(connection)


def back_up(path: Path, revision: str) -> Path:
    """Copy a store to a free name beside it."""
    target = journal.free_name(path, f".schema-{revision}", ".bak")
    journal.copy(path, target)
    return target


def new_store(fill: Callable[[Connection], None]) -> bytes:
    """The bytes of a file with the newest schema and the rows that `fill` adds."""
    return _in_memory(_empty_store(FOLDER), fill)


@cache
def _empty_store(folder: Path) -> bytes:
    with closing(sqlite3.connect(":memory:")) as memory:
        # With auto_vacuum, the pages of a replaced checkpoint go back to the disk.
        memory.executescript(f"PRAGMA auto_vacuum = FULL; PRAGMA application_id = {APPLICATION_ID}")
        return _in_memory(memory.serialize(), _run_revisions)


def _in_memory(content: bytes, change: Callable[[Connection], None]) -> bytes:
    memory = sqlite3.connect(":memory:", isolation_level=None)
    memory.deserialize(content)
    with engine(lambda: memory).connect() as connection:
        with connection.begin():
            change(connection)
        journal.mark_as_whole(memory)
        return memory.serialize()


def _run_revisions(connection: Connection) -> None:
    """Foreign keys are off here, or rebuilding a table would delete its children. They are checked at the end."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    with _ALEMBIC:
        command.upgrade(config, "head")
    if orphan := connection.exec_driver_sql("PRAGMA foreign_key_check").first():
        raise Damage(f"upgrading it would leave rows of {orphan[0]} without their parent")
