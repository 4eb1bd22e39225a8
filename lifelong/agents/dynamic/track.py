"""What the Dynamic agent keeps for each task, beside the one network that all tasks share."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lifelong.agents.dynamic.network import CATEGORY, NUMBER, Network
from lifelong.agents.dynamic.probes import Probes
from lifelong.agents.dynamic.propagation import FocusRule, forward
from lifelong.agents.dynamic.settings import DynamicSettings
from lifelong.agents.parts.layout import Input, Layout
from lifelong.agents.parts.qlearning import Values
from lifelong.agents.parts.replay import Replay
from lifelong.agents.parts.signatures import signature_from_state, signature_state
from lifelong.percepts import Bools, Sensor, Signature
from lifelong.snapshot import Snapshot


@dataclass(frozen=True)
class TrackConfig:
    error_memory_steps: int = 100
    """Over about how many updates the mean error is taken that a `recent` surprise is measured in."""
    probes: int = 4096
    """The most observations kept for `forget`."""


TRACK = TrackConfig()


def as_numbers(signature: Signature) -> Signature:
    """The signature to give a layout: a node compares a category as one input, not as one for each value."""
    return replace(signature, sensors=tuple(Sensor(sensor.name) for sensor in signature.sensors))


def focus_rule_for(layout: Layout, signature: Signature, settings: DynamicSettings) -> FocusRule:
    sensors = np.array([layout.inputs[Input(sensor.name)] for sensor in signature.sensors], np.int64)
    return FocusRule(sensors, settings.activation_threshold, settings.focus_size)


class Track:
    """One signature under one label. The settings are those that it last trained with."""

    def __init__(self, signature: Signature, label: str | None, settings: DynamicSettings, layout: Layout) -> None:
        self.signature, self.label, self.settings = signature, label, settings
        self.view = layout.view(as_numbers(signature))
        self.outputs = layout.outputs(self.view)
        self.focus_rule = focus_rule_for(layout, signature, settings)
        self.sensor_kinds = np.array([CATEGORY if sensor.categories else NUMBER for sensor in signature.sensors])
        self.replay, self.probes = Replay(1), Probes(TRACK.probes)
        self.steps = self.updates = 0
        self.mean_error = 0.0

    def configure(self, settings: DynamicSettings, layout: Layout) -> None:
        """Settings that ask for another kind of memory empty it."""
        self.settings, self.focus_rule = settings, focus_rule_for(layout, self.signature, settings)
        memory = settings.memory, settings.priority_exponent if settings.prioritised else 0.0
        if (self.replay.capacity, self.replay.priority_exponent) != memory:
            self.replay = Replay(*memory)

    def surprise_thresholds(self, predictions: Values) -> Values | float:
        """The error that is a surprise for each prediction, in units of return."""
        if self.settings.surprise == "scaled":
            return self.settings.surprise_threshold * np.minimum(np.abs(predictions), 1)
        return self.settings.surprise_threshold * (self.mean_error if self.settings.surprise == "recent" else 1)

    def note_error(self, error: float) -> None:
        self.updates += 1
        self.mean_error += (error - self.mean_error) / min(self.updates, TRACK.error_memory_steps)

    def calls_on(self, network: Network, layout: Layout) -> Bools:
        """(nodes,) which nodes answer for an observation in the memory or among the probes."""
        inputs = self.replay.batch(np.arange(len(self.replay)), layout).inputs
        if self.probes.by_step:
            inputs = np.vstack([inputs, layout.encode(self.view, self.probes.table()["obs"])])
        # A node that is crowded out of a focus set still keeps its ancestors out of it.
        rule, called = self.focus_rule._replace(size=len(network)), np.zeros(len(network), np.bool_)
        for start in range(0, len(inputs), 256):
            called |= forward(network, inputs[start : start + 256], rule).focus.any(1)
        return called

    def state(self) -> dict[str, Any]:
        """JSON values for `restored`. Of the settings, only those that a policy needs: an episode brings the rest."""
        return {
            "signature": signature_state(self.signature),
            "label": self.label,
            "activation_threshold": self.settings.activation_threshold,
            "focus_size": self.settings.focus_size,
            "steps": self.steps,
            "updates": self.updates,
            "mean_error": self.mean_error,
            "probe_share": self.probes.share,
        }

    def experience(self, number: int) -> Snapshot:
        """The memory and the probes of the `number`th track, as a part of the agent's snapshot."""
        probes = {f"probes{number}": self.probes.table()} if self.probes.by_step else {}
        return self.replay.snapshot(f"replay{number}").joined([Snapshot(experience=probes)])

    @classmethod
    def restored(cls, snapshot: Snapshot, number: int, settings: DynamicSettings, layout: Layout) -> Self:
        state = snapshot.values["tracks"][number]
        focus = {"activation_threshold": state["activation_threshold"], "focus_size": state["focus_size"]}
        track = cls(signature_from_state(state["signature"]), state["label"], settings.model_copy(update=focus), layout)
        track.steps, track.updates, track.mean_error = state["steps"], state["updates"], state["mean_error"]
        track.replay = Replay.restored(snapshot, f"replay{number}")
        track.probes.restore(snapshot.experience.get(f"probes{number}"), state["probe_share"])
        return track
