"""Contexts: found without labels, recognised again, inherited from, saved and forgotten."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lives import returns, state
from pupils import BERRY, CATCH, LAKE, OTHER_LAKE, POLE, Pupil, course, mostly, task, world

from lifelong import Life
from lifelong.agents.concept.contexts.permutation import ActionPermutation
from lifelong.agents.concept.contexts.rest import Ideal, ideal_of
from lifelong.agents.concept.replay import END, ReplayBuffer
from lifelong.percepts import Percept, Sensor, Signature, Transition
from lifelong.store import Store


@pytest.mark.parametrize(
    ("env", "first", "second", "steps"),
    [
        (POLE, {}, {"length": 1.0}, 1200),
        (POLE, {"noise": 0.05}, {"noise": 0.05, "reversed": True}, 1200),
        (BERRY, {}, {"swapped": True}, 200),
        (BERRY, {"noise": 0.15}, {"noise": 0.15, "swapped": True}, 200),
        ("FrozenLake-v1", LAKE, OTHER_LAKE, 800),
        ("Pendulum-v1", {}, {"g": 15.0}, 1600),
        ("Levers-v0", {}, {"best": 2}, 400),
        ("Room-v0", {}, {"goal": [-0.5, 0]}, 600),
        ("Room-v0", {"unit": 1e-6}, {"unit": 1e-6, "stride": 0.2}, 600),
        ("Room-v0", {"unit": 1e6}, {"unit": 1e6, "stride": 0.2}, 600),
    ],
)
def test_a_changed_world_gets_a_context_and_a_known_one_gets_its_own_back(env, first, second, steps):
    def holds(seed):
        pupil = Pupil(seed)
        visited = [pupil.train(world(env, **kwargs), steps) for kwargs in (first, second, first, second)]
        return visited == [1, 2, 1, 2] and pupil.agent.size()["contexts"] == 2

    assert mostly(holds, 7 if "goal" in second else 3)


@pytest.mark.parametrize(
    ("env", "kwargs", "steps"),
    [
        (POLE, {"noise": 0.2}, 2500),
        ("Acrobot-v1", {}, 2500),
        ("MountainCar-v0", {}, 2500),
        ("FrozenLake-v1", {}, 2500),
        ("Taxi-v4", {}, 1500),
        ("Blackjack-v1", {}, 1500),
        ("lifelong/TicTacToe-v0", {"opponent": "mixed"}, 1500),
        ("lifelong/ContinuousCatch-v0", {}, 1500),
        ("Levers-v0", {}, 1500),
        ("Room-v0", {}, 1500),
    ],
)
def test_noise_and_walls_are_no_new_world(env, kwargs, steps):
    def holds(seed):
        pupil = Pupil(seed)
        pupil.train(world(env, **kwargs), steps)
        return pupil.agent.size()["contexts"] == 1

    assert mostly(holds)


def test_an_unvisited_corner_is_no_new_world():
    def holds(seed):
        pupil = Pupil(seed)
        return [pupil.train(world("Room-v0", start=start), 800) for start in ([0.4, 0.6], [-1, -0.8])] == [1, 1]

    assert mostly(holds)


@pytest.mark.parametrize(
    ("env", "change", "steps"), [(POLE, {"reversed": True}, 1000), (BERRY, {"swapped": True}, 200)]
)
def test_a_change_leaves_the_old_context_as_it_was(env, change, steps):
    pupil = Pupil()
    pupil.train(world(env), steps)
    before = pupil.concepts(1)
    pupil.train(world(env, **change), steps)
    assert pupil.concepts(1) == before
    assert pupil.contexts[1].own.step.max() < steps


def test_reversed_controls_need_no_training():
    pupil = Pupil()
    pupil.train(world(POLE), 2000, "usual")
    usual = pupil.score(world(POLE), 5, "usual")
    assert usual > 200
    assert pupil.score(world(POLE, reversed=True), 5, "never met") > 0.7 * usual
    pupil.train(world(POLE, reversed=True), 25, "reversed")
    assert pupil.score(world(POLE, reversed=True), 5, "reversed") == usual


def test_a_belief_loses_one_try_follows_a_change_and_explains_its_actions():
    pupil = Pupil()
    worlds = [world(BERRY), world(BERRY, swapped=True)]
    for env in worlds:
        pupil.train(env, 200)
    before, policy = state(pupil.agent.snapshot()), pupil.agent.policy(worlds[0].signature, None, 0)
    for env, most_lost in zip([*worlds, worlds[0]], (1, 6, 6), strict=True):
        lost = 0
        for seed in range(60):
            percept = env.reset(seed)
            action, q, focus, *_ = policy.explain(percept)
            assert policy.act(percept) == action == np.argmax(list(q.values()))
            assert {name: sum(share.contribution[name] for share in focus) for name in q} == pytest.approx(q)
            policy.observe(transition := env.step(percept, action))
            lost += transition.reward < 0
        assert lost <= most_lost
    assert state(pupil.agent.snapshot()) == before


def test_a_policy_that_observes_nothing_acts_on_the_latest_context():
    pupil, swapped = Pupil(), world(BERRY, swapped=True)
    pupil.train(world(BERRY), 200)
    pupil.train(swapped, 200)
    policy = pupil.agent.policy(swapped.signature, None, 0)
    assert [swapped.step(p := swapped.reset(seed), policy.act(p)).reward for seed in range(20)] == [1] * 20


def test_an_untrained_policy_acts_at_random_and_says_how():
    env = world(CATCH)
    policy, percept = Pupil().agent.policy(env.signature, None, 0), env.reset(0)
    pairs = [(policy.explain(percept).action, policy.act(percept)) for _ in range(30)]
    assert set(pairs) == {(0, 0), (1, 1), (2, 2)}


def test_a_mastered_task_is_not_touched_when_it_returns():
    pupil = Pupil()
    pupil.train(world(CATCH), 1000)
    pupil.train(world(BERRY), 50)
    before = pupil.agent.snapshot().graph
    pupil.train(world(CATCH), 1003)
    assert pupil.agent.snapshot().graph == before
    assert pupil.score(world(CATCH), 100) == 1


@pytest.mark.parametrize("labels", [True, False])
def test_what_misleads_is_dropped(labels):
    pupil = Pupil()
    for name, kwargs in (("lake", LAKE), ("other", OTHER_LAKE)):
        pupil.train(world("FrozenLake-v1", **kwargs), 1500, name if labels else None)
    assert pupil.score(world("FrozenLake-v1", **OTHER_LAKE), 50, "other" if labels else None) >= 0.98
    assert pupil.score(world("FrozenLake-v1", **LAKE), 50, "lake" if labels else None) >= 0.98


def test_provenance_tells_shared_concepts_from_copies(life):
    berries = task("berry", BERRY, 100), task("twin", BERRY, 100), task("swapped", BERRY, 100, swapped=True)
    life.train(course(*berries))
    with Store(life.path) as store:
        graph, services = store.load().graph, {service[:2] for service in store.services()}
    shared = {concept.id: concept for concept in graph.concepts if concept.contexts == (1, 2)}
    copies = [concept for concept in graph.concepts if concept.contexts == (3,)]
    assert len(shared) == len(copies) == len(graph.concepts) / 2
    for copy in copies:
        (original,) = [shared[edge.target] for edge in copy.edges if edge.kind == "inherits"]
        assert copy.q == {"eat": original.q["leave"], "leave": original.q["eat"]}
    assert services >= {("berry", "twin"), ("berry", "swapped")}


@pytest.mark.parametrize("labels", [True, False])
def test_tasks_that_only_partly_overlap_get_contexts_of_their_own(life, labels):
    tasks = [task("berry", BERRY, 100), task("renamed", BERRY, 100), task("reordered", BERRY, 100)]
    tasks[1]["sensors"], tasks[2]["actions"] = ["sweet", "sour", "salty"], ["leave", "eat"]
    life.train(course(*tasks), labels=labels)
    assert returns(life) == {"berry": 1, "renamed": 1, "reordered": 1}


def test_reversal_without_labels(workdir):
    life = Life()
    life.train("reversal", labels=False)
    metrics = life.report()["metrics"]
    assert (metrics["average_performance"], metrics["forgetting"], metrics["contexts"]) == pytest.approx(
        (0.995, 0.01, 2)
    )


def remembered(*episodes):
    """Each episode is its rewards and whether it terminated. An observation is its life step."""
    replay, step, mask = ReplayBuffer(Signature((Sensor("x"),), ("a",))), 0, np.ones(1, np.bool_)
    for rewards, terminated in episodes:
        for turn, reward in enumerate(rewards, 1):
            before, after = (Percept(np.array([float(x)]), mask) for x in (step, step + 1))
            over = turn == len(rewards)
            replay.add(step, Transition(before, 0, reward, after, over and terminated, over and not terminated))
            step += 1
    return replay.transitions


@pytest.mark.parametrize(
    ("episodes", "ideal"),
    [
        ([([1, 1, 1], True), ([1, 1], False)], Ideal(1, None)),
        ([([0, 0, 5], True), ([0, -1], True)], Ideal(0, 5)),
        ([([-1, -1, 0], True)], None),
        ([([1, 1], False)], None),
        ([([1, 1, 9], True)], None),
        ([([0, 0.5, 1], True)], None),
        ([([0, 0], True)], None),
    ],
)
def test_only_survival_and_final_rewards_have_an_ideal(episodes, ideal):
    assert ideal_of(remembered(*episodes)) == ideal


@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.sets(st.integers(0, 15)))
def test_cutting_rows_keeps_every_other_transition_whole(lengths, gone):
    transitions = remembered(*(([1.0] * length, True) for length in lengths))
    kept = transitions.without(np.isin(transitions.step, list(gone)))
    steps = [step for step in range(sum(lengths)) if step not in gone]
    assert kept.step[kept.acted].tolist() == steps
    assert kept.obs[kept.acted + 1, 0].tolist() == [step + 1 for step in steps]
    assert set(kept.step) == set(steps) and not kept.terminated[kept.action == END].any()


@given(st.permutations(range(4)), st.permutations(range(4)))
def test_permutations_compose(outward, matches):
    permutation = ActionPermutation(outward).then(np.array(matches))
    assert [matches[action] for action in permutation.outward] == outward
    assert [permutation.inward[action] for action in permutation.outward] == [0, 1, 2, 3]
