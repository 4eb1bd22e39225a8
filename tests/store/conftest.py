import pytest
from store_support import LIFE, task

from lifelong.snapshot import Snapshot
from lifelong.store import Writer


@pytest.fixture
def writer(tmp_path):
    """A new store with the tasks a, b and c, and a run through them that has just begun."""
    with Writer.create(tmp_path / "life.db", LIFE, Snapshot(), {"concepts": 0}) as opened:
        with opened.atomic():
            for name in "abc":
                opened.put_task(task(name))
            opened.begin_run("first", "abc", {"seed": 0})
        yield opened
