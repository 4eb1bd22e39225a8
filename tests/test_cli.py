import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from toy_envs import Faulty, course, toy

from lifelong import Life
from lifelong.store import Writer

ODD = "=[bold]é\"'\x1b[2J:smile:"
MY_MODULE = """
import gymnasium as gym

class Mine(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        print("chatter")
        return 0, {}

    def step(self, action):
        return 0, REWARD, True, False, {}

gym.register("My-v0", "my_module:Mine")
"""


@pytest.fixture(scope="module", params=["concept", "dynamic"])
def original(request, tmp_path_factory):
    """A life that has learned the cue, and then, under odd names, a task with sensors of its own."""
    life = Life(tmp_path_factory.mktemp("original") / "life.db")
    odd = toy("Cue", ODD, 200, kwargs={"swapped": True}, sensors=[ODD], actions=["no", ODD])
    life.train(course(toy("Cue", steps=400, score_range=[0, 1]), odd, eval_every_steps=400), agent=request.param)
    return life


@pytest.fixture
def trained(original, life):
    life.path.write_bytes(original.path.read_bytes())
    return life


def in_new_process(*arguments, cwd=None):
    """Standard output, and the modules that the command imported."""
    command = [sys.executable, "-X", "importtime", "-m", "lifelong", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_train_ends_with_the_forgetting_table_and_a_hint(cli):
    result = cli("train", "--curriculum", "thesis", "--agent", "random", "--store", "my life.db")
    assert "Stage 3/3 catch: 2,000 steps" in result.err
    assert "forgetting" in result.out.lower()
    assert "lifelong report --html report.html --store 'my life.db'" in result.out
    again = cli("train", "--curriculum", "thesis", "--store", "my life.db")
    assert (again.code, again.out) == (0, "")
    assert "--again" in again.err


def test_one_environment_is_a_task_named_by_its_id(cli):
    (stage,) = cli("train", "--env", "toy_envs:Cue-v0", "--steps", "1e2", "--agent", "Random", "--json").json["stages"]
    assert (stage["task"], stage["steps"], stage["concepts"]) == ("toy_envs:Cue-v0", 100, 0)
    assert stage["train_seconds"] > 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train", "Give either --curriculum"),
        ("train --env CartPole-v1", "--steps"),
        ("train --curriculum thesis --steps 5", "Give either --curriculum"),
        ("train --curriculum thesys", "Did you mean 'thesis'?"),
        pytest.param("train --curriculum " + "x" * 300, "too long", id="long name"),
        pytest.param("concepts --store " + "x" * 300, "too long", id="long store"),
        ("train --env CartPol-v1 --steps 5", "Did you mean 'CartPole-v1'?"),
        ("train --env Pendulum-v1 --steps 5 --agent dynamic", "--bins"),
        ("train --env CartPole-v1 --steps many", "'many'"),
        ("train --env CartPole-v1 --steps -5", "steps = -5"),
        ("train --curriculum thesis --agent concpt", "Did you mean 'concept'?"),
        ("train --curriculum thesis --agent nowhere:Agent", "No module named 'nowhere'"),
        ("train --curriculum thesis --agent json:JSONDecoder", "lacks Settings"),
        ("train --curriculum thesis --set discount", "KEY=VALUE"),
        ("train --curriculum thesis --set discont=0.9", "Did you mean 'discount'?"),
        ("train --curriculum thesis --set discount=7", "discount = 7"),
        ("train --curriculum thesis --eval-episodes 0", "eval_episodes = 0"),
        *((command, "lifelong.db") for command in ("evaluate", "concepts", "rollback 0", "forget --task a")),
    ],
)
def test_bad_input_is_one_message_and_leaves_no_file(cli, workdir, command, message):
    result = cli(*command.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert "Traceback" not in result.err
    assert not list(workdir.iterdir())


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate --task cu", "Did you mean 'cue'?"),
        ("evaluate --task cue --curriculum thesis", "not both"),
        ("evaluate --episodes 0", "at least 1"),
        ("evaluate --checkpoint 9", "no checkpoint 9"),
        ("concepts --task cu", "Did you mean 'cue'?"),
        ("show 999999", "999999"),
        (f"show {10**30}", ""),
        ("explain --task cue --obs [1,", "is not JSON"),
        ("explain --task cue --obs [1,2]", "has 2 values, but the task has 1 sensors"),
        ("explain --task cue --obs [NaN]", "is NaN"),
        ('explain --task cue --obs {"queue":1}', "lacks 'cue'"),
        ('explain --task cue --obs "a"', "Its sensors are cue"),
        ("explain --task cue --obs [1] --mask [0,0]", "allows no action"),
        ("sql SELEC", "SELEC"),
        ("diff 0 9", "no checkpoint 9"),
        ("rollback 9", "no checkpoint 9"),
        ("forget --task cu", "Did you mean 'cue'?"),
    ],
)
def test_a_bad_question_is_one_message_and_changes_nothing(cli, trained, original, command, message):
    result = cli(*command.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert trained.path.read_bytes() == original.path.read_bytes()


def test_a_file_that_is_no_store_is_never_overwritten(cli):
    Path("notes.db").write_text("my notes")
    result = cli("train", "--curriculum", "thesis", "--store", "notes.db")
    assert (result.code, Path("notes.db").read_text()) == (2, "my notes")
    assert "notes.db" in result.err


def test_a_second_trainer_is_refused(cli, trained, original):
    with Writer(trained.path):
        result = cli("train", "--curriculum", "thesis")
    assert result.code == 2
    assert "another" in result.err.lower()
    assert trained.path.read_bytes() == original.path.read_bytes()


@pytest.mark.parametrize("place", [0, 1])
def test_debug_shows_the_environments_traceback(cli, monkeypatch, place):
    monkeypatch.setattr(Faulty, "fault", "exception")
    command = ["train", "--env", "toy_envs:Faulty-v0", "--steps", "100", "--agent", "random"]
    assert "toy_envs.py" not in cli(*command).err
    command.insert(place, "--debug")
    result = cli(*command)
    assert result.code == 2
    assert "toy_envs.py" in result.err


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_a_module_beside_the_curriculum_is_found_again_from_elsewhere(cli, workdir, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for reward in (3, 4):
        folder = workdir / f"project {reward}"
        folder.mkdir()
        (folder / "my_module.py").write_text(MY_MODULE.replace("REWARD", str(reward)))
        (folder / "mine.toml").write_text('[[task]]\nenv = "my_module:My-v0"\nsteps = 5')
        command = ["train", "--curriculum", folder / "mine.toml", "--store", f"{reward}.db", "--agent", "random"]
        assert cli(*command, "--json").json["stages"][0]["mean_return"] == reward
    out, _ = in_new_process("evaluate", "--json", "--store", workdir / "3.db", cwd=workdir.parent)
    assert json.loads(out)["tasks"][0]["mean_return"] == 3


def test_each_command_prints_what_its_python_twin_returns(cli, trained):
    first = trained.concepts()[0]["id"]
    twins = {
        ("evaluate", "--task", "cue", "--checkpoint", 0): trained.evaluate("cue", checkpoint=0),
        ("concepts", "--born-in", "cue", "--limit", 1): trained.concepts(born_in="cue", limit=1),
        ("show", first): trained.show(first),
        ("explain", "--task", "cue", "--obs", '{"cue": 1}'): trained.explain("cue", [1]),
        ("sql", "SELECT 1 AS one, 1e999 AS far"): {"columns": ["one", "far"], "rows": [[1, "inf"]]},
        ("checkpoints",): trained.checkpoints(),
        ("diff", 0, 2): trained.diff(0, 2),
    }
    for command, expected in twins.items():
        assert expected
        assert cli(*command, "--json").json == expected


def test_explain_names_the_action_and_the_task_that_taught_it(trained):
    why = trained.explain("cue", [1])
    assert why["action"] == "one"
    assert why["concepts"][0]["born_in"] == "cue"
    assert trained.explain("cue", [1], mask=[1, 0])["action"] == "zero"


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(cue=st.floats(0, 1))
def test_contributions_add_up_to_the_values_that_the_policy_acts_on(original, cue):
    why = original.explain("cue", [cue])
    if why["concepts"]:
        assert sum(share["weight"] for share in why["concepts"]) == pytest.approx(1)
    for action, value in why["q"].items():
        assert sum(share["contribution"][action] for share in why["concepts"]) == pytest.approx(value, abs=1e-5)
    assert why["action"] == ("zero", "one")[original.policy("cue").predict([cue])]


def test_names_stay_text(cli, trained):
    shown = ODD.replace("\x1b", "\\x1b")
    concept = trained.concepts(born_in=ODD)[0]["id"]
    for command in (
        ["evaluate"],
        ["concepts"],
        ["show", concept],
        ["explain", "--task", ODD, "--obs", "[1]"],
        ["sql", "SELECT born_in FROM concepts"],
        ["checkpoints"],
        ["diff", 1, 2],
        ["forget", "--task", ODD],
    ):
        assert shown in cli(*command).out, command
    cli("rollback", 2)
    rows = csv.reader(cli("sql", "SELECT DISTINCT born_in FROM concepts ORDER BY 1", "--csv").out.splitlines())
    assert list(rows) == [["born_in"], ["'" + shown], ["cue"]]


def test_a_long_table_keeps_every_row(cli, trained):
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 500) SELECT i, '{x}' AS t FROM n"
    assert cli("sql", query).out.split() == ["i", "t", *(cell for i in range(1, 501) for cell in (str(i), "{x}"))]


def test_forget_removes_one_task_and_rollback_brings_it_back(cli, trained):
    before = trained.concepts()
    result = cli("forget", "--task", ODD, "--json").json
    assert result["removed"] == [concept["id"] for concept in before if concept["born_in"] == ODD] != []
    assert result["returns"]["cue"] == [1, 1]
    assert trained.concepts() == [concept for concept in before if concept["born_in"] == "cue"]
    assert cli("rollback", result["parent"]).code == 0
    assert trained.concepts() == before


def test_tasks_lists_the_bundled_curricula(cli):
    assert "thesis-full" in cli("tasks").out
    assert "lifelong/Berry-v0" in cli("tasks", "thesis").out
    assert [stage["task"] for stage in cli("tasks", "thesis", "--json").json[0]["stages"]] == ["berry", "grid", "catch"]


def test_commands_import_only_what_they_use(cli):
    cli("train", "--env", "toy_envs:Cue-v0", "--steps", 50, "--json")
    assert not {"numpy", "sqlalchemy", "rich", "pydantic"} & in_new_process("--help")[1]
    _, modules = in_new_process("concepts")
    assert "sqlalchemy" in modules
    assert not {"torch", "numba", "gymnasium", "toy_envs"} & modules
    assert not {"torch", "gymnasium"} & in_new_process("explain", "--task", "toy_envs:Cue-v0", "--obs", "[1]")[1]


def test_a_report_says_when_a_loss_was_asked_for(cli, trained):
    trained.forget("cue")
    assert trained.report()["rows"][-1] == "now"
    trained.train(env="lifelong/Berry-v0", steps=5)
    assert any("`forget` removed cue after stage 2" in note for note in trained.report()["notes"])


def test_output_fits_eighty_columns_without_padding_or_broken_words(cli, monkeypatch):
    monkeypatch.setattr("lifelong.cli.common.PIPE_WIDTH", 80)
    monkeypatch.setenv("COLUMNS", "80")
    texts = [cli("train", "--env", "CartPole-v1", "--steps", 300, "--eval-episodes", 1).out]
    texts += [cli(*command).out for command in (["checkpoints"], ["tasks"], ["concepts", "--limit", 3])]
    for line in "".join(texts).splitlines():
        assert len(line) <= 80 and line == line.rstrip()
    assert "untrained" in texts[1]
    assert cli("concepts", "--limit", 1, "--json").json[0]["conditions"][0] in texts[3]


@pytest.mark.parametrize("width", [10, 40, 80])
def test_a_table_wider_than_the_terminal_loses_no_cell(cli, trained, monkeypatch, width):
    monkeypatch.setattr("lifelong.cli.common.PIPE_WIDTH", width)
    cells = [repr(f"text{n}") if n % 2 else str(10**9 + n) for n in range(16)]
    for row in (cells, cells[:4], cells[1:2]):
        out = cli("sql", "SELECT " + ", ".join(f"{cell} AS c{n}" for n, cell in enumerate(row))).out
        assert all(cell.strip("'") in out for cell in row)
