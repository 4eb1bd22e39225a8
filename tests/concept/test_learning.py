"""The `concept` agent's learning: its formulas against independent calculations, and what it achieves."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lives import returns

from lifelong import Life
from lifelong.agents.concept import ConceptAgent
from lifelong.agents.concept.model.repetition import RepetitionConfig, repetition
from lifelong.agents.concept.model.tabular import TabularModel
from lifelong.agents.concept.replay import END, ReplayBuffer, ReplayConfig
from lifelong.agents.concept.value import basis
from lifelong.agents.concept.value.returns import lambda_returns
from lifelong.agents.concept.value.value_iteration import Backup, value_iteration
from lifelong.percepts import Percept, Sensor, Signature, Transition
from lifelong.tasks.curriculum import load_curriculum, single_task
from lifelong.tasks.environment import Environment
from lifelong.training.loop import evaluate_agent, train_stage

seeds = st.integers(0, 2**16)
BOTH = np.ones(2, bool)


def trained(env_id, steps, seed=0, settings=None, **keys):
    curriculum = single_task(env_id, steps, **keys)
    agent, env = ConceptAgent(ConceptAgent.Settings(**settings or {}), seed), Environment(curriculum.tasks[env_id])
    for _ in train_stage(agent, env, curriculum.stages[0], "task", agent.settings, seed):
        pass
    return agent, env


def mean_return(agent, env, episodes=10):
    return np.mean(evaluate_agent(agent, env, "task", episodes))


def random_walk(rng, steps, states=5, ending=0.1):
    """A memory of a random world, and the transitions that went into it."""
    memory, log, state = ReplayBuffer(Signature((Sensor("s", states),), ("a", "b"))), [], 0
    for step in range(steps):
        action, reward, after, over = (
            int(rng.integers(2)),
            rng.normal(),
            int(rng.integers(states)),
            rng.random() < ending,
        )
        here, there = (Percept(np.array([float(s)]), BOTH) for s in (state, after))
        memory.add(step, Transition(here, action, reward, there, over, False))
        log.append((state, action, reward, after, over))
        state = 0 if over else after
    return memory, log


def test_lambda_returns_by_hand():
    """Two steps, then a truncation at a moment worth 8. G₁ = 2 + ½·8 = 6; G₀ = 1 + ½·(¾·4 + ¼·6) = 3.25."""
    gains, carry, trace = np.array([1.0, 2]), np.full(2, 0.5), np.full(2, 0.25)
    rest = np.array([0.0, 4, 8]), np.array([1, 2]), np.array([0, 1])
    assert lambda_returns(gains, carry, trace, *rest, -9.0, 9.0).tolist() == [3.25, 6]
    assert lambda_returns(gains, np.array([0.5, 0]), trace, *rest, -9.0, 9.0).tolist() == [2.75, 2]
    assert lambda_returns(gains, carry, trace, *rest, -9.0, 5.0).tolist() == [3.125, 5]


@given(seeds)
def test_gradients_match_finite_differences(seed):
    rng = np.random.default_rng(seed)
    points, landmarks = (rng.normal(size=shape).astype(np.float32) for shape in ((6, 3), (3, 5)))
    weights, nudges = rng.normal(size=9), np.eye(3, dtype=np.float32) * 0.002
    slopes = [
        (basis.expand(points + h, landmarks) - basis.expand(points - h, landmarks)) @ weights / 0.004 for h in nudges
    ]
    found = basis.gradients(points, landmarks, basis.steepness(points, landmarks), weights)
    assert found == pytest.approx(np.transpose(slopes), abs=0.005)


@given(seeds)
def test_a_plan_solves_the_bellman_equation_of_the_counts(seed):
    memory, log = random_walk(np.random.default_rng(seed), 300, states=3)
    model, q, values = TabularModel(2), np.zeros((3, 2)), np.zeros(3)
    model.catch_up(memory.columns, memory.size)
    value_iteration(
        model.counts, np.zeros((3, 2)), q, values, 0, 3, Backup(stochasticity=0.0, discount=0.9, tolerance=1e-12), 1_000
    )
    q = q[np.argsort(memory.transitions.obs[model.rows, 0])]
    for (state, action), value in np.ndenumerate(q):
        backups = [r + 0.9 * (not over) * q[after].max() for s, a, r, after, over in log if (s, a) == (state, action)]
        assert value == pytest.approx(np.mean(backups), abs=1e-8)


@given(seeds, st.sampled_from([0, 0.01, 0.5]))
def test_thinning_keeps_within_the_limit_and_invents_nothing(seed, ending):
    memory, log = random_walk(np.random.default_rng(seed), 3_000, ending=ending)
    assert memory.thin(1_500, ReplayConfig())
    kept = memory.transitions
    assert 1_000 < memory.size <= 1_500
    assert (kept.step[0], kept.step[-1], kept.action[-1]) == (0, 2_999, END)
    rows = kept.acted
    columns = kept.obs[rows, 0], kept.action[rows], kept.reward[rows], kept.obs[rows + 1, 0], kept.terminated[rows]
    assert list(zip(*columns, strict=True)) == [log[step] for step in kept.step[rows]]


def test_thinning_keeps_what_was_seen_only_once():
    memory, _ = random_walk(np.random.default_rng(0), 6_000)
    memory.columns.obs[memory.transitions.acted[[2_000, 3_000]]] = [[7], [8]]
    memory.thin(1_000, ReplayConfig())
    assert {7, 8} <= set(memory.transitions.obs[:, 0])


def test_rounded_readings_get_no_table_but_true_chance_does():
    rng, memory, place = np.random.default_rng(0), ReplayBuffer(Signature((Sensor("x"),), ("a", "b"))), 0.0
    for step in range(2_000):
        action = int(rng.integers(2))
        before, place = place, np.clip(place + 0.37 * (2 * action - 1), -4, 4)
        here, there = (Percept(np.round([x]), BOTH) for x in (before, place))
        memory.add(step, Transition(here, action, 0.0, there, False, False))
    assert repetition(memory.transitions, np.ones(1, bool), RepetitionConfig())[0] == 0
    assert repetition(random_walk(rng, 2_000, states=9)[0].transitions, np.ones(1, bool), RepetitionConfig())[0] == 1


@pytest.mark.parametrize("seed", range(4))
def test_the_thesis_curriculum_ends_at_the_best_returns(life, seed):
    stages = life.train("thesis", seed=seed, eval_every_steps=10_000)["stages"]
    assert returns(life) == pytest.approx({"berry": 1, "grid": 9.6, "catch": 1})
    assert stages[0]["concepts"] == 6
    assert sum(stage.steps for stage in load_curriculum("thesis").stages) <= 3_000


@pytest.mark.parametrize(
    ("env_id", "steps", "least", "keys"),
    [
        ("CartPole-v1", 3_000, 400, {}),
        ("Acrobot-v1", 3_000, -130, {}),
        ("MountainCar-v0", 4_000, -135, {}),
        ("Pendulum-v1", 2_500, -400, {"bins": 3}),
        ("CliffWalking-v1", 1_500, -13, {}),
        ("Taxi-v4", 3_000, 6, {}),
        ("FrozenLake-v1", 5_000, 0.4, {}),
    ],
)
def test_one_setting_learns_them_all(env_id, steps, least, keys):
    assert np.median([mean_return(*trained(env_id, steps, seed, **keys)) for seed in range(3)]) >= least


def test_look_alike_situations_do_not_trap_it():
    agent, env = trained("MiniGrid-DoorKey-5x5-v0", 12_000, wrappers=["minigrid.wrappers:ImgObsWrapper"])
    assert mean_return(agent, env) > 0.85


@pytest.mark.parametrize(("unit", "pay"), [(1e-9, 1e9), (1e9, 1e-9)])
def test_units_do_not_matter_and_noise_sensors_are_ignored(unit, pay):
    """The reward is for the sign of the first sensor, which the actions push about. Eight others are noise."""
    rng, agent = np.random.default_rng(0), ConceptAgent(ConceptAgent.Settings(), 0)
    signature = Signature(tuple(Sensor(f"s{j}") for j in range(9)), ("down", "up"))

    def seen(x):
        return Percept(unit * np.append(x + 5, rng.normal(size=8)), BOTH)

    for _ in range(50):
        agent.begin_episode(signature, "task", agent.settings)
        percept = seen(x := rng.uniform(-1, 1))
        for step in range(20):
            x += 0.2 * (action := agent.act(percept)) - 0.1
            agent.learn(Transition(percept, action, -pay * x**2, percept := seen(x), False, step == 19))
    policy = agent.policy(signature, "task", 0)
    assert [policy.act(seen(x)) for x in (-0.8, -0.4, 0.4, 0.8)] == [1, 1, 0, 0]
    concepts = agent.snapshot().graph.concepts
    assert {condition.sensor for concept in concepts for condition in concept.conditions} == {"s0"}


def test_size_follows_need_on_noisy_berry(workdir):
    events = set()
    for seed in range(3):
        life = Life(f"{seed}.db")
        (stage,) = life.train(env="lifelong/NoisyBerry-v0", steps=2_000, seed=seed)["stages"]
        assert stage["mean_return"] >= 0.98
        assert stage["concepts"] <= 12
        events |= set(map(tuple, life.sql("select event, note from provenance")["rows"]))
    assert {("pruned", "sour"), ("merged", None)} <= events


def test_experience_is_bounded():
    agent, env = trained("Acrobot-v1", 8_000, settings={"memory": 2_000})
    assert agent.size()["experience"] < 2_000 * 1.7
    assert mean_return(agent, env) > -150


@pytest.fixture(scope="module")
def pendulum():
    return trained("Pendulum-v1", 1_000, bins=3)


@given(st.tuples(*[st.floats(-1.2, 1.2)] * 3))
def test_the_stored_rows_alone_give_the_q_values_that_it_acts_on(pendulum, obs):
    agent, env = pendulum
    reading = {sensor.name: value for sensor, value in zip(env.signature.sensors, obs, strict=True)}
    concepts = agent.snapshot().graph.concepts
    misfits = np.array([sum(((reading[c.sensor] - c.value) / c.width) ** 2 for c in k.conditions) for k in concepts])
    active = np.maximum(1 - (misfits - misfits.min()) / 16, 0) ** 8
    active[active <= 0.001] = 0
    answers = [
        np.array(list(k.q.values()))
        + sum(np.multiply(k.detail["slopes"][c.sensor], reading[c.sensor] - c.value) for c in k.conditions)
        for k in concepts
    ]
    policy, percept = agent.policy(env.signature, "task", 0), Percept(np.array(obs), np.ones(3, bool))
    why = policy.explain(percept)
    assert list(why.q.values()) == pytest.approx(active @ answers / active.sum())
    assert np.sum([list(share.contribution.values()) for share in why.focus], 0) == pytest.approx(list(why.q.values()))
    assert sum(share.weight for share in why.focus) == pytest.approx(1)
    assert why.action == policy.act(percept) == np.argmax(list(why.q.values()))


AFTER_WARMING_UP = """
import sys
from numba.core.dispatcher import Dispatcher
from lifelong import Life
from lifelong.agents.concept import ConceptAgent

def loaded():
    modules = [module for name, module in sys.modules.items() if name.startswith("lifelong.agents.concept")]
    kernels = [each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)]
    return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}

ConceptAgent.warm_up(lambda: None)
before = loaded()
names = ["MountainCar-v0", "CartPole-v1", "Blackjack-v1", "Taxi-v4", "lifelong/DiscreteCatch-v0"]
Life().train({"name": "all", "task": [{"env": name, "steps": 300} for name in names]}, labels=False, eval_episodes=1)
print(len(before) > 0, loaded() - before)
"""


def test_warming_up_leaves_nothing_to_compile_unannounced(workdir):
    result = subprocess.run([sys.executable, "-c", AFTER_WARMING_UP], capture_output=True, text=True)
    assert result.stdout == "True set()\n", result.stderr
