"""Stable-Baselines3's models without an environment, and their weights as plain arrays."""

from typing import Any

import numpy as np
import torch
from gymnasium import Env
from gymnasium.spaces import Box, Discrete
from stable_baselines3.common.logger import Logger

from lifelong.percepts import Signature
from lifelong.snapshot import Columns


def reals(size: int, dtype: Any = np.float32) -> Box:
    return Box(-np.inf, np.inf, (size,), dtype)


def build(algorithm: Any, inputs: int, signature: Signature, rng: np.random.Generator, **arguments: Any) -> Any:
    """A model for the signature's actions. Continuous ones go from -1 to 1, and `rng` draws the random ones."""
    shapes: Any = Env()
    count = len(signature.actions)
    shapes.observation_space = reals(inputs)
    shapes.action_space = Box(-1, 1, (count,), seed=rng) if signature.continuous else Discrete(count)
    model = algorithm("MlpPolicy", shapes, device="cpu", **arguments)
    model.set_logger(Logger(None, []))
    return model


def weights(model: Any) -> dict[str, torch.Tensor]:
    """The live tensors, by name."""
    temperature = getattr(model, "log_ent_coef", None)
    return model.policy.state_dict() | ({} if temperature is None else {"log_ent_coef": temperature.detach()})


def model_state(model: Any) -> Columns:
    """Copies of the weights and of the optimisers' moments."""
    tensors = weights(model)
    for name, parameters in model.get_parameters().items():
        for index, moments in parameters.get("state", {}).items():
            tensors |= {f"{name}/{index}/{key}": moment for key, moment in moments.items()}
    return {name: tensor.numpy().copy() for name, tensor in tensors.items()}


def load_state(model: Any, state: Columns) -> None:
    """Whatever the model has a place for."""
    for name, tensor in weights(model).items():
        if name in state:
            tensor.copy_(torch.tensor(state[name]))
    parameters = model.get_parameters()
    for name, array in state.items():
        optimiser, *place = name.split("/")
        if place and optimiser in parameters:
            index, key = place
            parameters[optimiser]["state"].setdefault(int(index), {})[key] = torch.tensor(array)
    model.set_parameters(parameters, device="cpu")


def take_over(model: Any, smaller: Any) -> None:
    """Copy in the weights of a model with fewer inputs. The new inputs keep their random ones."""
    (kept,), (inputs,), old = smaller.observation_space.shape, model.observation_space.shape, weights(smaller)
    for name, tensor in weights(model).items():
        if name in old and old[name].shape == tensor.shape:
            tensor.copy_(old[name])
        elif name in old:
            # A critic reads the action after the inputs.
            tensor[:, :kept], tensor[:, inputs:] = old[name][:, :kept], old[name][:, kept:]
