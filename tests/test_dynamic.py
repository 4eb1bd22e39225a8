"""The Dynamic agent, against a node-by-node reading of the thesis in torch's autograd, and by worked examples."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lifelong.agents.dynamic import Dynamic, DynamicSettings
from lifelong.agents.dynamic.abstraction import abstract
from lifelong.agents.dynamic.network import CONCEPT, NUMBER, Network
from lifelong.agents.dynamic.propagation import FocusRule, forward, gradient
from lifelong.agents.parts.ledger import Ledger
from lifelong.agents.parts.replay import Batch
from lifelong.core.errors import LifelongError
from lifelong.percepts import Percept, Sensor, Signature, Transition
from lifelong.tasks.curriculum import single_task
from lifelong.tasks.environment import Environment
from lifelong.tasks.task import Stage
from lifelong.training.loop import evaluate_agent, train_stage

SENSORS = ("a", "b", "c", "d")
SIGNATURE = Signature(tuple(map(Sensor, SENSORS)), ("x", "y", "z"))
ALL = np.ones(3, bool)


def add(network, concept, sensors=(), parents=(), q=(1, 0, 0), width=0.2):
    """`sensors` maps a sensor's place to its centre."""
    sensors = dict(sensors)
    kind = np.array([NUMBER] * len(sensors) + [CONCEPT] * len(parents))
    centre = [*sensors.values(), *[0] * len(parents)]
    network.reserve(actions=len(q))
    network.add(concept, kind, np.array([*sensors, *parents]), centre, width, q)


def started(signature=SIGNATURE, **values):
    chosen = DynamicSettings(**values)
    agent = Dynamic(chosen, 0)
    agent.begin_episode(signature, None, chosen)
    return agent


def with_random_layers(agent, rng):
    """Up to four layers, with shared parents and with children older than some shallower nodes."""
    wiring = [([0], []), ([1], []), ([2], [1]), ([], [1, 2]), ([3], [3]), ([1], [5]), ([0, 1, 2, 3], []), ([3], [4])]
    for sensors, parents in [*wiring, ([2, 3], []), ([], [4, 9])]:
        concept = agent.new_id(0, 0)
        add(agent.network, concept, {place: rng.random() for place in sensors}, parents, rng.normal(size=3))
    _, width, weight, bias, _ = agent.network.parameters
    width[:] = rng.uniform(0.2, 0.45, width.shape)
    weight *= rng.uniform(0.5, 2, weight.shape)
    bias[:] = rng.uniform(-0.2, 0.2, bias.shape)
    return agent


class Naive:
    """Sections 2.4 and 3.2 of the thesis, one node and one observation at a time, from the stored graph."""

    def __init__(self, agent):
        self.settings = agent.settings
        self.concepts = {concept.id: concept for concept in agent.snapshot().graph.concepts}
        self.tensors = {
            concept.id: {key: torch.tensor(value, dtype=torch.float64, requires_grad=True) for key, value in numbers}
            for concept in self.concepts.values()
            if (numbers := numbers_of(concept).items())
        }

    def activation(self, concept, obs):
        own, node = self.tensors[concept], self.concepts[concept]
        inputs = [self.activation(edge.target, obs) for edge in node.edges]
        for index, condition in enumerate(node.conditions):
            distance = float(obs[SENSORS.index(condition.sensor)]) - own["centre"][index]
            inputs.append(torch.exp(-(distance**2) / (2 * own["width"][index] ** 2)))
        return (own["weight"] @ torch.stack(inputs) - own["bias"]) / own["weight"].sum()

    def ancestors(self, concept):
        parents = {edge.target for edge in self.concepts[concept].edges}
        return parents.union(*map(self.ancestors, parents))

    def q(self, obs):
        activations = {concept: self.activation(concept, obs) for concept in self.concepts}
        active = [c for c, value in activations.items() if value >= max(self.settings.activation_threshold, 1e-3)]
        focus = [c for c in active if not any(c in self.ancestors(other) for other in active)]
        focus.sort(key=lambda c: -(activations[c] * self.tensors[c]["q"].abs().max()).item())
        focus = focus[: self.settings.focus_size]
        if not focus:
            return torch.zeros(3, dtype=torch.float64)
        return sum(activations[c] * self.tensors[c]["q"] for c in focus) / sum(activations[c] for c in focus)


def numbers_of(concept):
    return {
        "centre": [condition.value for condition in concept.conditions],
        "width": [condition.width for condition in concept.conditions],
        "weight": [each.weight for each in (*concept.edges, *concept.conditions)],
        "bias": concept.detail["bias"],
        "q": list(concept.q.values()),
    }


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), threshold=st.sampled_from([0, 0.4, 0.7]), size=st.sampled_from([1, 2, 1000]))
def test_values_and_gradients_match_autograd(seed, threshold, size):
    rng = np.random.default_rng(seed)
    agent = with_random_layers(started(activation_threshold=threshold, focus_size=size), rng)
    inputs, actions, slopes = rng.random((6, 4), np.float32), rng.integers(3, size=6), rng.normal(size=6)
    naive = Naive(agent)
    expected = torch.stack([naive.q(obs) for obs in inputs])
    seen = forward(agent.network, inputs, agent.track.focus_rule)
    assert seen.q == pytest.approx(expected.detach().numpy(), abs=1e-4)

    (expected[range(6), actions] @ torch.tensor(slopes) + 0 * naive.tensors[1]["bias"]).backward()
    # In the parameters' place, the gradient is laid out as the naive network's are.
    agent.network.trained[0] = gradient(agent.network, seen, actions, slopes.astype(np.float32))
    for concept in agent.snapshot().graph.concepts:
        for key, found in numbers_of(concept).items():
            tensor = naive.tensors[concept.id][key]
            wanted = torch.zeros_like(tensor) if tensor.grad is None else tensor.grad
            assert np.array(found) == pytest.approx(wanted.numpy(), rel=1e-3, abs=1e-4), (concept.id, key)


@pytest.mark.parametrize("double", [True, False])
def test_whole_updates_match_torchs_adam_on_the_focus_set_and_its_ancestors(double):
    rng = np.random.default_rng(5)
    values = {"double": double, "activation_threshold": 0.5, "max_concepts": 1, "prioritised": False}
    agent, other = (with_random_layers(started(**values), rng) for _ in range(2))
    agent.target = other.network
    naive, target = Naive(agent), Naive(other)
    adam = torch.optim.Adam([tensor for own in naive.tensors.values() for tensor in own.values()], lr=0.005)
    left_alone = 0
    for _ in range(6):
        inputs, next_inputs = rng.random((2, 3, 4), np.float32)
        actions, rewards = rng.integers(3, size=3), rng.random(3, np.float32)
        discounts, allowed = np.array([0.9, 0, 0.9], np.float32), np.array([[1, 1, 1], [1, 1, 1], [0, 1, 1]], bool)
        agent.update(Batch(np.arange(3), None, inputs, actions, rewards, discounts, next_inputs, allowed, None))

        adam.zero_grad()
        for row in range(3):
            choices = (naive if double else target).q(next_inputs[row])
            best = max(np.flatnonzero(allowed[row]), key=lambda action: choices[action])  # noqa: B023
            wanted = float(rewards[row]) + float(discounts[row]) * target.q(next_inputs[row])[best].item()
            if (predicted := naive.q(inputs[row])[actions[row]]).requires_grad:
                ((predicted - wanted) ** 2 / 3).backward()
        for own in naive.tensors.values():
            left_alone += own["bias"].grad is None
            if own["bias"].grad is not None and own["q"].grad is None:
                own["q"].grad = torch.zeros_like(own["q"])
        adam.step()
    assert left_alone
    for concept in agent.snapshot().graph.concepts:
        for key, found in numbers_of(concept).items():
            assert np.array(found) == pytest.approx(naive.tensors[concept.id][key].detach().numpy(), abs=2e-4)


def test_a_node_alone_in_its_focus_set_keeps_its_shape():
    agent = one_at_a_time()
    teach(agent, [0, 0, 0, 0], 1)
    before = agent.snapshot().graph.concepts[0]
    for shift in np.linspace(0.01, 0.05, 20):
        teach(agent, [shift, 0, -shift, 0], 2)
    (after,) = agent.snapshot().graph.concepts
    assert (after.conditions, after.detail) == (before.conditions, before.detail)
    assert after.q["x"] > 1.05


def one_at_a_time(signature=SIGNATURE, **values):
    return started(signature, batch_size=1, memory=1, **values)


def teach(agent, obs, reward, action=0):
    percept = Percept(np.array(obs, float), np.ones(len(agent.track.outputs), bool))
    agent.learn(Transition(percept, action, reward, percept, True, False))


def test_a_newborn_remembers_the_state_and_the_target():
    agent = one_at_a_time()
    teach(agent, [1, 2, 3, 4], 0)
    assert agent.size()["concepts"] == 0
    teach(agent, [1, 2, 3, 4], -5, action=1)
    (concept,) = agent.snapshot().graph.concepts
    assert [str(each) for each in concept.conditions] == ["a ≈ 1 ± 0.1", "b ≈ 2 ± 0.1", "c ≈ 3 ± 0.1", "d ≈ 4 ± 0.1"]
    assert concept.q == {"x": 0, "y": -5, "z": 0}
    assert [event[:4] for event in agent.take_events()] == [(concept.id, "born", 1, 5)]


@pytest.mark.parametrize(
    ("surprise", "first", "shift", "second", "born"),
    [
        ("absolute", 0.1, 0.5, 2.4, True),
        ("absolute", 0.1, 0.5, 2.2, False),
        ("absolute", 0.1, 0.19, 9, False),
        ("scaled", 0.1, 0.5, 0.33, True),
        ("scaled", 0.1, 0.5, 0.31, False),
        ("scaled", 5, 0.5, 7.3, True),
        ("scaled", 5, 0.5, 7.1, False),
    ],
)
def test_birth_needs_a_surprise_and_no_duplicate(surprise, first, shift, second, born):
    agent = one_at_a_time(surprise=surprise)
    teach(agent, [0, 0, 0, 0], first)
    teach(agent, [shift, 0, 0, 0], second)
    concepts = agent.snapshot().graph.concepts
    assert len(concepts) == 1 + born
    assert concepts[0].q["x"] == pytest.approx(first if born else first + 0.005)


@pytest.mark.parametrize(("error", "born"), [(0.5, False), (1.0, True)])
def test_recent_errors_set_the_surprise(error, born):
    agent = one_at_a_time(surprise="recent", learning_rate=0)
    teach(agent, [0, 0, 0, 0], 0.25)
    for _ in range(9):
        teach(agent, [0, 0, 0, 0], 0.5)
    teach(agent, [0.5, 0, 0, 0], 0.25 + error)
    assert agent.size()["concepts"] == 1 + born


def test_an_input_limit_makes_it_build_in_depth():
    agent = one_at_a_time(max_inputs=2)
    for reward in 1, 10, 100, 1000:
        teach(agent, [1, 2, 3, 4], reward)
    wiring = [
        ([each.sensor for each in concept.conditions], [edge[:2] for edge in concept.edges], concept.detail["layer"])
        for concept in agent.snapshot().graph.concepts
    ]
    assert wiring[:3] == [(["a", "b"], [], 1), (["c"], [(1, "built on")], 2), (["d"], [(2, "built on")], 3)]
    assert len(wiring) == 3


def test_a_batch_gives_birth_once_to_each_state_and_stops_at_the_limit():
    agent = started(batch_size=16, memory=2, max_concepts=3, prioritised=False)
    for place, concepts in enumerate([0, 2, 3, 3]):
        teach(agent, [place] * 4, 1)
        assert agent.size()["concepts"] == concepts


def test_categories_match_exactly_and_never_drift():
    signature = Signature((Sensor("colour", 9), Sensor("size")), ("x",))
    agent = one_at_a_time(signature, activation_threshold=0, duplicate_threshold=5)
    for colour, reward in [(3, 1), (4, -9), (3, 1), (4, -9)]:
        teach(agent, [colour, 0], reward)
    assert [str(concept.conditions[0]) for concept in agent.snapshot().graph.concepts] == ["colour = 3", "colour = 4"]


def pruned(network, *light, wide=()):
    """The events after these (concept, slot) inputs have grown light or wide."""
    for table, places, value in (network.parameters.weight, light, 0.1), (network.parameters.width, wide, 0.6):
        for concept, slot in places:
            table[slot, network.node(concept)] = value
    ledger = Ledger(step=7)
    abstract(network, np.ones(len(network), bool), DynamicSettings(), SENSORS, ledger)
    events = ledger.take()
    return [(event.concept, event.kind, event.other or event.note) for event in events]


def test_light_and_wide_inputs_are_pruned():
    network = Network()
    add(network, 1, {0: 0, 1: 0, 2: 0})
    assert pruned(network) == []
    assert pruned(network, (1, 0), wide=[(1, 2)]) == [
        (1, "pruned", "a: its weight fell"),
        (1, "pruned", "c: it grew too wide"),
    ]
    seen = forward(network, np.array([[9, 0, 9]], np.float32), FocusRule(np.arange(3), 0.5, 9))
    assert seen.activation.tolist() == [[1]]


def test_a_removal_runs_down_through_the_children():
    network = Network()
    add(network, 1, {0: 0})
    add(network, 2, {1: 0})
    add(network, 3, parents=[1, 2])
    add(network, 4, {2: 0}, parents=[3])
    assert pruned(network, (1, 0)) == [
        (1, "pruned", "a: its weight fell"),
        (1, "removed", "no input was left"),
        (3, "pruned", "concept 1: it was removed"),
        (3, "removed", "only one concept input was left"),
        (4, "changed", None),
    ]
    assert (network.ids.tolist(), network.depth.tolist(), network.links.tolist()) == ([2, 4], [0, 1], [[1, 1, 0]])


@pytest.mark.parametrize("gap", [0.1, 0.3])
def test_pruning_merges_a_node_with_its_twin(gap):
    network = Network()
    add(network, 1, {0: 5, 1: 0}, q=(1, 0, 0))
    add(network, 2, {1: gap}, q=(0, 3, 0), width=0.4)
    add(network, 3, {2: 0}, parents=[2])
    events = pruned(network, (1, 0))
    assert ((2, "merged", 1) in events) == (gap < 0.2)
    if gap < 0.2:
        centre, width, _, _, q = network.parameters
        assert [centre[1, 0], width[1, 0], *q[:, 0]] == pytest.approx([0.05, 0.3, 0.5, 1.5, 0])
        assert (network.ids.tolist(), network.links.tolist()) == ([1, 3], [[1, 1, 0]])


def train(agent, name, steps):
    env = Environment(*single_task(f"lifelong/{name}-v0", steps).tasks.values())
    list(train_stage(agent, env, Stage(name, steps), name, agent.settings, seed=1))
    return env


def test_berry_takes_the_thesiss_six_concepts_and_72_parameters():
    agent = Dynamic(DynamicSettings(batch_size=1, memory=1, epsilon_steps=5), 0)
    env = train(agent, "Berry", 60)
    assert agent.size() == {"concepts": 6, "parameters": 72, "experience": 1}
    assert set(evaluate_agent(agent, env, "Berry", 50)) == {1}


@pytest.fixture(scope="module")
def churned():
    """An agent, its environment and its events, after settings that make it prune and merge all the time."""
    chosen = DynamicSettings(batch_size=8, activation_threshold=0, learning_rate=0.05, initial_width=0.3)
    agent = Dynamic(chosen, 0)
    return agent, train(agent, "DiscreteCatch", 600), agent.take_events()


def test_the_graph_stays_sound_and_its_events_account_for_it(churned):
    agent, _, events = churned
    concepts = {concept.id: concept for concept in agent.snapshot().graph.concepts}
    told = {kind: {e.concept for e in events if e.kind == kind} for kind in ("born", "merged", "removed", "pruned")}
    assert all(told.values())
    assert concepts.keys() == told["born"] - told["merged"] - told["removed"]

    def sensors(concept):
        inherited = [name for edge in concept.edges for name in sensors(concepts[edge.target])]
        return inherited + [condition.sensor for condition in concept.conditions]

    assert any(concept.edges for concept in concepts.values())
    for concept in concepts.values():
        assert concept.conditions or len(concept.edges) > 1
        assert len(sensors(concept)) == len(set(sensors(concept)))


def test_a_deep_network_resumes_exactly(churned):
    snapshot = churned[0].snapshot()
    unbroken, resumed = Dynamic(churned[0].settings, 0), Dynamic(churned[0].settings, 9)
    train(unbroken, "DiscreteCatch", 600)
    resumed.restore(snapshot)
    for agent in unbroken, resumed:
        train(agent, "DiscreteCatch", 200)
    assert resumed.snapshot().graph == unbroken.snapshot().graph != snapshot.graph


@given(obs=st.lists(st.floats(-1, 6), min_size=3, max_size=3), mask=st.lists(st.booleans(), min_size=3, max_size=3))
def test_an_explanation_adds_up_to_the_action(churned, obs, mask):
    agent, env, _ = churned
    policy, percept = agent.policy(env.signature, None, 0), Percept(np.array(obs), np.array(mask) | ~np.any(mask))
    action, q, focus, *_ = policy.explain(percept)
    assert action == policy.act(percept)
    assert list(q.values())[action] == max(np.array(list(q.values()))[percept.mask])
    assert sum(share.weight for share in focus) == pytest.approx(1 if focus else 0)
    assert {name: sum(share.contribution[name] for share in focus) for name in q} == pytest.approx(q)


def test_tasks_share_concepts_by_name_and_only_where_all_their_sensors_are():
    agent = one_at_a_time()
    teach(agent, [1, 2, 3, 4], 5, action=1)
    shuffled = Signature(tuple(map(Sensor, "edcba")), ("y", "new"))
    explanation = agent.policy(shuffled, None, 0).explain(Percept(np.array([9.0, 4, 3, 2, 1]), ALL[:2]))
    assert explanation.q == {"y": 5, "new": 0}
    fewer = replace(SIGNATURE, sensors=SIGNATURE.sensors[:3])
    assert agent.policy(fewer, None, 0).explain(Percept(np.array([1.0, 2, 3]), ALL)).focus == ()


def test_forgetting_removes_a_task_but_for_what_another_needs():
    agent = Dynamic(DynamicSettings(batch_size=8, epsilon_steps=50, initial_width=0.2), 0)
    train(agent, "Berry", 100)
    berries = set(agent.network.ids.tolist())
    grid = train(agent, "Grid", 200)
    tiles = set(agent.network.ids.tolist()) - berries
    noisy = train(agent, "NoisyBerry", 200)
    before = evaluate_agent(agent, noisy, "NoisyBerry", 100)
    agent.take_events()

    agent.forget([range(300)], berries | tiles)
    left = {concept.id for concept in agent.snapshot().graph.concepts}
    assert left & berries and berries - left and not left & tiles
    assert {event.concept for event in agent.take_events() if event.kind == "removed"} == (berries | tiles) - left
    assert agent.size()["experience"] == 200
    assert evaluate_agent(agent, noisy, "NoisyBerry", 100) == before
    assert agent.policy(grid.signature, "Grid", 0).explain(grid.reset(0)).focus == ()


def test_refuses_what_it_cannot_learn_from():
    with pytest.raises(LifelongError, match="rewards up to 1e"):
        teach(one_at_a_time(), [0, 0, 0, 0], 1e20)
    with pytest.raises(ValueError, match="below width_threshold"):
        DynamicSettings(initial_width=0.5)


def test_readings_beyond_float32_leave_the_values_finite():
    agent = one_at_a_time(activation_threshold=0)
    for reading in 1e99, -1e99, 3e38, 0, 1e99:
        teach(agent, [reading, 0, 0, 0], 10 * np.sign(reading) + 0.5)
    assert len(agent.network) > 1 and np.isfinite(agent.network.trained).all()
