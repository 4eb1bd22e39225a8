"""History stays as it was measured, and steps beside training are few and counted."""

import gymnasium as gym
import pytest
from habits import Gate, gate
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lives import measured, returns
from toy_envs import course

from lifelong import Life, LifelongError
from lifelong.store import Store
from lifelong.training.allowance import FLOOR

OTHER = course({"env": "lifelong/Berry-v0", "steps": 50, "score_range": [0, 1]})


def counted(life):
    with Store(life.path) as store:
        return sum(store.extra_steps().values()), sum(stage.steps for stage in store.stages())


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.integers(1, 4_000), length=st.integers(1, 60), tasks=st.integers(1, 2))
def test_by_default_all_else_takes_no_more_steps_than_training(tmp_path_factory, steps, length, tasks):
    life, before = Life(tmp_path_factory.mktemp("life") / "life.db"), Gate.taken
    life.train(course(*(gate(str(n), steps, length=length, flipped=bool(n)) for n in range(tasks))))
    extra, training = counted(life)
    assert extra + training == Gate.taken - before == life.report()["metrics"]["total_steps"]
    assert extra <= max(training, FLOOR)


def test_references_and_forgetting_are_counted_too(life):
    before = Gate.taken
    life.train(course(gate("a", 100), gate("b", 100, flipped=True)), references=True)
    life.forget("a")
    assert sum(counted(life)) == Gate.taken - before


def test_a_reference_added_later_is_measured_where_the_life_was(life):
    tasks = course(gate("a", 500), gate("b", 500))
    life.train(tasks, agent="random")
    life.train(tasks, references=True)
    with Store(life.path) as store:
        own = [point.step for point in store.curves()[2] if point.task == "b"]
        assert 2 < len(own) < 11 and [point.step for point in store.references()["b"]] == own


def test_the_search_for_rules_spares_a_users_environment(life):
    life.train(course(gate(steps=300)))
    for steps, most in ((None, FLOOR), (600, 600)):
        before = Gate.taken
        found = life.rules("gate", steps=steps)
        assert found["steps"] == Gate.taken - before <= most
        assert len(found["rules"]) == 2 and found["mean_return"] > 8


def test_rules_outlast_a_run_that_leaves_their_task_alone(life):
    life.train(course(gate(steps=3_000)))
    query = "SELECT * FROM rules WHERE task = 'gate'"
    rules = life.sql(query)["rows"]
    life.train(OTHER)
    assert life.sql(query)["rows"] == rules != []


def test_repeating_a_finished_command_changes_nothing_however_it_would_evaluate(life):
    life.train(env="FrozenLake-v1", steps=500)
    before, scored = life.path.read_bytes(), life.evaluate()
    assert life.train(env="FrozenLake-v1", steps=500, eval_episodes=3, eval_every_steps=7)["already_finished"]
    assert (life.path.read_bytes(), life.evaluate()) == (before, scored)


def test_other_episodes_leave_earlier_rows_alone_and_are_no_forgetting(life):
    life.train(course(gate(steps=30, score_range=[5, 10]), gate("unseen", 0)))
    before, scored = measured(life)[0], life.evaluate()
    life.train(course(gate(steps=0, score_range=[5, 10]), gate("unseen", 0), *OTHER["task"]), eval_episodes=2)
    *earlier, last = measured(life)[0]
    assert [{task: row[task] for task in ("gate", "unseen")} for row in earlier] == before
    assert (last["gate"].episodes, last["gate"].changed) == (2, "measurement")
    assert last["gate"].baseline == last["gate"].mean_return != before[-1]["gate"].mean_return
    assert life.report()["metrics"]["forgetting"] == pytest.approx(0)
    life.rollback(1)
    assert life.evaluate() == scored


@pytest.mark.parametrize("draws", ["own", "system"])
def test_an_edited_environment_is_no_forgetting(life, monkeypatch, caplog, draws):
    life.train(course(gate(steps=600, score_range=[5, 10], draws=draws, eval_episodes=100)))
    before = returns(life)["gate"]
    monkeypatch.setattr(Gate, "pay", 0.5)
    assert life.evaluate()["tasks"][0]["score"] is None
    life.train(OTHER)
    assert "Task 'gate' has changed" in caplog.text
    cell = measured(life)[0][-1]["gate"]
    assert (cell.changed, cell.baseline) == ("environment", pytest.approx(before / 2, abs=0.3))
    assert life.report()["metrics"]["forgetting"] == pytest.approx(0, abs=1e-9 if draws == "own" else 0.1)


def test_real_forgetting_gets_no_baseline(life):
    life.train(course(gate(steps=400, score_range=[5, 10])), agent="dynamic", labels=False)
    life.train(course(gate("flipped", 1_500, flipped=True)))
    then, now = (row["gate"] for row in measured(life)[0][1:])
    assert now.mean_return < then.mean_return - 1 and now.baseline is None


def test_an_edited_environment_has_a_score_only_on_a_scale_of_its_own(life, monkeypatch):
    monkeypatch.setattr(gym.spec("Gate-v0"), "reward_threshold", 10)
    task = gate(steps=400, eval_episodes=20)
    assert life.train(course(task))["stages"][0]["score"] > 0.7
    monkeypatch.setattr(Gate, "pay", 0.5)
    assert life.train(course(task), again=True)["stages"][0]["score"] is None
    assert life.evaluate()["tasks"][0]["score"] is life.report()["scores"][-1][0] is None
    life.train(course(task | {"score_range": [2.5, 5]}), again=True)
    scores = [score for (score,) in life.report()["scores"]]
    assert scores[1] is None and scores[-1] == life.evaluate()["tasks"][0]["score"] > 0.7


def test_no_command_or_view_scores_an_edited_task_on_another_scale(life, monkeypatch):
    def scored(view, where="true"):
        return [n > 0 for (n,) in life.sql(f"SELECT count(score) FROM {view} WHERE task = 'gate' AND {where}")["rows"]]

    task = gate(steps=400, eval_episodes=20, score_range=[5, 10])
    first = course(task, *OTHER["task"])
    life.train(first, references=True)
    monkeypatch.setattr(Gate, "pay", 0.5)
    assert life.forget("lifelong/Berry-v0")["scores"]["gate"] == [None, None]
    life.train(OTHER)
    then, now = life.diff(2, 4)["scores"]["gate"]
    assert then > 0.7 and now is None
    assert scored("evaluations", "true GROUP BY stage") == [True, True, True, False]
    assert scored("curves", "true GROUP BY stage") == [True, True, False]

    life.train(course(task | {"score_range": [2.5, 5]}))
    then, now = life.diff(2, 5)["scores"]["gate"]
    assert then is None and now > 0.7
    assert scored("evaluations", "true GROUP BY stage") == [False, False, False, False, True]
    assert scored("curves", "stage = 4 GROUP BY step > 0") == [False, True] and scored("reference_curves") == [False]
    assert life.report()["per_task"]["steps_to_threshold"]["gate"] is None
    life.rollback(2)
    assert life.report()["scores"][-1][0] is None


def test_forgetting_during_a_stage_leaves_no_hole_in_the_matrix(life, monkeypatch):
    life.train(OTHER)
    monkeypatch.setattr(Gate, "fails_at", 200)
    with pytest.raises(LifelongError):
        life.train(course(gate(length=500)), checkpoint_seconds=0, eval_every_steps=100)
    life.forget("gate")
    assert [row[0] for row in life.report()["returns"][1:]] == [1, 1, 1]


@pytest.mark.parametrize(
    "tasks",
    [[gate(str(n), 300) for n in range(12)], [{"env": "habits:Ledge-v0", "episodes": 300, "max_episode_steps": 50}]],
    ids=["many tasks", "a stage of episodes"],
)
def test_the_allowance_holds_in_other_shapes(life, tasks):
    life.train(course(*tasks), agent="random")
    extra, training = counted(life)
    assert extra <= max(training, FLOOR)


def test_episodes_asked_for_once_do_not_stick(life):
    life.train(course(gate()), agent="random", eval_episodes=200)
    life.train(course(gate()), again=True, eval_episodes=3)
    life.rollback(1)
    life.train(OTHER)
    life.train(course(gate()), again=True)
    assert [row["gate"].episodes for row in measured(life)[0]] == [200, 200, 200, 20]


def test_chance_alone_is_no_change_of_environment(workdir, caplog):
    for number in range(8):
        life = Life(f"{number}.db")
        life.train(course(gate(draws="system", length=20, eval_episodes=1 + number % 2)), agent="random")
        life.evaluate()
    assert "has changed" not in caplog.text


def test_an_erased_task_is_not_taken_for_an_edited_one(life, caplog):
    life.train(course(gate(steps=400, score_range=[5, 10]), *OTHER["task"]))
    life.forget("gate", erase=True)
    assert life.evaluate("gate", checkpoint=2)["tasks"][0]["score"] < 0.3
    assert "has changed" not in caplog.text


@pytest.mark.parametrize(("agent", "steps"), [("concept", 300), ("dynamic", 100)])
def test_the_search_for_rules_answers_for_long_episodes_and_poor_agents(life, agent, steps):
    life.train(env="habits:Ledge-v0", steps=steps, agent=agent)
    assert life.rules("habits:Ledge-v0")["rules"]
