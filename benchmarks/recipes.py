"""The RL Baselines3 Zoo's settings (its hyperparams/*.yml), some of them for an earlier version of the task."""

from dataclasses import dataclass, replace
from typing import Any

from stable_baselines3.common.utils import LinearSchedule
from torch.nn import ReLU

ENDLESS = 10**9


@dataclass(frozen=True)
class Recipe:
    steps: int
    """The budget. Schedules run over it, so pass it to `learn` and stop early from a callback."""
    arguments: dict[str, Any]
    envs: int = 1
    normalise: bool = False
    """Observations and rewards."""
    rescale: bool = False
    """Continuous actions, to ±1."""


def _falling(start: float) -> LinearSchedule:
    return LinearSchedule(start, 0.0, 1.0)


def _tuned_ppo(*values: float, **more: Any) -> Recipe:
    """The Zoo has searched these for each task."""
    names = ("batch_size", "n_steps", "gamma", "learning_rate", "ent_coef", "clip_range", "n_epochs", "gae_lambda")
    arguments = dict(zip((*names, "max_grad_norm", "vf_coef"), values, strict=True))
    return Recipe(1_000_000, arguments | more, normalise=True)


def _mujoco(recipe: Recipe, swimmer_discount: float) -> dict[str, Recipe]:
    swimmer = replace(recipe, arguments=recipe.arguments | {"gamma": swimmer_discount})
    return {"HalfCheetah-v5": recipe, "Hopper-v5": recipe, "Walker2d-v5": recipe, "Swimmer-v5": swimmer}


DQN_HIDDEN = [256, 256]
_WIDE = {"net_arch": DQN_HIDDEN}
_WIDE_RELU = {"log_std_init": -2, "ortho_init": False, "activation_fn": ReLU, "net_arch": [256, 256]}
_PPO_LANDER = Recipe(
    1_000_000,
    {"n_steps": 1024, "batch_size": 64, "gae_lambda": 0.98, "gamma": 0.999, "n_epochs": 4, "ent_coef": 0.01},
    envs=16,
)
_CAR = {"buffer_size": 50_000, "train_freq": 32, "gradient_steps": 32, "gamma": 0.9999, "use_sde": True}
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
        "policy_kwargs": _WIDE,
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
                "policy_kwargs": _WIDE,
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
                "policy_kwargs": _WIDE,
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
        "LunarLander-v3": _PPO_LANDER,
        "LunarLanderContinuous-v3": _PPO_LANDER,
        "Pendulum-v1": Recipe(
            100_000,
            {"n_steps": 1024, "gamma": 0.9, "learning_rate": 1e-3, "use_sde": True, "sde_sample_freq": 4},
            envs=4,
        ),
        "MountainCarContinuous-v0": replace(
            _tuned_ppo(
                256,
                8,
                0.9999,
                7.77e-5,
                0.00429,
                0.1,
                10,
                0.9,
                5,
                0.19,
                use_sde=True,
                policy_kwargs={"log_std_init": -3.29, "ortho_init": False},
            ),
            steps=20_000,
        ),
        "Reacher-v5": _tuned_ppo(32, 512, 0.9, 1.04019e-4, 7.52585e-8, 0.3, 5, 1.0, 0.9, 0.950368),
        "InvertedDoublePendulum-v5": _tuned_ppo(512, 128, 0.98, 1.55454e-4, 1.05057e-6, 0.4, 10, 0.8, 0.5, 0.695929),
        "HalfCheetah-v5": _tuned_ppo(
            64, 512, 0.98, 2.0633e-5, 4.01762e-4, 0.1, 20, 0.92, 0.8, 0.58096, policy_kwargs=_WIDE_RELU
        ),
        "Hopper-v5": _tuned_ppo(
            32, 512, 0.999, 9.80828e-5, 2.29519e-3, 0.2, 5, 0.99, 0.7, 0.835671, policy_kwargs=_WIDE_RELU
        ),
        "Walker2d-v5": _tuned_ppo(32, 512, 0.99, 5.05041e-5, 5.85045e-4, 0.1, 20, 0.95, 1, 0.871923),
        "Swimmer-v5": Recipe(1_000_000, {"gamma": 0.9999}, normalise=True),
    },
    "sac": {
        "Pendulum-v1": Recipe(20_000, {"learning_rate": 1e-3}),
        "MountainCarContinuous-v0": Recipe(
            50_000,
            {
                **_CAR,
                "batch_size": 512,
                "ent_coef": 0.1,
                "tau": 0.01,
                "learning_starts": 0,
                "policy_kwargs": {"log_std_init": -3.67, "net_arch": [64, 64]},
            },
        ),
        "LunarLanderContinuous-v3": Recipe(
            500_000,
            {
                "learning_rate": _falling(7.3e-4),
                "tau": 0.01,
                "learning_starts": 10_000,
                "policy_kwargs": {"net_arch": [400, 300]},
            },
        ),
        **_mujoco(Recipe(1_000_000, {"learning_starts": 10_000}), 0.9999),
    },
    "crossq": {
        "Pendulum-v1": Recipe(20_000, {"policy_delay": 2, "policy_kwargs": {"net_arch": [256, 256]}}),
        "MountainCarContinuous-v0": Recipe(
            50_000,
            {
                **_CAR,
                "learning_rate": 7e-4,
                "policy_delay": 2,
                "policy_kwargs": {"use_expln": True, "log_std_init": -1, "net_arch": [64, 64]},
            },
        ),
        "LunarLanderContinuous-v3": Recipe(200_000, {"learning_starts": 10_000}),
        **_mujoco(
            Recipe(
                5_000_000,
                {"learning_starts": 5_000, "policy_kwargs": {"net_arch": {"pi": [256, 256], "qf": [2048, 2048]}}},
            ),
            0.999,
        ),
    },
}


def recipes_for(algorithm: str, env_id: str) -> dict[str, Recipe]:
    """The library's defaults and the Zoo's settings; where it has none, the defaults on normalised numbers."""
    # By default DQN explores for a tenth of its budget. This is a tenth of the Zoo's usual one.
    defaults = Recipe(ENDLESS, {"exploration_fraction": 10_000 / ENDLESS} if algorithm == "dqn" else {})
    if tuned := RECIPES[algorithm].get(env_id):
        return {"defaults": defaults, "zoo": tuned}
    return {"defaults": defaults, "normalised": replace(defaults, normalise=True, rescale=True)}
