"""The DQN family's arithmetic, against torch's autograd and optimiser, and what sets its members apart."""

import copy

import numpy as np
import pytest
import torch

from lifelong.agents.dqn import DQN, EWCDQN, PerTaskDQN, ReplayDQN
from lifelong.agents.dqn.network import MLP
from lifelong.percepts import Image, Percept, Sensor, Signature, Transition

SIGNATURE = Signature((Sensor("x"), Sensor("y")), ("a", "b"))
BOTH = np.ones(2, bool)
SMALL = {"hidden": (16,), "batch_size": 16, "warmup_steps": 0, "epsilon_steps": 50, "learning_rate": 0.01}


def as_module(network):
    modules = []
    for weight, bias in network.layers:
        linear = torch.nn.Linear(*weight.shape)
        linear.load_state_dict({"weight": weight.T, "bias": bias})
        modules += [linear, torch.nn.ReLU()]
    return torch.nn.Sequential(*modules[:-1])


def flattened(tensors):
    return torch.cat([tensor.detach().t().flatten() for tensor in tensors]).numpy()


def bandit(agent, settings, label, right, steps, rng, centre=0.0):
    """One-step episodes in which the action `right` pays 1."""
    for _ in range(steps):
        agent.begin_episode(SIGNATURE, label, settings)
        percept = Percept(rng.normal(centre, 0.3, 2), BOTH)
        action = agent.act(percept)
        agent.learn(Transition(percept, action, float(action == right), percept, True, False))


def values(agent, label, centre=0.0):
    return agent.policy(SIGNATURE, label, 0).values(Percept(np.full(2, centre), BOTH))


@pytest.mark.parametrize(
    "changes",
    [
        {"double": False, "loss": "huber"},
        {"double": True, "loss": "squared", "max_gradient_norm": 0.5},
        {"prioritised": True, "hidden": ()},
    ],
)
def test_updates_match_autograd_and_adam(changes):
    settings = DQN.Settings(**{"hidden": (5, 4), "warmup_steps": 99, "learning_rate": 0.05} | changes)
    agent, rng = DQN(settings, 0), np.random.default_rng(1)
    agent.begin_episode(SIGNATURE, None, settings)
    for step in range(40):
        before, after = Percept(rng.normal(size=2), BOTH), Percept(rng.normal(size=2), np.array([True, step % 3 > 0]))
        agent.learn(Transition(before, step % 2, rng.normal(0, 3), after, step % 5 == 0, False))
    learner = agent.learners[None]
    learner.networks["target"].randomise(rng)
    online, target = as_module(learner.networks["online"]), as_module(learner.networks["target"])
    optimiser = torch.optim.Adam(online.parameters(), 0.05)

    for _ in range(4):
        drawn = learner.memories["recent"].sample(64, learner.layout, copy.deepcopy(learner.rng), 0.5)
        batch = type(drawn)(*map(torch.from_numpy, drawn))
        with torch.no_grad():
            ratings = (online if settings.double else target)(batch.next_inputs)
            best = ratings.masked_fill(~batch.next_allowed, -torch.inf).argmax(1, keepdim=True)
            wanted = batch.rewards + batch.discounts * target(batch.next_inputs).gather(1, best)[:, 0]
        q = online(batch.inputs).gather(1, batch.actions[:, None])[:, 0]
        huber = torch.nn.functional.huber_loss(q, wanted, reduction="none")
        optimiser.zero_grad()
        (batch.weights * (huber if settings.loss == "huber" else (q - wanted) ** 2 / 2)).mean().backward()
        torch.nn.utils.clip_grad_norm_(online.parameters(), settings.max_gradient_norm)
        optimiser.step()
        learner._update()
        assert learner.networks["online"].flat.numpy() == pytest.approx(flattened(online.parameters()), abs=1e-4)


def test_prediction_and_fisher_information_match_autograd():
    network, fisher, rng = MLP((3, 6, 5, 2)), MLP((3, 6, 5, 2)), np.random.default_rng(0)
    network.randomise(rng)
    module, inputs, actions = as_module(network), torch.tensor(rng.normal(size=(7, 3))).float(), np.arange(7) % 2
    assert network.predict(inputs[0].numpy()) == pytest.approx(module(inputs[0]).detach().numpy(), abs=1e-6)
    network.add_squared_gradients(network.forward(inputs), torch.eye(2)[actions], fisher)
    taken = module(inputs)[np.arange(7), actions]
    gradients = [flattened(torch.autograd.grad(q, module.parameters(), retain_graph=True)) for q in taken]
    assert fisher.flat.numpy() == pytest.approx(np.square(gradients).mean(0), abs=1e-6)


@pytest.mark.parametrize(("terminated", "discounts"), [(True, [0.25, 0, 0]), (False, [0.25, 0.25, 0.5])])
def test_multi_step_returns_stop_at_the_episodes_end(terminated, discounts):
    settings = DQN.Settings(lookahead_steps=2, discount=0.5)
    agent, percepts = DQN(settings, 0), [Percept(np.full(2, float(step)), BOTH) for step in range(4)]
    agent.begin_episode(SIGNATURE, None, settings)
    for step, reward in enumerate([1.0, 10.0, 100.0]):
        last = step == 2
        agent.learn(Transition(percepts[step], 0, reward, percepts[step + 1], last and terminated, last))
    (table,) = agent.snapshot().experience.values()
    assert table["step"].tolist() == [0, 1, 2]
    assert table["reward"].tolist() == [6, 60, 100]
    assert table["next_obs"][:, 0].tolist() == [2, 3, 3]
    assert table["discount"].tolist() == discounts


def test_an_episode_that_never_ended_is_remembered_as_truncated_under_its_own_settings():
    settings = DQN.Settings(lookahead_steps=3, discount=0.5)
    first, percepts = DQN(settings, 0), [Percept(np.full(2, float(step)), BOTH) for step in range(3)]
    first.begin_episode(SIGNATURE, None, settings)
    for step, reward in enumerate([1.0, 10.0]):
        first.learn(Transition(percepts[step], 0, reward, percepts[step + 1], False, False))
    agent = DQN(DQN.Settings(), 0)
    agent.restore(first.snapshot())
    agent.begin_episode(SIGNATURE, None, DQN.Settings())
    (table,) = agent.snapshot().experience.values()
    assert [table[name].tolist() for name in ("step", "reward", "discount")] == [[0, 1], [6, 10], [0.25, 0.5]]


def test_growing_for_a_new_task_leaves_old_values_alone():
    settings = DQN.Settings(**SMALL)
    agent = DQN(settings, 0)
    bandit(agent, settings, "first", 0, 30, np.random.default_rng(0))
    before = values(agent, "first")
    agent.begin_episode(Signature((Sensor("z", 4), Sensor("x")), ("c", "a")), "second", settings)
    assert values(agent, "first") == pytest.approx(before)
    assert agent.size()["parameters"] == (2 + 1 + 4 + 1 + 1) * 16 + (16 + 1) * 3


@pytest.mark.parametrize(("kind", "remembers"), [(DQN, False), (ReplayDQN, True), (EWCDQN, True), (PerTaskDQN, True)])
def test_only_fine_tuning_forgets_a_conflicting_task(kind, remembers):
    settings, rng = kind.Settings(**SMALL), np.random.default_rng(0)
    agent = kind(settings, 0)
    bandit(agent, settings, "first", 0, 200, rng)
    bandit(agent, settings, "second", 1, 400, rng)
    assert values(agent, "second").argmax() == 1
    assert (values(agent, "first") == pytest.approx([1, 0], abs=0.3)) == remembers


@pytest.mark.parametrize(("kind", "remembers"), [(DQN, False), (ReplayDQN, True)])
def test_the_reservoir_remembers_without_labels(kind, remembers):
    settings, rng = kind.Settings(**SMALL, memory=50, standardise=False), np.random.default_rng(0)
    agent = kind(settings, 0)
    bandit(agent, settings, None, 0, 200, rng, centre=1.0)
    bandit(agent, settings, None, 1, 400, rng, centre=3.0)
    assert (values(agent, None, centre=1.0) == pytest.approx([1, 0], abs=0.3)) == remembers


def test_global_generators_are_left_alone():
    settings, before = DQN.Settings(**SMALL), (torch.get_rng_state(), np.random.get_state()[1:3])
    bandit(DQN(settings, 0), settings, None, 0, 20, np.random.default_rng(0))
    np.testing.assert_equal((torch.get_rng_state().numpy(), np.random.get_state()[1:3]), (before[0].numpy(), before[1]))


@pytest.mark.parametrize("heads", [False, True])
def test_heads_give_each_label_its_own_outputs(heads):
    settings = DQN.Settings(**SMALL, heads=heads)
    agent = DQN(settings, 0)
    for label in "first", "second":
        bandit(agent, settings, label, 0, 5, np.random.default_rng(0))
    assert agent.learners[None].networks["online"].sizes == (4, 16, 4 if heads else 2)
    assert values(agent, "never met").any() != heads


@pytest.mark.parametrize("categories", [0, 2, 3])
def test_the_network_for_images_matches_autograd(categories):
    sensors = (Sensor("fuel"), *(Sensor(f"cell{j}", categories) for j in range(60)))
    signature, rng = (
        Signature(sensors, ("a", "b"), images=(Image(1, (5, 6, 2), 0, ("x", "y")),)),
        np.random.default_rng(0),
    )
    agent = EWCDQN(settings := EWCDQN.Settings(hidden=(7,), heads=False), 0)
    agent.begin_episode(signature, "game", settings)
    learner, obs = agent.learners[None], rng.integers(categories or 4, size=(4, 61)).astype(float)
    network, gradient, fisher = learner.networks["online"], learner._gradient, learner.networks["fisher"]
    planes = torch.tensor(obs[:, 1:].reshape(4, 5, 6, 2)).permute(0, 3, 1, 2).float()
    if categories:
        planes = torch.stack([planes[:, p] == k for p in range(2) for k in range(1, categories)], 1).float()
    weight, bias = (each.clone().requires_grad_() for each in network._filters.layers[0])
    maps = torch.conv2d(planes, weight.T.reshape(16, -1, 3, 3), bias).relu().permute(0, 2, 3, 1).flatten(1)
    expected = as_module(network._dense)(torch.cat([maps, torch.tensor(obs[:, :1]).float(), torch.ones(4, 1)], 1))
    inputs, slope = learner.layout.encode(0, obs), torch.eye(2)[[0, 1, 1, 0]]
    activations = network.forward(torch.from_numpy(inputs))
    assert activations[-1].numpy() == pytest.approx(expected.detach().numpy(), abs=1e-5)
    assert network.predict(inputs[0]) == pytest.approx(expected[0].detach().numpy(), abs=1e-5)
    network.backward(activations, slope, gradient)
    network.add_squared_gradients(activations, slope, fisher)
    rows = [torch.autograd.grad(q, (weight, bias), retain_graph=True) for q in (expected * slope).sum(1)]
    rows = np.array([torch.cat([each.flatten() for each in row]).numpy() for row in rows])
    assert gradient._filters.flat.numpy() == pytest.approx(rows.sum(0), abs=1e-5)
    assert fisher._filters.flat.numpy() == pytest.approx((rows**2).mean(0), abs=1e-5)
