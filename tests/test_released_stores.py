"""Stores that released versions wrote must open whole, score as they did, and train on. Never rewrite one."""

import shutil
from pathlib import Path

import pytest
from lives import returns

from lifelong import Life

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("name", ["schema-0001.db"])
def test_a_released_store_opens_evaluates_and_trains_on(workdir, name):
    """Each is a life through fixtures/released.toml."""
    life = Life(shutil.copy(FIXTURES / name, workdir))
    report, concepts = life.report(), life.concepts()
    recorded = dict(zip(report["tasks"], report["returns"][-1], strict=True))
    assert recorded["berry"] == recorded["swapped-berry"] == recorded["catch"] == 1
    assert {concept["kind"] for concept in concepts} == {"smooth", "exact", "abstract"}
    assert all(life.show(concept["id"])["born_in"] in recorded for concept in concepts[::20])
    assert returns(life) == pytest.approx(recorded, rel=0.05)
    assert life.path.read_bytes() == (FIXTURES / name).read_bytes()

    more = [{"name": "catch", "steps": 100}, {"name": "cartpole", "steps": 300}]
    life.train({"name": "more", "task": [*more, {"name": "grid", "env": "lifelong/Grid-v0", "steps": 800}]})
    now = returns(life)
    assert [now[task] for task in ("berry", "swapped-berry", "catch", "grid")] == pytest.approx([1, 1, 1, 9.6])
    assert now["cartpole"] > 50
    assert life.checkpoints()[-1]["life_step"] == 1_500 + 1_200
