"""`forget` counts and attributes truly, and `--erase` leaves no byte of a task."""

import os
import pty
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from lives import learned, returns

from lifelong import Life
from lifelong.agents.concept.contexts import reviews
from lifelong.agents.concept.model.dynamics import DynamicsModel
from lifelong.core.errors import LifelongError
from lifelong.store import Rule, RuleSet, Store, Writer, blobs, versions
from lifelong.store.erasure import Eraser

FIXTURES = Path(__file__).parent / "fixtures"


class Readings(gymnasium.Env):
    """One of eight readings, which single precision holds exactly. Its place among them says which action pays."""

    observation_space, action_space = gymnasium.spaces.Box(-9e3, 9e3, (1,), np.float64), gymnasium.spaces.Discrete(2)

    def __init__(self, first, length=1):
        self.values, self.length = readings(first), length

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._draw(), {}

    def step(self, action):
        self.steps, reward = self.steps + 1, float(action == (self.place >= 4))
        return self._draw(), reward, self.steps == self.length, False, {}

    def _draw(self):
        self.place = self.np_random.integers(8)
        return self.values[[self.place]]


gymnasium.register("Readings-v0", Readings)


@pytest.fixture(autouse=True)
def deleted_bytes_stay(monkeypatch):
    """As they do in SQLite's own build. Some distributions overwrite them, which would hide a leak."""

    def careless(*arguments, connect=sqlite3.connect, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA secure_delete = OFF")
        return connection

    monkeypatch.setattr(sqlite3, "connect", careless)


def readings(first):
    return (first + 3.1415927 * np.arange(8)).astype(np.float32).astype(float)


def stage(name, steps=200, **kwargs):
    first = {"before": -1234.567, "secret": 7654.321, "after": 345.678}[name]
    task = {"env": "Readings-v0", "kwargs": {"first": round(first) + 0.1, **kwargs}, "score_range": [0.5, 1]}
    return {"name": name, "steps": steps, "eval_episodes": 16, **task}


def traces(life, name):
    """How many of a task's readings are in the store's folder: as numbers of SQLite or NumPy, or as text."""
    content = b"".join(file.read_bytes() for file in life.path.parent.iterdir())
    values = readings(stage(name)["kwargs"]["first"])[1:]
    forms = [[np.array(v, dtype).tobytes() for dtype in ("<f8", ">f8", "<f4")] + [f"{v}"[:8].encode()] for v in values]
    return sum(any(form in content for form in each) for each in forms)


def train(life, *stages, **options):
    return life.train({"name": "-".join(each["name"] for each in stages), "task": list(stages)}, **options)


def scores(life):
    """At each checkpoint, the return on each task but the secret one that had been trained by then."""
    points, found = life.checkpoints(), {}
    trained = {None: set()}
    for point in points:
        trained[point["id"]] = trained[point["parent"]] | {point["task"]} - {None, "secret"}
        for name in trained[point["id"]]:
            found[point["id"], name] = returns(life, task=name, checkpoint=point["id"])[name]
    return found


@pytest.mark.parametrize(("agent", "labels"), [("concept", True), ("concept", False), ("dynamic", True)])
@pytest.mark.parametrize("forgotten", [False, True])
def test_erasing_leaves_no_reading_on_any_branch_and_spares_the_rest(life, agent, labels, forgotten):
    train(life, stage("before"), stage("secret"), stage("after"), agent=agent, labels=labels)
    life.rollback(0)
    train(life, stage("secret", 150), stage("after", 250), stage("before"))
    if forgotten:
        life.forget("secret")
    expected, matrix = scores(life), life.sql("SELECT * FROM evaluations")
    assert traces(life, "secret") == 7

    result = life.forget("secret", erase=True)
    assert (traces(life, "secret"), traces(life, "before")) == (0, 7)
    assert (not result["kept"], not result["kept_elsewhere"]) == (agent == "concept" and labels,) * 2
    assert list(life.path.parent.iterdir()) == [life.path]
    assert scores(life).items() >= expected.items()
    assert life.sql("SELECT * FROM evaluations") == matrix
    for point in life.checkpoints():
        life.rollback(point["id"])
        concepts = life.concepts()
        assert len(concepts) == point["size"]["concepts"] and "secret" not in {each["born_in"] for each in concepts}
        assert not life.sql(
            "SELECT 1 FROM experience WHERE task = 'secret' UNION SELECT 1 FROM rules WHERE task = 'secret'"
        )["rows"]
    with Store(life.path) as store:
        assert (store.checkpoint().kind, store.checkpoint().trainer) == ("forget", {"erased": True})
    train(life, stage("secret", 300))
    assert min(returns(life).values()) >= min(expected.values())


@pytest.fixture
def trained(life):
    train(life, stage("before"), stage("secret"))
    return life


def test_forgetting_counts_every_concept_that_went(trained):
    before = {concept["id"] for concept in trained.concepts()}
    result = trained.forget("secret")
    after = {concept["id"] for concept in trained.concepts()}
    assert (set(result["removed"]), result["concepts"]) == (before - after, [len(before), len(after)])


@pytest.mark.parametrize("erase", [False, True])
def test_a_late_heir_keeps_what_it_took_over_under_its_own_name(life, erase):
    swap = {"name": "swap", "env": "lifelong/Berry-v0", "kwargs": {"swapped": True}, "steps": 100}
    train(life, swap, {"name": "berry", "env": "lifelong/Berry-v0", "steps": 15})
    result = life.forget("swap", erase=erase)
    assert life.sql("SELECT DISTINCT born_in, born_stage FROM concepts")["rows"] == [["berry", 2]]
    assert result["heirs"] == {"berry": [concept["id"] for concept in life.concepts()]}
    assert result["removed"] and result["returns"]["berry"][1] >= result["returns"]["berry"][0]


def test_concepts_that_another_task_needs_stay_and_are_named(life, cli):
    train(life, stage("secret"), stage("secret") | {"name": "twin"})
    shared, surprises = len(life.concepts()), "SELECT 1 FROM provenance WHERE task = 'secret' AND surprise IS NOT NULL"
    assert life.sql(surprises)["rows"]
    output = cli("forget", "--task", "secret", "--erase").out
    assert f"Other tasks still need {shared} concepts that may" in output and f"twin keeps {shared}" in output
    assert not life.sql(surprises)["rows"]
    assert (returns(life)["twin"], [point["size"]["concepts"] for point in life.checkpoints()]) == (
        1,
        [0, 0, shared, shared],
    )


@pytest.mark.parametrize("steps", [2, 200])
@pytest.mark.parametrize("agent", ["concept", "dynamic"])
def test_whatever_stays_centred_on_an_erased_reading_is_named_whoever_bore_it(life, agent, steps):
    train(
        life, stage("secret", steps), stage("secret", first=7654.1 + 13) | {"name": "near"}, agent=agent, labels=False
    )
    result = life.forget("secret", erase=True)
    own = f"SELECT DISTINCT concept FROM conditions WHERE value < {7654.1 + 12}"
    assert {key for (key,) in life.sql(own)["rows"]} <= set(result["kept"])
    assert "near" in {each["born_in"] for each in life.concepts() if each["id"] in result["kept"]}


def test_rules_of_other_tasks_no_longer_name_an_erased_concept(trained):
    born = {each["born_in"]: each["id"] for each in trained.concepts()}
    with Writer(trained.path) as writer:
        writer.put_rules(2, RuleSet("before", tuple(Rule(name, "0", key) for name, key in born.items()), 1, 1, 1))
    trained.forget("secret", erase=True)
    with Store(trained.path) as store:
        assert {rule.text: rule.concept for rule in store.rules(2)["before"].rules} == born | {"secret": None}


def test_checkpoints_before_the_task_are_not_even_read(trained, monkeypatch):
    seen, rewrite = [], Eraser._rewrite
    monkeypatch.setattr(Eraser, "_rewrite", lambda *given: seen.append(given[2].id) or rewrite(*given))
    trained.forget("secret", erase=True)
    assert seen == [2]


def test_erasing_reads_each_blob_and_concept_once_and_builds_no_model_for_a_checkpoint(life, monkeypatch):
    def work(rounds):
        grown = Life(life.path.with_name(f"{rounds}.db"))
        grown.train({"name": "turns", "task": [stage("secret", 40), stage("after", 40)] * rounds})
        stored = grown.sql("SELECT (SELECT count(*) FROM blobs), (SELECT count(*) FROM versions)")["rows"][0]
        fetched, concepts, models = [], [], []
        with monkeypatch.context() as patch:
            patch.setattr(blobs, "_fetch", lambda *given, f=blobs._fetch: fetched.extend(given[1]) or f(*given))
            patch.setattr(versions, "read", lambda *given, f=versions.read: concepts.extend(given[1]) or f(*given))
            patch.setattr(reviews, "DynamicsModel", lambda *given: models.append(1) or DynamicsModel(*given))
            grown.forget("secret", erase=True)
        return np.array([len(fetched), len(concepts), len(models)]), np.array([*stored, 0])

    (small, held), (large, more) = work(4), work(20)
    assert (large - small <= 1.2 * (more - held)).all()


def test_a_diff_says_that_its_returns_are_from_before_an_erasure(trained, cli):
    assert trained.diff(1, 2)["erased"] == []
    trained.forget("secret", erase=True)
    train(trained, stage("secret", 100))
    erased = [trained.diff(*pair)["erased"] for pair in [(0, 1), (1, 2), (2, 1), (2, 3), (3, 4)]]
    assert erased == [[], ["secret"], ["secret"], ["secret"], []]
    assert "secret was erased from these checkpoints" in cli("diff", "1", "2").out


def test_a_task_of_another_branch_is_erased_there(trained):
    trained.rollback(1)
    before = learned(trained)
    assert trained.forget("secret", erase=True)["rewritten"] == 1
    assert (traces(trained, "secret"), learned(trained)) == (0, before)


def test_after_a_rollback_the_task_is_still_known_to_be_erased(trained):
    notices = []
    trained.forget("secret", erase=True)
    trained.rollback(2)
    with pytest.raises(LifelongError, match="nothing that it still holds"):
        trained.forget("secret")
    assert trained.report()["removals"] == [{"task": "secret", "after_stage": 2, "erased": True}]
    assert not train(Life(trained.path, notices.append), stage("before"), stage("secret"))["already_finished"]
    assert not [notice for notice in notices if "has changed" in str(notice)]
    assert trained.report()["removals"] == [{"task": "secret", "after_stage": 2, "erased": True}]


@pytest.mark.parametrize("erased", ["before", "secret"])
def test_an_open_episode_goes_with_its_task_and_the_run_resumes(life, erased, monkeypatch):
    def stop(writer, *arguments):
        if (head := writer.checkpoint()).task == "secret" and "episode" in head.trainer:
            raise KeyboardInterrupt
        return save(writer, *arguments)

    save, stages = Writer.save, [stage("before", 40), stage("secret", 300, length=250)]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "save", stop)
        train(life, *stages, checkpoint_seconds=0)
    life.forget(erased, erase=True)
    with Store(life.path) as store:
        kept = erased == "before"
        assert ("trainer/actions" in store.load(2).arrays, bool(store.checkpoint(2).trainer)) == (kept, kept)
    life.rollback(2)
    assert [each["steps"] for each in train(life, *stages)["stages"]] == [40, 300]


def test_a_failure_at_the_last_moment_leaves_the_old_store(trained, monkeypatch):
    before = trained.path.read_bytes()
    monkeypatch.setattr(Writer, "save_forgetting", lambda *_: os.close(-1))
    with pytest.raises(LifelongError, match="lifelong.db"):
        trained.forget("secret", erase=True)
    assert {file: file.read_bytes() for file in trained.path.parent.iterdir()} == {trained.path: before}


def test_erasing_a_released_store_makes_no_backup_and_names_the_copies(life, cli):
    shutil.copy(FIXTURES / "schema-0001.db", life.path)
    expected, old = returns(life), life.path.with_name("lifelong.db.schema-0000.bak")
    old.touch()
    outcome = cli("forget", "--task", "catch", "--erase", "--json")
    assert (outcome.json["copies"], set(life.path.parent.iterdir())) == ([str(old)], {life.path, old})
    assert "cannot be undone" in outcome.err and str(old) in outcome.err
    assert returns(life) | {"catch": 1} == expected


def test_the_notice_comes_first_and_may_be_declined(trained):
    before, notices = trained.path.read_bytes(), []
    with pytest.raises(LifelongError, match="Nothing was erased"):
        Life(trained.path, notices.append).forget("secret", erase=True, confirm=lambda: not notices)
    assert trained.path.read_bytes() == before


@pytest.mark.parametrize(("options", "answer", "erased"), [([], b"n\n", False), (["--yes"], b"n\n", True)])
def test_a_terminal_is_asked(life, options, answer, erased):
    life.train(env="lifelong/Berry-v0", steps=50)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    command = [sys.executable, "-m", "lifelong", "forget", "--task", "lifelong/Berry-v0", "--erase", *options]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard), os.close(terminal)
    assert (done.returncode == 0, "Erase it?" not in done.stderr, not life.concepts()) == (erased,) * 3
