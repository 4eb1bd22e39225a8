"""Abstract concepts: the rules that the agent finds for itself, and acts on."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

from lifelong import Life
from lifelong.agents.concept.concepts.exact import Exact, refuted
from lifelong.agents.concept.conjunctions.generalising import GeneralisingConfig, generalised
from lifelong.agents.concept.replay import ReplayBuffer
from lifelong.percepts import Percept, Sensor, Signature, Transition
from lifelong.store import Store

CATCH = "lifelong/DiscreteCatch-v0"


def trained(folder, env, steps, seed=100, **options):
    life = Life(folder / "life.db")
    life.train(env=env, steps=steps, seed=seed, eval_every_steps=steps, **options)
    return life


def untrained_return(life, env, **kwargs):
    task = {"name": "variant", "env": env, "kwargs": kwargs, "steps": 0}
    return life.evaluate(curriculum={"task": [task]}, episodes=100)["tasks"][0]["mean_return"]


@pytest.fixture(scope="module")
def catcher(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("catch"), CATCH, 1500)


@pytest.mark.parametrize("noise", [0, 0.2])
def test_conjunctions_value_the_actions_that_were_never_tried(noise):
    """Each pair of numbers is met once. It pays to say whether the first is larger."""
    rng, mask = np.random.default_rng(0), np.ones(2, bool)
    replay = ReplayBuffer(signature := Signature((Sensor("x"), Sensor("y")), ("no", "yes")))
    for step, pair in enumerate(product(np.arange(14.0), repeat=2)):
        percept, action = Percept(np.array(pair), mask), int(rng.integers(2))
        reward = (action == (pair[0] > pair[1])) + rng.normal(0, noise)
        replay.add(step, Transition(percept, action, reward, percept, True, False))
    obs, _, q = generalised(replay.transitions, signature, GeneralisingConfig())
    assert len(obs) == 196 and np.mean(q.argmax(1) == (obs[:, 0] > obs[:, 1])) > 0.97


@pytest.mark.parametrize("variant", [{}, {"origin": 3}, {"origin": [-20, 7]}, {"size": 12}, {"size": 12, "origin": -3}])
def test_catch_carries_over_to_other_fields(catcher, variant):
    assert untrained_return(catcher, CATCH, **variant) == 1


def test_a_relation_in_two_dimensions_carries_over(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    courier = "benchmarks.rules:Courier-v0"
    assert untrained_return(trained(tmp_path, courier, 1000), courier, size=12, origin=-30) >= 0.95


def test_abstract_concepts_are_in_the_graph_with_edges_and_a_history(catcher):
    rules = [catcher.show(concept["id"]) for concept in catcher.concepts(kind="abstract")]
    living = {concept["id"] for concept in catcher.concepts()}
    assert sorted(max(rule["q"], key=rule["q"].get) for rule in rules) == ["left", "right", "stay"]
    for rule in rules:
        assert {(test["sensor"], test["minus"]) for test in rule["tests"]} == {("ball_x", "paddle_x")}
        assert {edge["kind"] for edge in rule["edges_out"]} == {"abstracts"}
        assert len(rule["edges_out"]) >= 5 and {edge["target"] for edge in rule["edges_out"]} <= living
        assert (rule["born_in"], rule["history"][0]["event"]) == (CATCH, "born")
        assert rule["born_step"] < 1000  # The same rule has kept its id through many searches.
        assert 0 <= min(rule["q"].values()) < max(rule["q"].values()) <= 1


def test_explanations_are_true_to_actions_in_and_beyond_the_field(catcher):
    policy, abstract = catcher.policy().inner, {concept["id"] for concept in catcher.concepts(kind="abstract")}
    kinds = set()
    for obs in product([0.0, 3, 5, 9], [1.0, 4, 8], [0.0, 4, 5, 9]):
        for mask in ([True, True, True], [True, False, True]):
            percept = Percept(np.array(obs), np.array(mask))
            why = policy.explain(percept)
            assert why.action == policy.act(percept) == np.where(mask, list(why.q.values()), -np.inf).argmax()
            assert sum(share.weight for share in why.focus) == pytest.approx(1)
            assert {a: sum(share.contribution[a] for share in why.focus) for a in why.q} == pytest.approx(why.q)
            kinds.add(tuple(share.concept in abstract for share in why.focus))
    assert kinds == {(True,), (True, False), (False,)}


def test_a_life_that_was_saved_at_every_turn_ends_with_the_same_rules(tmp_path):
    whole, pieces = Life(tmp_path / "whole.db"), Life(tmp_path / "pieces.db")
    stage = {"name": "catch", "env": CATCH, "steps": 100, "eval_episodes": 1, "eval_every_steps": 100}
    whole.train({"task": [stage] + [{"name": "catch", "steps": 100}] * 3}, seed=101, eval_episodes=1)
    for _ in range(4):
        pieces.train({"task": [stage]}, seed=101, again=True)
    with Store(whole.path) as one, Store(pieces.path) as other:
        assert one.load().graph == other.load().graph and one.concepts(kind="abstract")


def test_a_policy_is_refuted_only_where_both_ways_were_tried_to_the_end():
    """From 0, either action leads on: to 1, where only the second was tried, or to 2, which pays."""
    q, links = np.array([[0.0, 1], [0, 0], [1, 1]]), np.array([[0, 0, 1, 1], [0, 1, 2, 1]])
    exact = Exact(np.arange(3), np.zeros((3, 1)), q, np.array([[1.0, 1], [0, 1], [1, 0]]), links, {})
    assert refuted(exact, np.array([0, 1, 0])).tolist() == [True, False, False]
    assert not refuted(exact, np.array([0, 0, 0])).any()
    assert not refuted(exact._replace(tries=exact.tries * [[1], [1], [0]]), np.array([0, 1, 0])).any()
