"""Environments that misbehave."""

import sys

import gymnasium
import pytest
from toy_envs import Cue

from lifelong import LifelongError


@pytest.fixture
def train(life, monkeypatch):
    def with_methods(agent="random", **methods):
        spec = gymnasium.envs.registration.EnvSpec("Unruly-v0", type("Unruly", (Cue,), methods))
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return life.train(env=spec.id, steps=5, agent=agent, eval_episodes=1)

    return with_methods


@pytest.mark.parametrize("method", ["__init__", "reset", "step"])
def test_leaving_the_program_is_a_failure(train, method):
    with pytest.raises(LifelongError, match="Unruly-v0.*SystemExit"):
        train(**{method: lambda *_, **__: sys.exit(0)})


@pytest.mark.parametrize("result", [[0.0, 1.0], ([0.0], None), None])
def test_a_reset_without_info_is_named(train, result):
    with pytest.raises(LifelongError, match="reset must return an observation and a dict"):
        train(reset=lambda *_, **__: result)


def test_a_failure_to_close_costs_nothing(train, caplog):
    assert train(close=lambda _: 1 / 0)["stages"][0]["steps"] == 5
    assert "could not be closed" in caplog.text


@pytest.mark.parametrize("agent", ["dqn", "dynamic"])
def test_rewards_that_float32_cannot_square_are_refused(train, agent):
    with pytest.raises(LifelongError, match=r"rewards up to 1e\+15"):
        train(agent, step=lambda *_: ([0.0], 1e30, True, False, {}))
