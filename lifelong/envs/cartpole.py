"""Gymnasium's CartPole with its physics as arguments."""

import math
from typing import Any

import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from PIL.ImageDraw import ImageDraw

from lifelong.envs.base import BLUE, INK, ORANGE, NamedEnv, Observation, Reset, Step, box, flag, number

SENSOR_SCALES = np.array([0.1, 0.5, 0.1, 0.8])
"""About each sensor's standard deviation under random play."""


class CartPole(NamedEnv):
    """Balance a pole on a cart. With no arguments it is CartPole-v1, step for step.

    `length` is half the pole's, as in Gymnasium. `reversed` swaps what the actions do.
    Observation: x, x_dot, angle and angle_dot, plus Gaussian `noise` as a share of `SENSOR_SCALES`.
    Actions: left, right. Reward: 1 a step. The episode terminates when the pole leans 12° or the cart is 2.4 from the
    middle; the registered environment truncates it after 500 steps.
    """

    metadata = {**NamedEnv.metadata, "render_fps": 50}
    sensor_names = ("x", "x_dot", "angle", "angle_dot")
    action_names = ("left", "right")
    picture_size = (480, 240)

    def __init__(
        self,
        length: float = 0.5,
        pole_mass: float = 0.1,
        cart_mass: float = 1.0,
        gravity: float = 9.8,
        force: float = 10.0,
        reversed: bool = False,
        noise: float = 0.0,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(render_mode)
        # Noise, a short pole or a strong push can carry a reading past Gymnasium's bounds.
        largest = float(np.finfo(np.float32).max)
        self.observation_space = box([-largest] * 4, [largest] * 4)
        self.noise = number("noise", noise, 0)
        self.physics = physics = CartPoleEnv()
        physics.length = number("length", length, 0.001)
        physics.masspole = number("pole_mass", pole_mass, 0.001)
        physics.masscart = number("cart_mass", cart_mass, 0.001)
        physics.gravity = number("gravity", gravity)
        physics.force_mag = number("force", force) * (-1 if flag("reversed", reversed) else 1)
        physics.total_mass = physics.masspole + physics.masscart
        physics.polemass_length = physics.masspole * physics.length

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        super().reset(seed=seed)
        self.physics.np_random = self.np_random
        obs, info = self.physics.reset(options=options)
        return self.sense(obs), info

    def step(self, action: int) -> Step:
        obs, reward, terminated, truncated, info = self.physics.step(action)
        return self.sense(obs), reward, terminated, truncated, info

    def sense(self, obs: Observation) -> Observation:
        if self.noise:
            return (obs + self.noise * SENSOR_SCALES * self.np_random.standard_normal(4)).astype(np.float32)
        return obs

    def pose(self) -> tuple[float, float]:
        """The cart's place, from 0 to 1 along the track, and the pole's angle."""
        x, _, angle, _ = np.asarray(self.physics.state).tolist()
        return min(max(0.5 + x / (2 * self.physics.x_threshold), 0), 1), angle

    def text(self) -> str:
        place, angle = self.pose()
        column = round(40 * place)
        pole = "|" if abs(angle) < 0.03 else "/" if angle > 0 else "\\"
        return f"{' ' * (column + 1)}{pole}\n{'-' * column}[_]{'-' * (40 - column)} {math.degrees(angle):+5.1f}°"

    def draw(self, pen: ImageDraw) -> None:
        place, angle = self.pose()
        x, reach = 30 + 420 * place, min(175 * self.physics.length, 185)
        pen.line((30, 205, 450, 205), INK)
        pen.rectangle((x - 24, 192, x + 24, 218), BLUE)
        pen.line((x, 195, x + reach * math.sin(angle), 195 - reach * math.cos(angle)), ORANGE, 7)
