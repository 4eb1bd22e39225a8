"""An episode may last longer than anyone wants to lose, or to wait for."""

import signal
import time

import pytest
from habits import Gate, gate
from lives import learned, measured
from spy_agent import Spy
from toy_envs import course

from lifelong import Life, LifelongError
from lifelong.store import Store

ENDLESS = {"length": 0, "max_episode_steps": 10**9}


def stop_when(wanted, number=signal.SIGTERM):
    """A listener that signals this process at the first such tick."""
    sent = []

    def listen(record):
        if not isinstance(record, str) and wanted(record) and not sent:
            sent.append(time.perf_counter())
            signal.raise_signal(number)

    return listen


def saved_step(life):
    return life.checkpoints()[-1]["life_step"]


@pytest.mark.parametrize(("agent", "labels"), [("concept", True), ("concept", False), ("dqn", True)])
def test_a_failure_within_an_episode_resumes_exactly(life, monkeypatch, agent, labels):
    tasks = course(gate("short", 50), gate(steps=400, draws="numpy", **ENDLESS))
    unbroken = Life("unbroken.db")
    unbroken.train(tasks, agent=agent, labels=labels)
    with monkeypatch.context() as patch, pytest.raises(LifelongError, match="step 333 of stage 2: the reward is NaN"):
        patch.setattr(Gate, "fails_at", 333)
        life.train(tasks, agent=agent, labels=labels, checkpoint_seconds=0)
    saved = saved_step(life) - 50
    assert 320 <= saved < 333
    life.train(tasks)
    assert (learned(life), measured(life)) == (learned(unbroken), measured(unbroken))
    with Store(life.path) as store:
        assert store.extra_steps()["gate", "replay"] == saved


@pytest.mark.parametrize(
    "when",
    [
        lambda tick: tick.done > 0 and not tick.activity,
        lambda tick: 0 < tick.done < tick.budget and tick.activity,
        lambda tick: tick.done == tick.budget and tick.activity,
    ],
    ids=["in training", "in a curve's evaluation", "in the last evaluation"],
)
def test_a_signal_saves_and_stops_at_once(life, when):
    task = gate(steps=300, length=0, max_episode_steps=400, eval_episodes=1, eval_every_steps=150)
    tasks, unbroken = course(task | {"kwargs": {"length": 0, "sleep": 0.0004}}), Life("unbroken.db")
    unbroken.train(course(task))
    with pytest.raises(KeyboardInterrupt):
        Life(life.path, stop_when(when)).train(tasks)
    assert life.checkpoints()[-1]["kind"] == "partial" and saved_step(life) > 0
    life.train(tasks)
    assert (learned(life), measured(life)) == (learned(unbroken), measured(unbroken))


def test_an_episode_that_does_not_repeat_is_given_up_and_nothing_learned_is_lost(life, monkeypatch, caplog):
    tasks = course(gate(steps=400, draws="system", **ENDLESS))
    with monkeypatch.context() as patch, pytest.raises(LifelongError):
        patch.setattr(Gate, "fails_at", 333)
        life.train(tasks, checkpoint_seconds=0)
    (stage,) = life.train(tasks)["stages"]
    assert "a new episode begins" in caplog.text
    assert (stage["steps"], stage["experience"], stage["episodes"]) == (400, 400, 2)


def test_an_agent_that_cannot_be_saved_within_an_episode_still_stops(life, monkeypatch):
    monkeypatch.setattr("lifelong.training.saving._GRACE_SECONDS", 0.01)
    with pytest.raises(KeyboardInterrupt):
        Life(life.path, stop_when(lambda tick: tick.done > 0)).train(course(gate(steps=10**8, **ENDLESS)), agent=Spy)
    assert saved_step(life) == 0


def test_work_before_the_first_stage_shows_progress_and_can_be_stopped(life):
    ticks = []
    listen = stop_when(lambda tick: ticks.append(tick) or True, signal.SIGHUP)
    with pytest.raises(KeyboardInterrupt):
        Life(life.path, listen).train(course(gate(sleep=0.01, **ENDLESS)), agent="random")
    assert (ticks[0].stage, ticks[0].activity) == (0, "random play on gate")
    assert 0 < ticks[0].extra_steps < 100 and not life.path.exists()
