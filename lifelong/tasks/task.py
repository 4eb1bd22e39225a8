"""What a task, a stage and a curriculum are, once they have been read and checked."""

from dataclasses import dataclass, field, fields
from typing import Any

AgentTables = dict[str, dict[str, Any]]

WRAPPER_EXAMPLE = '{ name = "gymnasium.wrappers:FrameStackObservation", kwargs = { stack_size = 4 } }'
PYTHON_OBJECT = "Python object "
"""Begins the `env` of a task that no name can make again."""


@dataclass(frozen=True)
class Task:
    """A named environment with its arguments. All fields but `maker` are JSON values."""

    name: str
    env: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    wrappers: list[Any] = field(default_factory=list)
    """Each is `module:Name` or, if it has arguments, `{"name": ..., "kwargs": ...}`."""
    max_episode_steps: int | None = None
    bins: int | None = None
    sensors: list[str] | None = None
    actions: list[str] | None = None
    channels: list[str] | None = None
    score_range: list[float] | None = None
    eval_episodes: int | None = None
    eval_steps: int | None = None
    folder: str | None = None
    """Where the user's own modules are looked for."""

    # A life works these out when it first meets the task.
    prefix: str | None = None
    """Begins the default names of sensors and actions. The variants of a family have the same."""
    limit: int | None = None
    """Where episodes are cut if neither the curriculum nor the registry gives a limit."""
    horizon: int | None = None
    """Where evaluation cuts episodes that are too long to play whole."""
    random_steps: int = 1
    """The length of a random episode."""
    episode_steps: int = 0
    """That of a full-length one: the stated limit, or else a random one's."""
    seeded: bool = False
    """Whether a seed is known to determine its episodes."""
    alone: bool = False
    """Whether another instance might disturb an episode that is under way."""
    only_object: bool = False
    """Whether the object that was given behaves otherwise than what `env` names."""
    afforded_steps: int | None = None
    """Stands for `eval_steps` where the user says nothing of evaluation."""

    maker: Any = field(default=None, compare=False, repr=False)
    """An environment, or what makes one, given in Python. While it is at hand, it is used in place of `env`."""

    def definition(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name != "maker"}

    def wrapping(self) -> list[tuple[str, dict[str, Any]]]:
        """Each wrapper's name and arguments, innermost first."""
        return [(each, {}) if isinstance(each, str) else (each["name"], each["kwargs"]) for each in self.wrappers]

    def imports(self) -> list[str]:
        """The code that making it by name runs, as `module:Name`."""
        named = ":" in self.env and not self.env.startswith(PYTHON_OBJECT)
        return [*([self.env] if named else []), *(name for name, _ in self.wrapping())]


IDENTITY = ("env", "kwargs", "wrappers", "max_episode_steps", "bins", "sensors", "actions")
"""The fields that make a task what it is. The others say how it is measured and found."""


@dataclass(frozen=True)
class Stage:
    """One stretch of training on one task, for a number of either steps or episodes."""

    task: str
    steps: int | None = None
    episodes: int | None = None
    eval_every_steps: int | None = None
    eval_all_every_steps: int | None = None
    agent: AgentTables = field(default_factory=dict)
    """This stage's settings, by agent."""


@dataclass(frozen=True)
class Curriculum:
    """Stages in order, and their tasks by name. A task that no stage names is only evaluated."""

    name: str
    tasks: dict[str, Task]
    stages: list[Stage]
    description: str = ""
    agent: AgentTables = field(default_factory=dict)
    """Settings for all stages, by agent."""
    folder: str | None = None
    """Where its file lies."""
