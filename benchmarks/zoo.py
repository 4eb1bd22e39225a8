"""Builds the peers of Stable-Baselines3 and sb3-contrib from their recipes."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from gymnasium import Env, make
from gymnasium.spaces import Box
from gymnasium.wrappers import RescaleAction
from sb3_contrib import CrossQ
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from benchmarks.recipes import DQN_HIDDEN, RECIPES, Recipe

ALGORITHMS = {"dqn": DQN, "ppo": PPO, "sac": SAC, "crossq": CrossQ}


def build(algorithm: str, recipe: Recipe, env_id: str, seed: int) -> BaseAlgorithm:
    """An untrained peer on one thread. Train it with `learn(recipe.steps)`."""
    torch.set_num_threads(1)
    wrapper = _rescaled if recipe.rescale else None
    env: VecEnv = make_vec_env(lambda: make(env_id), recipe.envs, seed, wrapper_class=wrapper)
    if recipe.normalise:
        env = VecNormalize(env, gamma=recipe.arguments.get("gamma", 0.99))
    # The library writes into `policy_kwargs`, which recipes share.
    return ALGORITHMS[algorithm]("MlpPolicy", env, seed=seed, device="cpu", **deepcopy(recipe.arguments))


def _rescaled(env: Env) -> Env:
    return RescaleAction(env, np.float32(-1), np.float32(1)) if isinstance(env.action_space, Box) else env


def greedy(model: BaseAlgorithm, obs: Any) -> Any:
    """The model's greedy action for a raw observation, or its actions for a batch of them, in the task's own units."""
    if normaliser := model.get_vec_normalize_env():
        obs = normaliser.normalize_obs(obs)
    actions, env = model.predict(obs, deterministic=True)[0], model.env.unwrapped.envs[0]
    return env.action(actions) if isinstance(env, RescaleAction) else actions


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
        "hidden": DQN_HIDDEN,
        "loss": "huber",
        "lookahead_steps": 1,
        "double": False,
        "standardise": False,
    }
