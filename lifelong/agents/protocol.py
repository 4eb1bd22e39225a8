"""The one protocol that serves our agent, every baseline and a user's own."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

from pydantic import BaseModel, ConfigDict

from lifelong.graph import Event, Explanation, Forecast
from lifelong.percepts import Action, Percept, Signature, Transition
from lifelong.snapshot import Snapshot


class Settings(BaseModel):
    """An agent's settings: checked once, and saved with the run."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Actor(Protocol):
    """The greedy policy for one task. It never changes the agent, and is valid until the agent next learns."""

    def act(self, percept: Percept) -> Action:
        """The index of an allowed action, or a continuous one."""

    def observe(self, transition: Transition) -> None:
        """Update the disposable belief about which world this is. It lasts across episodes."""


class Agent(Protocol):
    """A learner. Its class is called as `Class(settings, seed)`, with the settings of the whole life.

    `label` is the task's name, or None when the life has no labels. A label never met counts as none.
    An agent that cannot work without labels sets `needs_labels = True` on its class. One that cannot change some
    settings once it has trained names them in `fixed_settings`, and sets `fixed_for_each_task` if tasks have their own.

    One that sets `continuous_actions = True` is also given tasks whose signature is `continuous`. There it returns an
    array of shape (actions,) within the bounds, and a transition holds that array as rounded to the Box's dtype.
    The bounds are those of the signature at hand: an edit of the environment may move them under the same label.
    If it takes no others, it also sets `discrete_actions = False`.
    """

    Settings: ClassVar[type[Any]]

    def begin_episode(self, signature: Signature, label: str | None, settings: Any) -> None:
        """Called before every training episode. `settings` are the stage's; without labels, the run's."""

    def act(self, percept: Percept) -> Action:
        """The index of an allowed action, or a continuous one, exploring."""

    def learn(self, transition: Transition) -> None:
        """Called once after every `act`. An episode's last transition is terminated or truncated."""

    def policy(self, signature: Signature, label: str | None, seed: int) -> Actor:
        """A greedy policy with a fresh belief, for any task, met or not, even in the middle of an episode."""

    def size(self) -> dict[str, int]:
        """Cheap counts, among `concepts`, `contexts`, `parameters`, `hidden_units` and `experience`."""

    def snapshot(self) -> Snapshot:
        """Give up the state between two episodes, changing nothing."""

    def restore(self, snapshot: Snapshot) -> None:
        """Take a state back, on a newly made agent."""


@runtime_checkable
class Resumable(Protocol):
    """An agent that can be saved after any `learn`, and so within a long episode.

    `begin_episode` may then come although the saved episode never ended, if that one cannot be taken up again.
    """

    def resume_episode(self, signature: Signature, label: str | None, settings: Any) -> None:
        """Called in place of `begin_episode`, with its arguments, to go on with the episode of a restored snapshot."""


@runtime_checkable
class ContextualAgent(Protocol):
    """An agent that tells worlds apart by itself, and knows which of them it met when."""

    def policy_learned_in(self, signature: Signature, steps: Sequence[range], seed: int) -> Actor:
        """As `policy` without a label, but sure at first that this is the world of these life steps, oldest first.

        It serves a user who names a task in a life without labels. No evaluation uses it.
        """

    def forget(
        self, steps: Sequence[range], born: set[int], spared: Iterable[Sequence[range]] = (), first_id: int = 1
    ) -> None:
        """As a `GraphAgent` does, but told the life steps of each task that is to be `spared`.

        No concept that it makes from now on has an id below `first_id`.
        """


@runtime_checkable
class GraphAgent(Protocol):
    """What an agent with a concept graph adds. Its policies are `Explainer`s."""

    def take_events(self) -> list[Event]:
        """The events since the last call, oldest first; called before each snapshot.

        `changed` and `used` need to be told only once between two calls, with the step of the first time; the store
        keeps the first of each for a concept in a stage, so provenance does not depend on how often it saves.
        """

    def forget(self, steps: Sequence[range], born: set[int]) -> None:
        """Drop the experience of these life steps, and the concepts that rest on it alone. The task bore `born`."""


@runtime_checkable
class IncrementalEraser(Protocol):
    """A `GraphAgent` that need not clear again what a checkpoint shares with its parent."""

    def restore_to_erase(self, snapshot: Snapshot, parent: Self | None) -> None:
        """In place of `restore`, on an agent that will `forget` once and be saved, and nothing else.

        `parent` has done so with the parent checkpoint, and is not used again.
        """


@runtime_checkable
class Rememberer(Protocol):
    """A policy whose actions may depend on the earlier steps of the episode."""

    def reset(self) -> None:
        """Begin a new episode, though no ending was observed."""


class Inside(NamedTuple):
    """A policy as a function of all that it reads, which is what rules are sought for."""

    policy: Any
    """It explains itself, and keeps no state."""
    signature: Signature
    """The task's, with a sensor for whatever else it reads."""
    embodied: Callable[[Actor], Actor]
    """Makes a policy for the task from one for that signature."""
    holding: Callable[[Percept], list[int]] | None = None
    """The ids of the concepts that hold, if their Q-vectors add up."""


@runtime_checkable
class Introspector(Protocol):
    def inside(self) -> Inside: ...


@runtime_checkable
class Explainer(Protocol):
    def explain(self, percept: Percept) -> Explanation:
        """The action that `act` takes here, with the values and the concepts behind it."""


@runtime_checkable
class Forecaster(Protocol):
    """A policy whose forecasts are too dear for every explanation. They are added where a user asks for one."""

    def forecast(self, percept: Percept) -> tuple[Forecast, ...]:
        """What a model of the world expects from each choice here."""
