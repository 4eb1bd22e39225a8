"""Grid: a short walk to a delayed reward (Eriksson and Westlund Gotby, section 3.4.3)."""

from typing import Any

import numpy as np
from PIL.ImageDraw import ImageDraw

from lifelong.envs.base import INK, PAPER, NamedEnv, Reset, Step, box

START, GOAL = (0, 0), (2, 2)
TILES = {START: "B", (1, 0): "B", (2, 0): "R", (2, 1): "G", GOAL: "*"}
"""By column and row, from the top left."""
COLOURS = {"R": (1, 0, 0), "G": (0, 1, 0), "B": (0, 0, 1), "*": (1, 1, 0)}
MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))


class Grid(NamedEnv):
    """A corridor of blue, blue, red and green tiles to the goal: right, right, down, down.

    Observation: the red, green and blue of the tile underfoot, so the two blue tiles look alike.
    Actions: left, right, up, down. Reward: -0.1 for walking into a wall, and 10 - 0.1 t for the goal at step t.
    The episode terminates at the goal; the registered environment truncates it after 100 steps.
    """

    sensor_names = ("red", "green", "blue")
    action_names = ("left", "right", "up", "down")

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self.observation_space = box([0] * 3, [1] * 3)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        super().reset(seed=seed)
        self.place, self.steps = START, 0
        return np.array(COLOURS[TILES[START]], np.float32), {}

    def step(self, action: int) -> Step:
        self.steps += 1
        across, down = MOVES[action]
        ahead = (self.place[0] + across, self.place[1] + down)
        if ahead in TILES:
            self.place = ahead
            reward = 10 - 0.1 * self.steps if ahead == GOAL else 0.0
        else:
            reward = -0.1
        return np.array(COLOURS[TILES[self.place]], np.float32), reward, self.place == GOAL, False, {}

    def text(self) -> str:
        cells = {place: f"[{tile}]" if place == self.place else f" {tile} " for place, tile in TILES.items()}
        return "\n".join("".join(cells.get((column, row), "   ") for column in range(3)) for row in range(3))

    def draw(self, pen: ImageDraw) -> None:
        for (column, row), tile in TILES.items():
            colour = tuple(70 + 150 * part for part in COLOURS[tile])
            pen.rectangle((100 * column, 100 * row, 100 * column + 99, 100 * row + 99), colour, PAPER, 2)
        pen.circle((100 * self.place[0] + 50, 100 * self.place[1] + 50), 24, PAPER, INK, 3)
