"""A replay memory (Lin 1992) for transitions of any shape, with optional prioritisation (Schaul et al. 2016)."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lifelong.agents.parts.layout import Layout, Singles
from lifelong.agents.parts.qlearning import Values
from lifelong.core.compiled import kernel
from lifelong.core.errors import LifelongError
from lifelong.percepts import Bools, Floats, Ints, Transition
from lifelong.snapshot import Columns, Snapshot

MAX_REWARD = 1e15
"""Networks compute in float32, and square their errors."""
_WIDE = 100
PRIORITY_FLOOR = 1e-3
"""Added to each absolute error, so that every transition can be drawn again."""


def check_reward(reward: float) -> None:
    if abs(reward) > MAX_REWARD:
        raise LifelongError(
            f"This agent takes rewards up to {MAX_REWARD:g} in size, but met {reward:g}. "
            "Rescale them with a wrapper, or use another agent."
        )


class Batch(NamedTuple):
    """Transitions in a layout's slots."""

    rows: Ints
    """Where they lie in the memory, for `prioritise`."""
    views: Ints
    inputs: Singles
    actions: Ints
    rewards: Singles
    discounts: Singles
    """0 where the episode terminated."""
    next_inputs: Singles
    next_allowed: Bools
    weights: Singles
    """Importance-sampling weights, the largest being 1."""


class Replay:
    """Keeps the latest `capacity` transitions, or with `reservoir` an even sample of all (Vitter 1985).

    Rows are drawn in proportion to |error| ** `priority_exponent`; at 0 they are drawn evenly, at no extra cost.
    Observations are kept in their own units and encoded when drawn, so they outlive any growth of the layout.
    """

    def __init__(self, capacity: int, priority_exponent: float = 0.0, reservoir: bool = False) -> None:
        self.capacity = capacity
        self.priority_exponent = priority_exponent
        self.reservoir = reservoir
        self._size = 0
        self._offered = 0
        self._top_priority = 1.0
        self._columns: Columns = {
            "step": np.zeros(0, np.int64),
            "view": np.zeros(0, np.int64),
            "obs": np.zeros((0, 0)),
            "action": np.zeros(0, np.int64),
            "reward": np.zeros(0, np.float32),
            "discount": np.zeros(0, np.float32),
            "next_obs": np.zeros((0, 0)),
            "next_mask": np.zeros((0, 0), np.bool_),
        }
        # A sum tree: node i holds the sum of nodes 2i and 2i + 1, and the second half holds the rows' priorities.
        self._tree: Floats = np.zeros(2)

    def __len__(self) -> int:
        return self._size

    def add(self, step: int, view: int, transition: Transition, discount: float, rng: np.random.Generator) -> None:
        """Offer the transition of this life step. Only a full reservoir draws from the generator."""
        check_reward(transition.reward)
        self._offered += 1
        if self._size < self.capacity:
            row = self._size
        elif not self.reservoir:
            row = (self._offered - 1) % self.capacity
        elif (row := int(rng.integers(self._offered))) >= self.capacity:
            return
        columns, after = self._columns, transition.after
        sensors, actions = len(after.obs), len(after.mask)
        if row == len(columns["step"]) or sensors > columns["obs"].shape[1] or actions > columns["next_mask"].shape[1]:
            self._reserve(min(max(2 * self._size, 256), self.capacity), sensors, actions)
        if sensors > _WIDE or columns["obs"].dtype == np.uint8:
            self._choose_type(transition)
        self._size = max(self._size, row + 1)
        columns["step"][row] = step
        columns["view"][row] = view
        columns["action"][row] = transition.action
        columns["reward"][row] = transition.reward
        columns["discount"][row] = 0.0 if transition.terminated else discount
        for name, values in ("obs", transition.before.obs), ("next_obs", after.obs), ("next_mask", after.mask):
            columns[name][row, : len(values)] = values
            if len(values) < columns[name].shape[1]:
                columns[name][row, len(values) :] = 0
        if self.priority_exponent:
            _set_priorities(self._tree, np.array([row]), np.array([self._top_priority]))

    def _choose_type(self, transition: Transition) -> None:
        """Wide observations are kept as bytes, for as long as those hold them."""
        if not self._size or self._columns["obs"].dtype == np.uint8:
            both = np.concatenate([transition.before.obs, transition.after.obs])
            kind = np.uint8 if (both.clip(0, 255).astype(np.uint8) == both).all() else np.float64
            self._columns |= {name: self._columns[name].astype(kind, copy=False) for name in ("obs", "next_obs")}

    def sample(self, count: int, layout: Layout, rng: np.random.Generator, correction: float = 1.0) -> Batch:
        """Draw with replacement. `correction` is the exponent of the importance-sampling weights, Schaul's β."""
        draws = rng.random(count)
        if not self.priority_exponent:
            return self.batch((draws * self._size).astype(np.int64), layout)
        rows, weights = _draw(self._tree, draws, correction)
        return self.batch(rows, layout)._replace(weights=weights)

    def batch(self, rows: Ints, layout: Layout) -> Batch:
        """These rows, all with weight 1."""
        views, obs, actions, rewards, discounts, next_obs, next_masks = (
            self._columns[name].take(rows, 0)
            for name in ("view", "obs", "action", "reward", "discount", "next_obs", "next_mask")
        )
        slots, allowed = _in_slots(views, actions, next_masks, layout.action_slots, len(layout.actions))
        inputs, next_inputs = (layout.encode_mixed(views, each.astype(float, copy=False)) for each in (obs, next_obs))
        return Batch(rows, views, inputs, slots, rewards, discounts, next_inputs, allowed, np.ones_like(rewards))

    def life_step(self, row: int) -> int:
        return int(self._columns["step"][row])

    def prioritise(self, rows: Ints, errors: Values) -> None:
        """Record the latest errors of drawn rows."""
        if self.priority_exponent:
            priorities = (np.abs(errors, dtype=np.float64) + PRIORITY_FLOOR) ** self.priority_exponent
            self._top_priority = max(self._top_priority, float(priorities.max()))
            _set_priorities(self._tree, rows, priorities)

    def drop(self, steps: Sequence[range]) -> None:
        """Forget the transitions of these life steps."""
        rows = self._by_age()
        for span in steps:
            step = self._columns["step"][rows]
            rows = rows[(step < span.start) | (step >= span.stop)]
        self._fill({name: column[rows] for name, column in self._columns.items()}, self._priorities(rows))
        self._offered = self._size

    def snapshot(self, name: str = "replay") -> Snapshot:
        """The memory's part of an agent's snapshot, all under keys that begin with `name`."""
        rows = self._by_age()
        values = {
            "capacity": self.capacity,
            "priority_exponent": self.priority_exponent,
            "reservoir": self.reservoir,
            "offered": self._offered,
            "top_priority": self._top_priority,
        }
        arrays: dict[str, NDArray[Any]] = {}
        if self.reservoir and self._offered > self.capacity:
            arrays[f"{name}.rows"] = rows
        if self.priority_exponent:
            arrays[f"{name}.priorities"] = self._priorities(np.arange(self._size))
        experience = {name: {key: column[rows] for key, column in self._columns.items()}} if self._size else {}
        return Snapshot(values={name: values}, arrays=arrays, experience=experience)

    @classmethod
    def restored(cls, snapshot: Snapshot, name: str = "replay") -> Self:
        """The memory that gave this part of a snapshot."""
        values = snapshot.values[name]
        replay = cls(values["capacity"], values["priority_exponent"], values["reservoir"])
        replay._offered, replay._top_priority = values["offered"], values["top_priority"]
        if table := snapshot.experience.get(name):
            size = len(table["step"])
            rows = snapshot.arrays.get(f"{name}.rows", (np.arange(size) + replay._offered) % size)
            order = np.argsort(rows)
            priorities = snapshot.arrays.get(f"{name}.priorities", np.zeros(size))
            replay._fill({key: table[key][order] for key in replay._columns}, priorities)
        return replay

    def _by_age(self) -> Ints:
        return np.argsort(self._columns["step"][: self._size], kind="stable")

    def _priorities(self, rows: Ints) -> Floats:
        return self._tree[len(self._tree) // 2 + rows]

    def _fill(self, columns: Columns, priorities: Floats) -> None:
        self._columns, self._size = columns, len(priorities)
        self._plant(priorities, self._size)

    def _reserve(self, rows: int, sensors: int, actions: int) -> None:
        for name, column in self._columns.items():
            width = [max(old, actions if name == "next_mask" else sensors) for old in column.shape[1:]]
            self._columns[name] = np.zeros((rows, *width), column.dtype)
            self._columns[name][(slice(self._size), *map(slice, column.shape[1:]))] = column[: self._size]
        self._plant(self._priorities(np.arange(self._size)), rows)

    def _plant(self, priorities: Floats, rows: int) -> None:
        # With a power of two of leaves, spare ones add only zeros, so draws do not depend on how many there are.
        self._tree = np.zeros(2 << max(rows - 1, 0).bit_length())
        if self.priority_exponent:
            _set_priorities(self._tree, np.arange(len(priorities)), np.array(priorities))


@kernel
def _set_priorities(tree: Floats, rows: Ints, priorities: Floats) -> None:
    for index, row in enumerate(rows):
        node = len(tree) // 2 + row
        tree[node] = priorities[index]
        while node > 1:
            node //= 2
            tree[node] = tree[2 * node] + tree[2 * node + 1]


@kernel
def _draw(tree: Floats, draws: Floats, correction: float) -> tuple[Ints, Singles]:
    """One row from each of as many equal strata of the total priority as there are draws, and the rows' weights."""
    leaves = len(tree) // 2
    rows = np.empty(len(draws), np.int64)
    for index, draw in enumerate(draws):
        mass, node = (index + draw) / len(draws) * tree[1], 1
        while node < leaves:
            node *= 2
            if mass >= tree[node] and tree[node + 1] > 0:
                mass -= tree[node]
                node += 1
        rows[index] = node - leaves
    priorities = tree[leaves + rows]
    return rows, ((priorities.min() / priorities) ** correction).astype(np.float32)


@kernel
def _in_slots(views: Ints, actions: Ints, masks: Bools, action_slots: Ints, outputs: int) -> tuple[Ints, Bools]:
    slots = np.empty(len(views), np.int64)
    allowed = np.zeros((len(views), outputs), np.bool_)
    for row, view in enumerate(views):
        slots[row] = action_slots[view, actions[row]]
        for action in range(masks.shape[1]):
            if masks[row, action]:
                allowed[row, action_slots[view, action]] = True
    return slots, allowed
