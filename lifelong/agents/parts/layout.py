"""Maps the named sensors and actions of tasks of different shapes to the slots of one network."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lifelong.agents.parts.signatures import signature_from_state, signature_state
from lifelong.core.compiled import kernel
from lifelong.percepts import Floats, Ints, Signature

Singles = NDArray[np.float32]

CLIP = 10.0
"""A standardised input stays within this many standard deviations of its mean."""
_NONE = -1
_AS_IT_IS = 1
"""In place of the first category, for a number in an image: filters need all cells on one scale."""
_MOMENTS = ("counts", "means", "squared_deviations", "scales")
"""What is kept of each slot, by Welford's (1962) method. A scale is 1 / standard deviation."""


class Input(NamedTuple):
    """What one input slot reads: a numeric sensor, one category of a sensor, or whether the task has this label."""

    name: str
    category: int | None = None
    is_label: bool = False


class Picture(NamedTuple):
    slots: Ints
    """(channels, rows, columns). A plane of categories has a channel for each but the first."""
    taken: Ints
    """All the slots of its sensors."""


class Layout:
    """Slots that only ever grow. A *view* is the number of one signature under one label.

    A slot that a view does not feed reads 0. A view with a label also switches on a slot of that label's own, so an
    agent that should not see labels passes None.
    """

    def __init__(self, standardise: bool) -> None:
        self.standardise = standardise
        self.inputs: dict[Input, int] = {}
        self.actions: dict[str, int] = {}
        self.views: dict[tuple[Signature, str | None], int] = {}
        self.action_slots: Ints = np.zeros((0, 0), np.int64)
        """(views, actions) the output slot of each action of a view, padded with -1."""
        self._slots: Ints = np.zeros(0, np.int64)
        # For each view and sensor: where its slots begin in `_slots`, its categories, and its first category.
        self._plans: Ints = np.zeros((0, 0, 3), np.int64)
        self._labels: Ints = np.zeros(0, np.int64)
        self._moments: Floats = np.zeros((0, len(_MOMENTS)))

    def view(self, signature: Signature, label: str | None = None) -> int:
        """The view's number, adding slots for whatever is new in it."""
        if (signature, label) not in self.views:
            self._add(signature, label)
        return self.views[signature, label]

    def peek(self, signature: Signature, label: str | None = None) -> tuple[Layout, int]:
        """A layout that holds this view, and its number, leaving this one unchanged. An unmet label counts as none.

        Slots past the end of this layout's belong to sensors and actions that it has never met.
        """
        if label is not None and Input(label, is_label=True) not in self.inputs:
            label = None
        layout = self if (signature, label) in self.views else Layout.from_state(self.state())
        return layout, layout.view(signature, label)

    def outputs(self, view: int) -> Ints:
        """(actions,) the output slot of each of the view's actions."""
        slots = self.action_slots[view]
        return slots[slots != _NONE]

    def picture(self) -> Picture | None:
        """The first image of the first view."""
        signature = next(iter(self.views))[0]
        if not signature.images:
            return None
        channels, taken = [], []
        for plane in (each for each in signature.planes if each.image == 0):
            firsts, categories, _ = np.moveaxis(self._plans[0, plane.cells], 2, 0)
            kinds = range(1, categories.min()) if categories.min() > 1 else range(1)
            channels += [self._slots[firsts + k] for k in kinds]
            taken += [self._slots[firsts], *channels[-len(kinds) :]]
        return Picture(np.array(channels), np.unique(taken))

    def observe(self, view: int, obs: Floats) -> None:
        """Count a training observation into the running means and deviations."""
        if self.standardise:
            _observe(obs, self._plans[view], self._slots, self._moments)

    def encode(self, view: int, obs: Floats) -> Singles:
        """(rows, sensors) observations of one view as (rows, inputs)."""
        return self.encode_mixed(np.full(len(obs), view), obs)

    def encode_mixed(self, views: Ints, obs: Floats) -> Singles:
        """Like `encode`, with a view for each row. Columns past a view's sensors are ignored."""
        return _encode(views, obs, self._plans, self._slots, self._labels, self._moments, self.standardise)

    def state(self) -> dict[str, Any]:
        """JSON values for `from_state`."""
        views = [{"signature": signature_state(signature), "label": label} for signature, label in self.views]
        moments = dict(zip(_MOMENTS, self._moments.T.tolist(), strict=True))
        return {"standardise": self.standardise, "views": views, "moments": moments}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        layout = cls(state["standardise"])
        for view in state["views"]:
            layout.view(signature_from_state(view["signature"]), view["label"])
        layout._moments = np.column_stack([state["moments"][name] for name in _MOMENTS])
        return layout

    def _add(self, signature: Signature, label: str | None) -> None:
        plan, slots = [], self._slots.tolist()
        cells = {cell for plane in signature.planes for cell in plane.cells.ravel().tolist()}
        for j, (name, categories, start) in enumerate(signature.sensors):
            plan.append((len(slots), categories, start if categories else _AS_IT_IS * (j in cells)))
            values = range(start, start + categories) if categories else [None]
            slots += [self._slot(Input(name, value)) for value in values]
        actions = [self.actions.setdefault(name, len(self.actions)) for name in signature.actions]
        self._slots = np.array(slots, np.int64)
        self._plans = _stacked(self._plans, np.array(plan, np.int64).reshape(-1, 3))
        self.action_slots = _stacked(self.action_slots, np.array(actions, np.int64))
        self._labels = np.append(self._labels, _NONE if label is None else self._slot(Input(label, is_label=True)))
        fresh = np.tile([0.0, 0.0, 0.0, 1.0], (len(self.inputs) - len(self._moments), 1))
        self._moments = np.vstack([self._moments, fresh])
        self.views[signature, label] = len(self.views)

    def _slot(self, key: Input) -> int:
        return self.inputs.setdefault(key, len(self.inputs))


def _stacked(table: Ints, row: Ints) -> Ints:
    """The table with one more row; the shorter of them is padded."""
    stacked = np.full((len(table) + 1, max(table.shape[1], len(row)), *row.shape[1:]), _NONE, np.int64)
    stacked[:-1, : table.shape[1]] = table
    stacked[-1, : len(row)] = row
    return stacked


@kernel
def _observe(obs: Floats, plan: Ints, slots: Ints, moments: Floats) -> None:
    for sensor in range(len(obs)):
        if plan[sensor, 1] == 0 and plan[sensor, 2] != _AS_IT_IS:
            moment = moments[slots[plan[sensor, 0]]]
            deviation = obs[sensor] - moment[1]
            moment[0] += 1
            moment[1] += deviation / moment[0]
            moment[2] += deviation * (obs[sensor] - moment[1])
            if moment[2] > 0:
                moment[3] = np.sqrt(moment[0] / moment[2])


@kernel
def _encode(
    views: Ints, obs: Floats, plans: Ints, slots: Ints, labels: Ints, moments: Floats, standardise: bool
) -> Singles:
    inputs = np.zeros((len(views), len(moments)), np.float32)
    for row, view in enumerate(views):
        for sensor in range(min(obs.shape[1], plans.shape[1])):
            first, categories, value = plans[view, sensor, 0], plans[view, sensor, 1], obs[row, sensor]
            if categories == 0:
                slot = slots[first]
                if standardise and plans[view, sensor, 2] != _AS_IT_IS:
                    value = min(max((value - moments[slot, 1]) * moments[slot, 3], -CLIP), CLIP)
                inputs[row, slot] = value
            elif 0 <= value - plans[view, sensor, 2] < categories:
                inputs[row, slots[first + int(value) - plans[view, sensor, 2]]] = 1
        if labels[view] != _NONE:
            inputs[row, labels[view]] = 1
    return inputs
