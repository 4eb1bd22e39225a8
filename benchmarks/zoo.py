"""Stable-Baselines3's DQN and PPO with the RL Baselines3 Zoo's settings (its hyperparams/dqn.yml and ppo.yml)."""

from dataclasses import dataclass
from typing import Any

import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecNormalize


@dataclass(frozen=True)
class Recipe:
    steps: int
    """The Zoo's budget. Schedules run over it, so pass it to `learn` and stop early from a callback."""
    arguments: dict[str, Any]
    envs: int = 1
    normalise: bool = False


def _falling(start: float) -> LinearSchedule:
    return LinearSchedule(start, 0.0, 1.0)


_HIDDEN = (256, 256)
_ACROBOT_AND_LANDER = Recipe(
    100_000,
    {
        "learning_rate": 6.3e-4,
        "batch_size": 128,
        "buffer_size": 50_000,
        "learning_starts": 0,
        "gamma": 0.99,
        "target_update_interval": 250,
        "train_freq": 4,
        "gradient_steps": 4,
        "exploration_fraction": 0.12,
        "exploration_final_eps": 0.1,
    },
)

RECIPES: dict[str, dict[str, Recipe]] = {
    "dqn": {
        "CartPole-v1": Recipe(
            50_000,
            {
                "learning_rate": 2.3e-3,
                "batch_size": 64,
                "buffer_size": 100_000,
                "learning_starts": 1000,
                "gamma": 0.99,
                "target_update_interval": 10,
                "train_freq": 256,
                "gradient_steps": 128,
                "exploration_fraction": 0.16,
                "exploration_final_eps": 0.04,
            },
        ),
        "Acrobot-v1": _ACROBOT_AND_LANDER,
        "MountainCar-v0": Recipe(
            120_000,
            {
                "learning_rate": 4e-3,
                "batch_size": 128,
                "buffer_size": 10_000,
                "learning_starts": 1000,
                "gamma": 0.98,
                "target_update_interval": 600,
                "train_freq": 16,
                "gradient_steps": 8,
                "exploration_fraction": 0.2,
                "exploration_final_eps": 0.07,
            },
        ),
        "LunarLander-v3": _ACROBOT_AND_LANDER,
    },
    "ppo": {
        "CartPole-v1": Recipe(
            100_000,
            {
                "n_steps": 32,
                "batch_size": 256,
                "gae_lambda": 0.8,
                "gamma": 0.98,
                "n_epochs": 20,
                "learning_rate": _falling(0.001),
                "clip_range": _falling(0.2),
            },
            envs=8,
        ),
        "Acrobot-v1": Recipe(
            1_000_000, {"n_steps": 256, "gae_lambda": 0.94, "gamma": 0.99, "n_epochs": 4}, envs=16, normalise=True
        ),
        "MountainCar-v0": Recipe(
            1_000_000, {"n_steps": 16, "gae_lambda": 0.98, "gamma": 0.99, "n_epochs": 4}, envs=16, normalise=True
        ),
        "LunarLander-v3": Recipe(
            1_000_000,
            {"n_steps": 1024, "batch_size": 64, "gae_lambda": 0.98, "gamma": 0.999, "n_epochs": 4, "ent_coef": 0.01},
            envs=16,
        ),
    },
}


def build(algorithm: str, env_id: str, seed: int) -> BaseAlgorithm:
    """An untrained "dqn" or "ppo" on one thread. Train it with `learn(RECIPES[algorithm][env_id].steps)`."""
    torch.set_num_threads(1)
    recipe = RECIPES[algorithm][env_id]
    env: VecEnv = make_vec_env(env_id, recipe.envs, seed)
    if recipe.normalise:
        env = VecNormalize(env, gamma=recipe.arguments["gamma"])
    if algorithm == "ppo":
        return PPO("MlpPolicy", env, seed=seed, device="cpu", **recipe.arguments)
    return DQN("MlpPolicy", env, seed=seed, device="cpu", policy_kwargs={"net_arch": list(_HIDDEN)}, **recipe.arguments)


def greedy(model: BaseAlgorithm, obs: Any) -> Any:
    """The model's greedy action for a raw observation, or its actions for a batch of them."""
    if normaliser := model.get_vec_normalize_env():
        obs = normaliser.normalize_obs(obs)
    return model.predict(obs, deterministic=True)[0]


def dqn_settings(env_id: str) -> dict[str, Any]:
    """The Zoo's DQN in the words of our `dqn` agent."""
    recipe = RECIPES["dqn"][env_id]
    names = {
        "learning_rate": "learning_rate",
        "batch_size": "batch_size",
        "memory": "buffer_size",
        "warmup_steps": "learning_starts",
        "discount": "gamma",
        "target_every_steps": "target_update_interval",
        "train_every_steps": "train_freq",
        "gradient_steps": "gradient_steps",
        "epsilon_end": "exploration_final_eps",
    }
    return {ours: recipe.arguments[theirs] for ours, theirs in names.items()} | {
        "epsilon_steps": round(recipe.arguments["exploration_fraction"] * recipe.steps),
        "hidden": list(_HIDDEN),
        "loss": "huber",
        "lookahead_steps": 1,
        "double": False,
        "standardise": False,
    }
