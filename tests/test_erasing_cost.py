"""An erasure clears each distinct context once, and leaves what clearing every checkpoint whole would."""

import shutil

import gymnasium
import numpy as np
import pytest

from lifelong import Life
from lifelong.agents.concept import state
from lifelong.agents.concept.agent import ConceptAgent
from lifelong.store import Store, erasure, versions


class Cells(gymnasium.Env):
    """One-step episodes in two cells of many. The cell and the key say which action pays."""

    def __init__(self, first, key=0, cells=40):
        self.first, self.key = first, key
        self.observation_space, self.action_space = gymnasium.spaces.Discrete(cells), gymnasium.spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = self.first + int(self.np_random.integers(2))
        return self.cell, {}

    def step(self, action):
        return self.cell, float(action == (self.cell + self.key) % 3), True, False, {}


gymnasium.register("TwoCells-v0", Cells)


def stage(number, steps=40, **kwargs):
    task = {"env": "TwoCells-v0", "kwargs": {"first": 2 * number, "key": number} | kwargs, "score_range": [0.3, 1]}
    return {"name": f"t{number}", "steps": steps, "eval_episodes": 1, **task}


def counted(monkeypatch, owner, name, size=lambda *_, **__: 1):
    counts, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: counts.append(size(*a, **k)) or original(*a, **k))
    return counts


@pytest.mark.parametrize("labels", [True, False])
def test_the_work_follows_the_tasks_and_not_their_square(workdir, labels):
    def work(tasks):
        life = Life(f"{tasks}.db")
        stages = [stage(k, cells=40 if labels else 40 + k) for k in range(tasks)]
        life.train({"name": "many", "task": stages}, labels=labels)
        ((births,),) = life.sql("SELECT count(*) FROM provenance WHERE birth")["rows"]
        with pytest.MonkeyPatch.context() as patch:
            restored, listed = counted(patch, state, "_load_context"), counted(patch, versions, "members")
            asked = counted(patch, erasure, "execute", lambda *_, ids=(), **__: len(ids))
            life.forget("t0", erase=True)
        assert sum(asked) <= 2 * births
        return len(restored), len(listed)

    (few, lists), (many, more_lists) = work(4), work(16)
    # The current agent is also restored whole, before the erasure and after it.
    assert many - few <= 5 * (16 - 4) and more_lists == lists


def contents(path):
    with Store(path) as store:
        snapshots = [(point.size, store.load(point.id)) for point in store.checkpoints()]
    return [(size, each.values, each.arrays, each.experience, each.graph) for size, each in snapshots]


@pytest.mark.parametrize("labels", [True, False])
def test_the_result_is_that_of_clearing_every_checkpoint_whole(life, monkeypatch, labels):
    """Among the tasks are heirs of heirs, a twin, one with other sensors, and one too short to get a context."""
    first, rival, apart = stage(0, 60, first=4), stage(1, 60, first=4, key=2), stage(5, cells=41)
    stages = [first, rival, first | {"steps": 150}, stage(2, 150, first=0), rival, stage(3, first=2, key=1), apart]
    life.train({"name": "mixed", "task": [*stages, stage(4, first=4, key=0), stage(6, 8), apart]}, labels=labels)
    life.forget("t1")
    life.rollback(4)
    life.train({"name": "branch", "task": [stage(7), rival]})
    whole = Life(shutil.copy(life.path, "whole.db"))

    result = life.forget("t0", erase=True)
    monkeypatch.setattr(ConceptAgent, "restore_to_erase", lambda agent, snapshot, _: agent.restore(snapshot))
    assert whole.forget("t0", erase=True) == result
    np.testing.assert_equal(contents(life.path), contents(whole.path))
    assert life.sql("SELECT * FROM events") == whole.sql("SELECT * FROM events")
