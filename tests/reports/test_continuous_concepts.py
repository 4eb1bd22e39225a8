"""What the commands show of concepts with continuous actions."""

import json
import shutil

import networkx
import numpy as np
import pytest
from steering import Helmsman, Steering

from lifelong import Life
from lifelong.graph import Explanation, Forecast
from lifelong.percepts import Percept, Sensor, Signature
from lifelong.rules.linear import Formula, LinearInduction, LinearPolicy, fidelity
from lifelong.rules.rulebook import in_words


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    wide = {"name": "wide", "kwargs": {"size": 17, "named": False}, "agent": {"steering:Helmsman": {"count": 12}}}
    life = Life(tmp_path_factory.mktemp("rafts") / "life.db")
    life.train(
        {"task": [task | {"env": "steering:Raft", "steps": 10} for task in ({"name": "raft"}, wide)]}, agent=Helmsman
    )
    return life.path


@pytest.fixture
def life(life, trained):
    shutil.copy(trained, life.path)
    return life


def words(outcome):
    assert outcome.code == 0, outcome.err
    return [" ".join(line.split()) for line in outcome.out.splitlines()]


def test_concepts_are_listed_shown_and_queried(life, cli):
    best, _ = cli("concepts", "--action", "north", "--sort", "value", "--json").json
    assert (best["id"], best["q"], best["action"], best["value"]) == (2, {}, {"east": -0.5, "north": 0}, -4)
    assert best["slopes"] == {"x": {"east": -0.5, "north": 0}, "y": {"east": 0, "north": -0.5}}
    listed = words(cli("concepts"))
    assert "2 raft smooth 0.5 [-0.5, 0] -4 x ≈ 1 ± 1, y ≈ 0 ± 1" in listed and len(listed) == 2 + 14
    assert {"action east north", "at the centre -0.5 0", "+ per y 0 -0.5"} <= set(words(cli("show", 2)))
    assert life.sql("SELECT best_action, best_value FROM concepts WHERE id = 2")["rows"] == [
        ["east = -0.5, north = 0", -4]
    ]
    slopes = life.sql("SELECT action, sensor, slope FROM action_slopes WHERE concept = 2 AND slope ORDER BY 1")
    assert slopes["rows"] == [["east", "x", -0.5], ["north", "y", -0.5]]


def test_an_explanation_adds_up_and_says_what_was_clipped_and_what_is_expected(life, cli):
    why = life.explain("raft", [3, 0.5])
    assert list(why["action"].values()) == life.policy("raft").predict([3, 0.5]).tolist() == [-1, -0.25]
    assert (why["sum"], why["clipped"]) == (pytest.approx({"east": -1.5, "north": -0.25}), ["east"])
    assert why["value"] == pytest.approx(-4 - 2 / (1 + np.exp(6)))
    assert why["forecasts"][0]["readings"] == pytest.approx({"x": 2, "y": 0.25})
    assert cli("explain", "--task", "raft", "--obs", "[3, 0.5]", "--json").json == why
    told = words(cli("explain", "--task", "raft", "--obs", "[3, 0.5]"))
    assert {"their sum -1.5 -0.25", "clipped -1 -0.25", "east=1 -8.5 -4.25 0 4 ± 0.1 0.25 ± 0.1"} <= set(told)
    assert "clipped" not in cli("explain", "--task", "raft", "--obs", "[1, 0.5]").out


def test_a_wide_explanation_fits_and_every_column_adds_up(life, cli):
    outcome = cli("explain", "--task", "wide", "--obs", json.dumps([1] * 17))
    blocks = [block for block in outcome.out.split("\n\n") if "their sum" in block]
    columns = 0
    for head, _, *rows in (block.removeprefix("What each adds to the action\n").splitlines() for block in blocks):
        columns += (count := len(head.split()) - 1)
        *parts, total = np.array([row.split()[-count:] for row in rows], float)
        assert sum(parts) == pytest.approx(total, abs=1e-3) == np.full(count, -0.5) and len(parts) == 9
    assert columns == 17 and len(blocks) > 1
    assert "--json has all 35 choices and 17 sensors." in outcome.out


def test_a_forecast_that_is_no_number_is_null(life, cli, monkeypatch):
    explain = Steering.explain

    def astray(self, percept):
        why = explain(self, percept)
        return why._replace(forecasts=(why.forecasts[0]._replace(value=np.nan, spreads={"x": np.inf, "y": 1}),))

    monkeypatch.setattr(Steering, "explain", astray)
    (forecast,) = cli("explain", "--task", "raft", "--obs", "[0, 0]", "--json").json["forecasts"]
    assert (forecast["value"], forecast["spreads"]) == (None, {"x": None, "y": 1})
    assert "chosen - 0 0 0 ± - 0 ± 1" in words(cli("explain", "--task", "raft", "--obs", "[0, 0]"))


def test_choices_have_forecasts_too_and_the_one_taken_leads(cli, monkeypatch):
    (life := Life("cue.db")).train(env="toy_envs:Cue-v0", name="cue", steps=20, agent="dynamic")
    forecasts = tuple(Forecast(name, {"cue": 0.5}, {"cue": 0.25}, k, 1, k) for k, name in enumerate(["zero", "one"]))
    why = Explanation(0, {"zero": 0, "one": 0}, (), forecasts=forecasts)
    monkeypatch.setattr(type(life.policy().inner), "explain", lambda *_: why)
    told = words(cli("explain", "--task", "cue", "--obs", "[1]", "--store", "cue.db"))
    assert told[-2:] == ["zero 0 0 1 0.5 ± 0.25", "one 1 1 1 0.5 ± 0.25"]


def test_every_export_holds_the_action_its_slopes_and_the_value(life, workdir):
    for suffix in ("json", "graphml", "dot", "db"):
        life.export(f"graph.{suffix}")
    assert json.loads((workdir / "graph.json").read_text())["nodes"] == life.concepts() == Life("graph.db").concepts()
    node = networkx.read_graphml("graph.graphml").nodes["2"]
    assert (node["action:east"], node["slope:north/y"], node["value"]) == (-0.5, -0.5, -4)
    dot = next(line for line in (workdir / "graph.dot").read_text().splitlines() if line.startswith("  2 ["))
    assert "→ east = -0.5" in dot and '"slope:north/y"="-0.5"' in dot


def test_play_tells_the_numbers(life, cli):
    steps = life.play("raft", gif="raft.gif")["steps"]
    x, y = steps[0]["observation"].values()
    assert steps[0]["action"] == pytest.approx({"east": -x / 2, "north": -y / 2}) and -6 < steps[0]["value"] < -4
    assert f"east = {-x / 2:.3g}" in words(cli("play", "--task", "raft"))
    shown = words(cli("play", "--task", "wide", "--max-steps", 1))
    first = next(place for place, line in enumerate(shown) if line.startswith("Action"))
    assert len(" ".join(shown[first + 1 : shown.index("", first)]).split()) == 17


def test_rules_recover_a_linear_policy_through_its_clipping(life, cli):
    found = life.rules("raft")
    assert [rule["formulas"] for rule in found["rules"]] == [{"east": "-0.5 × x", "north": "-0.5 × y"}]
    assert (found["fidelity"], found["mean_return"]) == pytest.approx((1, found["agent_return"]))
    assert words(cli("rules", "--task", "raft"))[:3] == ["1. always", "east = -0.5 × x", "north = -0.5 × y"]


def test_a_model_tree_finds_the_pieces_in_their_own_units():
    rng = np.random.default_rng(0)
    sensors = Sensor("pressure"), Sensor("mode", 2), Sensor("noise"), Sensor("stuck")
    signature = Signature(sensors, ("valve", "fixed"), ((0, 100), (3, 3)))
    obs = np.column_stack([rng.normal(101_300, 10, 600), rng.integers(2, size=600), rng.random(600), np.ones(600)])
    valve = np.where(obs[:, 1], 20, 50 + 1.23456 * (obs[:, 0] - 101_300))
    actions = np.column_stack([valve, np.full(600, 3)])
    trees = list(LinearInduction(obs, actions, signature, 0.002).trees(8))
    (sloped, fixed), (level, _) = trees[-1].actions
    assert list(map(in_words, trees[-1].premises)) == ["mode ≤ 0", "mode > 0"]
    assert (sloped.slopes, fixed, level) == ((("pressure", 1.23),), Formula(3), Formula(20))
    played = [[LinearPolicy(tree, signature).act(Percept(row, None)) for row in obs] for tree in (trees[0], trees[-1])]
    assert [fidelity(np.array(each), actions, signature) for each in played] == pytest.approx([0, 1], abs=1e-3)
