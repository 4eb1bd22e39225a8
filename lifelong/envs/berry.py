"""Berry and Noisy Berry: eat it or leave it (Eriksson and Westlund Gotby, sections 3.4.1 and 3.4.2)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.ImageDraw import ImageDraw

from lifelong.envs.base import BLUE, INK, NamedEnv, Reset, Step, box, flag, number

EAT = 0


class Berry(NamedEnv):
    """One of six berries an episode. No single taste, and no weighted sum of them, gives its label away.

    Observation: sweet, sour and bitter, each 0 or 1, plus Gaussian `noise` (a standard deviation), clipped to [0, 1].
    Actions: eat, leave. Reward: +1 for the right one, else -1; `swapped` turns every label round.
    The episode terminates after one step.
    """

    sensor_names = ("sweet", "sour", "bitter")
    action_names = ("eat", "leave")
    picture_size = (300, 150)

    def __init__(self, swapped: bool = False, noise: float = 0.0, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self.observation_space = box([0] * 3, [1] * 3)
        self.noise = number("noise", noise, 0)
        berries, edible = self.harvest()
        self.berries = berries.astype(np.float32)
        self.edible = edible ^ flag("swapped", swapped)

    def harvest(self) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Every berry's tastes, and whether it should be eaten."""
        tastes = [(1, 0, 0), (1, 1, 0), (0, 1, 1), (0, 1, 0), (0, 0, 1), (1, 0, 1)]
        return np.array(tastes), np.repeat([True, False], 3)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        super().reset(seed=seed)
        self.berry = self.np_random.integers(len(self.berries))
        self.tastes = self.berries[self.berry]
        if self.noise:
            self.tastes = self.np_random.normal(self.tastes, self.noise).clip(0, 1).astype(np.float32)
        return self.tastes.copy(), {}

    def step(self, action: int) -> Step:
        reward = 1.0 if (action == EAT) == self.edible[self.berry] else -1.0
        return self.tastes.copy(), reward, True, False, {}

    def text(self) -> str:
        return "\n".join(
            f"{name:<7}{'#' * round(10 * taste):.<10} {taste:.2f}"
            for name, taste in zip(self.sensor_names, self.tastes.tolist(), strict=True)
        )

    def draw(self, pen: ImageDraw) -> None:
        for top, name, taste in zip((20, 60, 100), self.sensor_names, self.tastes.tolist(), strict=True):
            pen.text((15, top + 5), name, INK, font_size=16)
            pen.rectangle((80, top, 80 + 200 * taste, top + 30), BLUE)
            pen.rectangle((80, top, 280, top + 30), outline=INK)


class NoisyBerry(Berry):
    """Berry with four kinds in 100 varieties each, the same 400 in every run.

    A variety's tastes are Gaussian about its kind's (0.1 or 0.9, standard deviation 0.1), clipped to [0, 1].
    The first kind is sweet and not bitter, and its sourness is uniform in [0, 1]. The labels agree with Berry's.
    """

    def harvest(self) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        kinds = [(0.9, 0.5, 0.1), (0.1, 0.9, 0.9), (0.1, 0.9, 0.1), (0.9, 0.1, 0.9)]
        # Unlike a Generator's, RandomState's stream is the same in every version of numpy.
        random = np.random.RandomState(0)
        tastes = random.normal(np.repeat(kinds, 100, axis=0), 0.1).clip(0, 1)
        tastes[:100, 1] = random.uniform(size=100)
        return tastes, np.repeat([True, False], 200)
