"""Chance level: any allowed action, or any within the bounds, with equal probability."""

import numpy as np

from lifelong.agents.parts.versions import StateVersions
from lifelong.agents.protocol import Settings
from lifelong.percepts import Action, Percept, Signature, Transition, random_action, random_continuous
from lifelong.snapshot import Snapshot

VERSIONS = StateVersions()


class RandomPolicy:
    def __init__(self, signature: Signature, seed: int | np.random.Generator) -> None:
        self.signature, self.rng = signature, np.random.default_rng(seed)

    def act(self, percept: Percept) -> Action:
        if self.signature.bounds:
            return random_continuous(self.signature, self.rng)
        return random_action(percept.mask, self.rng.random())

    def observe(self, transition: Transition) -> None:
        pass


class RandomAgent:
    Settings = Settings
    continuous_actions = True

    def __init__(self, settings: object, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def begin_episode(self, signature: Signature, label: str | None, settings: object) -> None:
        self._chooser = RandomPolicy(signature, self._rng)

    resume_episode = begin_episode

    def act(self, percept: Percept) -> Action:
        return self._chooser.act(percept)

    def learn(self, transition: Transition) -> None:
        pass

    def policy(self, signature: Signature, label: str | None, seed: int) -> RandomPolicy:
        return RandomPolicy(signature, seed)

    def size(self) -> dict[str, int]:
        return {}

    def snapshot(self) -> Snapshot:
        return Snapshot(VERSIONS.current, {"rng": self._rng.bit_generator.state})

    def restore(self, snapshot: Snapshot) -> None:
        self._rng.bit_generator.state = VERSIONS.upgraded(snapshot).values["rng"]
