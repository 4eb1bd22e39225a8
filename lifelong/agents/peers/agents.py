"""The agents `ppo` and `sac`. Each has a learner for every list of actions that it has met."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch

from lifelong.agents.parts.replay import check_reward
from lifelong.agents.parts.versions import StateVersions
from lifelong.agents.parts.warmup import dry_run
from lifelong.agents.peers.learner import PeerLearner, divergence_explained
from lifelong.agents.peers.ppo import PPOLearner
from lifelong.agents.peers.sac import SACLearner
from lifelong.agents.peers.settings import PPOSettings, SACSettings
from lifelong.agents.peers.streams import RandomStreams
from lifelong.agents.protocol import Actor
from lifelong.agents.random import RandomPolicy
from lifelong.percepts import Action, Percept, Signature, Transition
from lifelong.snapshot import Snapshot

VERSIONS = StateVersions()


class PeerAgent:
    """Fine-tunes through the curriculum. With labels, the label is one of its inputs."""

    Settings: ClassVar[type[Any]]
    continuous_actions = True
    fixed_settings = ("hidden", "standardise")
    _kind: ClassVar[type[PeerLearner]]
    _quick: ClassVar[dict[str, int]]
    """Settings under which it trains within its first few steps."""

    def __init__(self, settings: Any, seed: int) -> None:
        torch.set_num_threads(1)  # As for the DQNs: no slower, and the same on any number of cores.
        self._settings = settings
        self._streams = RandomStreams(seed)
        self._step = 0
        self.learners: dict[tuple[str, ...], PeerLearner] = {}

    @classmethod
    def warm_up(cls, notify: Callable[[], None]) -> None:
        dry_run(cls, cls.Settings(hidden=(2,), **cls._quick), notify, continuous=True)

    def begin_episode(self, signature: Signature, label: str | None, settings: Any) -> None:
        if signature.actions not in self.learners:
            self.learners[signature.actions] = self._kind(settings, self._streams)
        self._learner = self.learners[signature.actions]
        self._learner.begin_episode(signature, label, settings)

    def resume_episode(self, signature: Signature, label: str | None, settings: Any) -> None:
        self._learner = self.learners[signature.actions]
        self._learner.resume_episode(signature, label, settings)

    def act(self, percept: Percept) -> Action:
        with divergence_explained():
            return self._learner.act(percept)

    def learn(self, transition: Transition) -> None:
        check_reward(transition.reward)
        with divergence_explained():
            self._learner.learn(self._step, transition)
        self._step += 1

    def policy(self, signature: Signature, label: str | None, seed: int) -> Actor:
        learner = self.learners.get(signature.actions)
        return learner.policy(signature, label) if learner else RandomPolicy(signature, seed)

    def size(self) -> dict[str, int]:
        policies = [learner.model.policy for learner in self.learners.values()]
        return {
            "parameters": sum(
                parameter.numel()
                for policy in policies
                for name, parameter in policy.named_parameters()
                if not name.startswith("critic_target")
            ),
            "experience": sum(learner.experience() for learner in self.learners.values()),
        }

    def snapshot(self) -> Snapshot:
        own = Snapshot(VERSIONS.current, {"step": self._step, "learners": len(self.learners)})
        parts = [learner.snapshot(f"network{index}") for index, learner in enumerate(self.learners.values())]
        return own.joined([self._streams.snapshot(), *parts])

    def restore(self, snapshot: Snapshot) -> None:
        snapshot = VERSIONS.upgraded(snapshot)
        self._step = snapshot.values["step"]
        for index in range(snapshot.values["learners"]):
            learner = self._kind(self._settings, self._streams)
            learner.restore(snapshot, f"network{index}")
            self.learners[learner.signature.actions] = learner
        self._streams.restore(snapshot)  # Last, as making the models has drawn from them.


class PPOAgent(PeerAgent):
    Settings = PPOSettings
    _kind = PPOLearner
    _quick = {"rollout_steps": 2, "batch_size": 2, "epochs": 1}


class SACAgent(PeerAgent):
    Settings = SACSettings
    discrete_actions = False
    _kind = SACLearner
    _quick = {"warmup_steps": 3, "batch_size": 2, "memory": 4}
