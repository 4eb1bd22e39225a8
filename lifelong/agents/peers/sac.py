"""Soft actor-critic (Haarnoja et al. 2018), as Stable-Baselines3 has it."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from stable_baselines3 import SAC
from stable_baselines3.common.buffers import ReplayBuffer

from lifelong.agents.peers.learner import PeerLearner
from lifelong.agents.peers.models import reals
from lifelong.agents.peers.streams import RandomStreams
from lifelong.core.errors import LifelongError
from lifelong.percepts import Floats, Percept, Signature, Transition
from lifelong.snapshot import Snapshot

_COLUMNS = ("observations", "actions", "rewards", "next_observations", "dones")


class SACLearner(PeerLearner):
    """When the label or the signature changes, it starts with an empty memory and the warm-up anew."""

    def __init__(self, settings: Any, streams: RandomStreams) -> None:
        super().__init__(settings, streams)
        self._steps = 0
        """Since the last change of task."""

    def resume_episode(self, signature: Signature, label: str | None, settings: Any) -> None:
        view, capacity = self.view, self.settings.memory
        super().resume_episode(signature, label, settings)
        if self.view != view:
            self._steps = 0
        if (self.view, settings.memory) != (view, capacity):
            self._empty_memory()
        self.model.replay_buffer = self._memory
        # The memory holds the sensors' own values. The library's hook for normalising encodes them when drawn.
        encode = partial(self.layout.encode, self.view)
        self.model._vec_normalize_env = SimpleNamespace(normalize_obs=encode, normalize_reward=np.asarray)

    def learn(self, life_step: int, transition: Transition) -> None:
        settings, reward, done = self.settings, np.array(transition.reward), np.array(transition.terminated)
        self._life_steps[self._memory.pos] = life_step
        self._memory.add(transition.before.obs, transition.after.obs, self._chosen, reward, done, [{}])
        self._steps += 1
        if self._steps > settings.warmup_steps and self._steps % settings.train_every_steps == 0:
            self._train(settings.gradient_steps, settings.batch_size)

    def experience(self) -> int:
        return self._memory.size()

    def snapshot(self, name: str) -> Snapshot:
        rows = self._by_age(self._memory.size())
        table = {"step": self._life_steps[rows]} | {key: getattr(self._memory, key)[rows] for key in _COLUMNS}
        values = {f"{name}.memory": {"steps": self._steps, "next_row": self._memory.pos}}
        return super().snapshot(name).joined([Snapshot(values=values, experience={name: table} if len(rows) else {})])

    def restore(self, snapshot: Snapshot, name: str) -> None:
        super().restore(snapshot, name)
        self._empty_memory()
        values = snapshot.values[f"{name}.memory"]
        self._steps, self._memory.pos = values["steps"], values["next_row"]
        if table := snapshot.experience.get(name):
            rows = self._by_age(len(table["step"]))
            self._life_steps[rows], self._memory.full = table["step"], len(rows) == self.settings.memory
            for key in _COLUMNS:
                getattr(self._memory, key)[rows] = table[key]

    def _by_age(self, size: int) -> Any:
        return np.roll(np.arange(size), -self._memory.pos)

    def _empty_memory(self) -> None:
        capacity, sensors = self.settings.memory, len(self.signature.sensors)
        try:
            self._memory = ReplayBuffer(capacity, reals(sensors, np.float64), self.model.action_space, "cpu")
        except MemoryError as error:
            raise LifelongError(f"No room for {capacity:,} steps of {sensors} sensors. Lower `memory`.") from error
        self._life_steps = np.zeros(capacity, np.int64)

    def _build(self) -> Any:
        return self._model(SAC, buffer_size=1, tau=self.settings.target_rate, ent_coef=self.settings.entropy_weight)

    def _explore(self, inputs: Floats, percept: Percept) -> Any:
        self.model._last_obs, self.model.num_timesteps = inputs, self._steps
        (action,), self._chosen = self.model._sample_action(self.settings.warmup_steps)
        return action
