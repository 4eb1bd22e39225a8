"""Settings that the first stage fixes are never silently ignored."""

import pytest

from lifelong import Life, LifelongError
from lifelong.store import Store


def berries(name, **settings):
    tables = {"dqn": settings, "cascade": settings}
    return {"name": name, "env": "lifelong/Berry-v0", "steps": 2, "eval_episodes": 1, "agent": tables}


def hidden_by_stage(life):
    with Store(life.path) as store:
        return [stage["settings"]["hidden"] for run in store.runs() for stage in run.details["stages"]]


@pytest.mark.parametrize(
    ("agent", "key", "value"),
    [("dqn", "hidden", [8]), ("dqn-ewc", "heads", False), ("cascade-online", "standardise", False)],
)
def test_a_fixed_setting_cannot_change_later(life, agent, key, value):
    with pytest.raises(LifelongError, match=f"task 'b'.*already trained with {key}"):
        life.train({"task": [berries("a"), berries("b", **{key: value})]}, agent=agent)
    assert not life.path.exists()
    life.train({"task": [berries("a")]}, agent=agent)
    before = life.path.read_bytes()
    with pytest.raises(LifelongError, match=f"already trained with {key}"):
        life.train({"task": [berries("b")]}, settings={key: value})
    assert life.path.read_bytes() == before


def test_later_stages_and_curricula_record_the_value_that_holds(workdir):
    heard = []
    life = Life(listen=heard.append)
    life.train({"task": [berries("a", hidden=[8]), berries("b")]}, agent="dqn")
    life.train({"agent": {"dqn": {"hidden": [9]}}, "task": [berries("c")]})
    assert hidden_by_stage(life) == [[8]] * 3
    assert "Agent dqn keeps hidden = [8] from its first stage, in place of [9]." in heard
    life.rollback(0)
    assert life.train({"task": [berries("d", hidden=[5])]})["stages"][0]["hidden_units"] == 5


def test_a_network_for_each_task_has_its_own(life):
    stages = life.train({"task": [berries("a", hidden=[8]), berries("b", hidden=[3])]}, agent="dqn-per-task")["stages"]
    assert [stage["hidden_units"] for stage in stages] == [8, 11]
    with pytest.raises(LifelongError, match=r"hidden = \[8\]"):
        life.train({"task": [berries("a", hidden=[3])]})
