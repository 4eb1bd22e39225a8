"""Training from scratch is as safe from interruptions as the life's own."""

import signal
import sqlite3
from contextlib import closing

import pytest
from habits import Gate, gate
from toy_envs import course

from lifelong import Life, LifelongError
from lifelong.store import Store

TASKS = course(gate("first", 30), gate("second", 400, length=150, flipped=True, eval_episodes=1))


def reference(life):
    with Store(life.path) as store:
        return [(point.step, point.mean_return, point.size) for point in store.references().get("second", ())]


def kept(life):
    return life.sql("SELECT (SELECT count(*) FROM reference_state), count(*) > 0 FROM reference_chunks")["rows"][0]


def fail_in_the_reference(life, monkeypatch, agent="concept"):
    life.train(TASKS, agent=agent, eval_every_steps=40)
    with monkeypatch.context() as patch, pytest.raises(LifelongError, match="step 133 of stage 2"):
        patch.setattr(Gate, "fails_at", 133)
        life.train(TASKS, references=True, checkpoint_seconds=0)


@pytest.mark.parametrize("agent", ["concept", "dynamic", "dqn"])
def test_a_failure_costs_a_reference_only_the_steps_since_its_save(life, monkeypatch, agent):
    unbroken, before = Life("unbroken.db"), Gate.taken
    fail_in_the_reference(life, monkeypatch, agent)
    assert (reference(life), kept(life)) == ([], [1, 1])
    life.train(TASKS, references=True)
    metrics = life.report()["metrics"]
    assert metrics["total_steps"] == Gate.taken - before
    unbroken.train(TASKS, agent=agent, eval_every_steps=40, references=True)
    assert len(reference(life)) == 11 and reference(life) == reference(unbroken)
    assert 120 <= metrics["replay_steps"] < 133
    again = metrics["reference_steps"] - unbroken.report()["metrics"]["reference_steps"]
    assert again - (133 - metrics["replay_steps"]) in (0, 150)  # The save may have fallen within a point's evaluation.
    assert kept(life) == [0, 0]


def test_a_signal_saves_a_reference(life, caplog):
    def listen(tick):
        if not isinstance(tick, str) and tick.reference and tick.done > 0 and not tick.activity:
            signal.raise_signal(signal.SIGTERM)

    tasks = course(gate("first", 30), gate("second", 1_500, length=150))
    with pytest.raises(KeyboardInterrupt):
        Life(life.path, listen).train(tasks, agent="random", references=True)
    life.train(tasks, references=True)
    assert "Resuming the reference of 'second'" in caplog.text


def test_erasing_a_task_takes_its_unfinished_reference_and_no_other(life, monkeypatch):
    fail_in_the_reference(life, monkeypatch)
    life.forget("first", erase=True)
    assert kept(life) == [1, 1]
    life.forget("second", erase=True)
    assert kept(life) == [0, 0]


def test_a_damaged_reference_is_not_trained_on(life, monkeypatch):
    fail_in_the_reference(life, monkeypatch)
    with closing(sqlite3.connect(life.path)) as connection, connection:
        connection.execute("UPDATE reference_chunks SET data = zeroblob(length(data))")
    with pytest.raises(LifelongError, match="the unfinished reference fails its checksum"):
        life.train(TASKS, references=True)


def test_a_task_that_was_edited_since_its_first_stage_gets_no_reference(life, monkeypatch, caplog):
    life.train(TASKS, agent="random")
    monkeypatch.setattr(Gate, "pay", 0.5)
    life.train(course(gate("third", 30)), references=True)
    with Store(life.path) as store:
        assert set(store.references()) == {"first", "third"}
    assert "'second' gets no reference" in caplog.text


def test_an_edit_that_no_row_has_seen_is_found_before_a_reference(life, monkeypatch, caplog):
    before = Gate.taken
    life.train(TASKS, agent="random")
    monkeypatch.setattr(Gate, "pay", 0.5)
    life.train(TASKS, references=True)
    assert reference(life) == [] and "'second' gets no reference" in caplog.text
    assert life.report()["metrics"]["total_steps"] == Gate.taken - before
