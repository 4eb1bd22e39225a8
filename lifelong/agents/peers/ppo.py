"""Proximal policy optimisation (Schulman et al. 2017): Stable-Baselines3's, or sb3-contrib's with action masks."""

from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.running_mean_std import RunningMeanStd

from lifelong.agents.peers.learner import PeerLearner, encoded, masking
from lifelong.agents.peers.streams import RandomStreams
from lifelong.percepts import Floats, Percept, Signature, Transition
from lifelong.snapshot import Snapshot

REWARD_CLIP, VARIANCE_FLOOR = 10.0, 1e-8
"""Those of the library's `VecNormalize`."""


class PPOLearner(PeerLearner):
    """Trains whenever it has a whole rollout. One goes on across tasks, so that short stages teach too."""

    def __init__(self, settings: Any, streams: RandomStreams) -> None:
        super().__init__(settings, streams)
        self._rollout: list[dict[str, Any]] = []
        self._spreads: list[RunningMeanStd] = []
        """For each view, of the discounted sum of an episode's rewards so far."""
        self._discounted = 0.0

    def begin_episode(self, signature: Signature, label: str | None, settings: Any) -> None:
        """An episode that never ended counts as truncated where it stopped."""
        super().begin_episode(signature, label, settings)
        self._spreads += [RunningMeanStd() for _ in range(len(self.layout.views) - len(self._spreads))]
        self._discounted = 0.0
        if self._rollout:
            self._rollout[-1]["over"] = True
            if added := len(self.layout.inputs) - self._rollout[-1]["inputs"].shape[1]:
                for row in self._rollout:
                    row |= {key: np.pad(row[key], ((0, 0), (0, added))) for key in ("inputs", "next_inputs")}

    def learn(self, life_step: int, transition: Transition) -> None:
        outcome = {
            "step": life_step,
            "reward": self._scaled(np.float32(transition.reward)),
            "next_inputs": encoded(self.layout, self.view, transition.after.obs),
            "terminated": transition.terminated,
            "over": transition.terminated or transition.truncated,
        }
        self._rollout.append(self._choice | outcome)
        if len(self._rollout) >= self.settings.rollout_steps:
            self._fill_buffer(self._rollout[-self.settings.rollout_steps :])
            self._rollout = []
            self._train()

    def experience(self) -> int:
        return len(self._rollout)

    def snapshot(self, name: str) -> Snapshot:
        spreads = [[float(each.mean), float(each.var), each.count] for each in self._spreads]
        values = {f"{name}.rewards": {"spreads": spreads, "discounted": self._discounted}}
        rows = self._rollout
        tables = {name: {key: np.array([row[key] for row in rows]) for key in rows[0]}} if rows else {}
        return super().snapshot(name).joined([Snapshot(values=values, experience=tables)])

    def restore(self, snapshot: Snapshot, name: str) -> None:
        super().restore(snapshot, name)
        rewards, table = snapshot.values[f"{name}.rewards"], snapshot.experience.get(name, {})
        self._rollout = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
        self._discounted = rewards["discounted"]
        self._spreads = [RunningMeanStd() for _ in rewards["spreads"]]
        for spread, moments in zip(self._spreads, rewards["spreads"], strict=True):
            spread.mean, spread.var, spread.count = moments

    def _build(self) -> Any:
        settings = self.settings
        return self._model(
            PPO if self.signature.continuous else MaskablePPO,
            n_steps=settings.rollout_steps,
            n_epochs=settings.epochs,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip_range,
            ent_coef=settings.entropy_weight,
            vf_coef=settings.value_weight,
            max_grad_norm=settings.max_gradient_norm,
        )

    @torch.no_grad()
    def _explore(self, inputs: Floats, percept: Percept) -> Any:
        """It learns from its draw, also where that is clipped to the bounds."""
        drawn = self.model.policy(torch.from_numpy(inputs), **masking(self.signature, percept.mask))
        action, value, log_prob = (each.numpy() for each in drawn)
        self._choice = {"inputs": inputs, "mask": percept.mask, "action": action, "value": value, "log_prob": log_prob}
        return action[0]

    def _scaled(self, reward: np.float32) -> np.float32:
        if not self.settings.scale_rewards:
            return reward
        spread = self._spreads[self.view]
        self._discounted = self._discounted * self.settings.discount + float(reward)
        spread.update(np.array([self._discounted]))
        return np.float32(np.clip(reward / np.sqrt(spread.var + VARIANCE_FLOOR), -REWARD_CLIP, REWARD_CLIP))

    @torch.no_grad()
    def _fill_buffer(self, rows: list[dict[str, Any]]) -> None:
        """As the library's `collect_rollouts` does: a truncated episode's last reward gains the value that was left."""

        def next_value(row: dict[str, Any]) -> torch.Tensor:
            return self.model.policy.predict_values(torch.from_numpy(row["next_inputs"]))

        buffer, over = self.model.rollout_buffer, True
        buffer.reset()
        for row in rows:
            reward = row["reward"]
            if row["over"] and not row["terminated"]:
                reward += (self.settings.discount * next_value(row)).numpy()[0, 0]
            value, log_prob = torch.from_numpy(row["value"]), torch.from_numpy(row["log_prob"])
            buffer.add(
                row["inputs"], row["action"], reward, over, value, log_prob, **masking(self.signature, row["mask"])
            )
            over = row["over"]
        buffer.compute_returns_and_advantage(next_value(rows[-1]), np.array([over]))
