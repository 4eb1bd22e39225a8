"""Where the whole matrix would cost more steps than training, its cells are reused or left out, and stay true."""

import numpy as np
import pytest
from habits import Gate, gate
from lives import learned, measured
from toy_envs import course

from lifelong import Life
from lifelong.evaluation.metrics import carried_forward
from lifelong.percepts import Percept, Transition
from lifelong.store import Store
from lifelong.training import recording

TASKS = [gate(str(n), 400, length=60, flipped=bool(n % 2), score_range=[30, 60]) for n in range(7)]


def cells(life):
    return {(stage, task): cell for stage, row in enumerate(measured(life)[0]) for task, cell in row.items()}


def stopping_after(stage):
    def listen(tick):
        if not isinstance(tick, str) and tick.finished and tick.stage == stage:
            raise KeyboardInterrupt

    return listen


@pytest.mark.parametrize("labels", [True, False])
def test_a_thinned_matrix_holds_the_whole_ones_cells_and_all_that_the_metrics_need(life, labels):
    before, whole = Gate.taken, Life("whole.db")
    life.train(course(*TASKS), labels=labels)
    assert Gate.taken - before <= 2 * 7 * 400
    whole.train(course(*TASKS), labels=labels, eval_episodes=1)
    assert cells(life).items() < cells(whole).items()
    ours, theirs = life.report(), whole.report()
    for metric in ("average_performance", "backward_transfer", "zero_shot_transfer"):
        assert ours["per_task"][metric] == theirs["per_task"][metric]
    assert ours["metrics"]["forgetting"] is not None and "The matrix lacks" in str(ours) and "lacks" not in str(theirs)
    if labels:
        assert all((stage, str(task)) in cells(life) for stage in range(8) for task in range(stage))


@pytest.mark.parametrize("labels", [True, False])
def test_interruptions_change_neither_the_cells_nor_which_there_are(life, labels):
    unbroken = Life("unbroken.db")
    unbroken.train(course(*TASKS), labels=labels)
    for stage in (1, 3, 6):
        with pytest.raises(KeyboardInterrupt):
            Life(life.path, stopping_after(stage)).train(course(*TASKS), labels=labels)
    life.train(course(*TASKS))
    assert (learned(life), measured(life)) == (learned(unbroken), measured(unbroken))
    with Store(life.path) as ours, Store(unbroken.path) as theirs:
        assert ours.checkpoint().trainer == theirs.checkpoint().trainer


def test_gaps_stay_and_an_edit_is_seen_across_them(life, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        Life(life.path, stopping_after(3)).train(course(*TASKS), agent="random")
    before = cells(life)
    monkeypatch.setattr(Gate, "pay", 0.5)
    life.train(course(*TASKS))
    finished = cells(life)
    assert {key: cell for key, cell in finished.items() if key[0] <= 3} == before
    assert sorted(task for (_, task), cell in finished.items() if cell.changed) == list("0123456")
    assert life.report()["metrics"]["forgetting"] == 0


def test_a_task_that_joins_a_long_life_does_not_play_at_every_checkpoint(life):
    life.train(course(gate("old", 10), *[{"name": "old", "steps": 10}] * 19), agent="random")
    before = Gate.taken
    life.train(course(gate("new", 2_000, length=200, draws="system")))
    assert [stage for stage, task in cells(life) if task == "new"] == [0, 20, 21]
    assert Gate.taken - before <= 2 * 2_000


def test_a_task_that_no_seed_determines_is_played_every_time(life):
    life.train(course(gate("a", 500), gate("b", 500, draws="system"), gate("c", 500)), agent="random")
    assert [len({row[task] for row in measured(life)[0]}) > 1 for task in "ab"] == [False, True]


@pytest.mark.parametrize("tasks", [2, 7])
def test_a_drift_shows_in_the_last_row_though_the_policy_is_the_same(life, monkeypatch, tasks):
    def listen(tick):
        if not isinstance(tick, str) and tick.finished and tick.stage == 1:
            monkeypatch.setattr(Gate, "pay", 0.5)

    Life(life.path, listen).train(course(*TASKS[:tasks]), agent="random")
    first, *_, last = measured(life)[0]
    assert [cell.mean_return for cell in last.values()] == [cell.mean_return / 2 for cell in first.values()]


def test_no_cell_of_a_lone_instance_is_reused(life):
    life.train(course(*({**task, "env": Gate(**task["kwargs"]), "kwargs": {}} for task in TASKS)), agent="random")
    assert life.report()["metrics"]["evaluation_steps"] == 60 * len(cells(life))


def test_a_stopped_run_gives_no_mean_over_the_cells_that_it_happens_to_have(life):
    tasks = [gate(str(n), 200, length=60, draws="system", score_range=[0, 20]) for n in range(7)]
    with pytest.raises(KeyboardInterrupt):
        Life(life.path, stopping_after(4)).train(course(*tasks), agent="random")
    stopped, names = life.report(), ("average_performance", "forgetting", "backward_transfer")
    assert [stopped["metrics"][name] for name in names] == [None] * 3
    assert "where the run stopped" in str(stopped) and "forgot none" not in str(stopped)
    life.train(course(*tasks))
    assert None not in [life.report()["metrics"][name] for name in names]
    life.rollback(4)
    assert [life.report()["metrics"][name] for name in names] == [None] * 3


class Doubling:
    def __init__(self, upto=np.inf):
        self.upto = upto

    def act(self, percept):
        return np.minimum(2 * percept.obs, self.upto)

    def observe(self, transition):
        pass


def test_a_recording_tells_continuous_actions_apart_and_is_bounded(monkeypatch):
    monkeypatch.setattr(recording, "_MOST_BYTES", 3 * 16)
    played, percepts = (
        recording.Recording(Doubling()),
        [Percept(np.array([0.0, x]), np.ones(2, bool)) for x in range(4)],
    )

    def play(percept):
        played.observe(Transition(percept, played.act(percept).clip(0, 1), 0.0, percept, False, False))

    for percept in percepts[:3]:
        play(percept)
    assert recording.repeats(Doubling(upto=4), played.steps) and not recording.repeats(Doubling(upto=3), played.steps)
    play(percepts[3])
    assert played.steps == []


def test_a_gap_takes_the_score_before_it():
    scores = np.array([[np.nan, 1], [2, np.nan], [np.nan, np.nan], [3, 4]])
    np.testing.assert_array_equal(carried_forward(scores), [[np.nan, 1], [2, 1], [2, 1], [3, 4]])
