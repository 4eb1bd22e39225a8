"""What PPO and SAC share: one model for one list of actions, whose inputs grow with the tasks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from lifelong.agents.parts.layout import Layout
from lifelong.agents.peers import models
from lifelong.agents.peers.streams import RandomStreams
from lifelong.core.errors import LifelongError
from lifelong.percepts import Action, Bools, Floats, Percept, Signature, Transition
from lifelong.snapshot import Snapshot


@contextmanager
def divergence_explained() -> Iterator[None]:
    """Torch's distributions refuse what a diverged network gives them."""
    try:
        yield
    except ValueError as error:
        if "to satisfy the constraint" not in str(error):
            raise
        raise LifelongError(
            "The agent's network has diverged. Lower its learning_rate, or scale the task's numbers down."
        ) from error


def encoded(layout: Layout, view: int, obs: Floats) -> Floats:
    """(1, inputs) in float64, which torch copies: its matrix products can round differently at another alignment."""
    return layout.encode(view, obs[None]).astype(np.float64)


def in_own_units(signature: Signature, action: Any) -> Action:
    """A model's action, as the task takes it."""
    if not signature.continuous:
        return int(action)
    low, high = np.array(signature.bounds).T
    return np.clip((low + high) / 2 + (high - low) / 2 * action, low, high)


def masking(signature: Signature, mask: Bools) -> dict[str, Bools]:
    """The argument by which sb3-contrib takes a mask."""
    return {} if signature.continuous else {"action_masks": mask}


class ModelPolicy:
    """The likeliest action. It ignores sensors that the model has never met."""

    def __init__(self, model: Any, signature: Signature, layout: Layout, view: int) -> None:
        self.model, self.signature, self.layout, self.view = model, signature, layout, view

    def inputs(self, percept: Percept) -> Floats:
        return encoded(self.layout, self.view, percept.obs)[:, : self.model.observation_space.shape[0]]

    def act(self, percept: Percept) -> Action:
        masks = masking(self.signature, percept.mask)
        with divergence_explained():
            (action,), _ = self.model.predict(self.inputs(percept), deterministic=True, **masks)
        return in_own_units(self.signature, action)

    def observe(self, transition: Transition) -> None:
        pass


class PeerLearner(ABC):
    """Takes the place of the library's loop."""

    def __init__(self, settings: Any, streams: RandomStreams) -> None:
        self.settings, self.streams = settings, streams
        self.layout = Layout(settings.standardise)
        self.model: Any = None
        self.view = -1

    def begin_episode(self, signature: Signature, label: str | None, settings: Any) -> None:
        self.resume_episode(signature, label, settings)

    def resume_episode(self, signature: Signature, label: str | None, settings: Any) -> None:
        """New settings or inputs take a new model. With new inputs Adam starts afresh, as the DQNs' does."""
        old, changed = self.model, settings != self.settings
        self.signature, self.view, self.settings = signature, self.layout.view(signature, label), settings
        grown = old is None or old.observation_space.shape != (len(self.layout.inputs),)
        if grown or changed:
            self.model = self._build()
            if not grown:
                models.load_state(self.model, models.model_state(old))
            elif old is not None:
                models.take_over(self.model, old)

    def act(self, percept: Percept) -> Action:
        self.layout.observe(self.view, percept.obs)
        with self.streams.lent_to_torch():
            action = self._explore(encoded(self.layout, self.view, percept.obs), percept)
        return in_own_units(self.signature, action)

    @abstractmethod
    def learn(self, life_step: int, transition: Transition) -> None: ...

    @abstractmethod
    def experience(self) -> int:
        """The number of transitions held."""

    def policy(self, signature: Signature, label: str | None) -> ModelPolicy:
        return ModelPolicy(self.model, signature, *self.layout.peek(signature, label))

    def snapshot(self, name: str) -> Snapshot:
        """The learner's part of an agent's snapshot, all under keys that begin with `name`."""
        values = {"layout": self.layout.state(), "view": self.view, "settings": self.settings.model_dump(mode="json")}
        arrays = {f"{name}.{key}": array for key, array in models.model_state(self.model).items()}
        return Snapshot(values={name: values}, arrays=arrays)

    def restore(self, snapshot: Snapshot, name: str) -> None:
        values, prefix = snapshot.values[name], f"{name}."
        self.layout, self.view = Layout.from_state(values["layout"]), values["view"]
        self.signature, _ = list(self.layout.views)[self.view]
        self.settings = self.settings.model_validate(values["settings"])
        self.model = self._build()
        own = {key.removeprefix(prefix): array for key, array in snapshot.arrays.items() if key.startswith(prefix)}
        models.load_state(self.model, own)

    def _model(self, algorithm: Any, **arguments: Any) -> Any:
        settings = self.settings
        with self.streams.lent_to_torch():
            return models.build(
                algorithm,
                len(self.layout.inputs),
                self.signature,
                self.streams.rng,
                policy_kwargs={"net_arch": list(settings.hidden)},
                gamma=settings.discount,
                learning_rate=settings.learning_rate,
                batch_size=settings.batch_size,
                **arguments,
            )

    def _train(self, *arguments: int) -> None:
        with self.streams.lent_to_torch(), self.streams.lent_to_numpy():
            self.model.train(*arguments)

    @abstractmethod
    def _build(self) -> Any:
        """An untrained model for the present inputs and settings."""

    @abstractmethod
    def _explore(self, inputs: Floats, percept: Percept) -> Any:
        """The model's action, of which it keeps what `learn` needs."""
