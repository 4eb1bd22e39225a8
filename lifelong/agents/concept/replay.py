"""A context's experience, in order: the buffer of experience replay (Lin, 1992)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifelong.agents.concept import spans
from lifelong.agents.concept.memory.traces import FIRST, REACH, Memory
from lifelong.agents.concept.numerics import fingerprints, lots, with_room
from lifelong.core.compiled import kernel
from lifelong.percepts import Bools, Floats, Ints, Percept, Signature, Transition

END = -1
"""The action of a row at which none was taken: the last of an episode, or of the experience so far."""


@dataclass(frozen=True)
class ReplayConfig:
    safe_share: float = 0.25
    """Thinning spares so much of the limit at either end."""
    stretch: int = 200
    """The most rows that go together."""


class Transitions(NamedTuple):
    """A row for each observation. Where an action was taken, the next row holds `next_obs`."""

    step: Ints
    obs: Floats
    """A context's traces come after the task's sensors. A compact buffer may hold bytes."""
    mask: Bools
    action: Ints
    reward: Floats
    terminated: Bools
    """Whether this row's action ended the episode for good."""
    control: Floats
    """(rows, numbers) the continuous action, where `action` is 0. It has no columns if actions are discrete."""

    @property
    def taken(self) -> NDArray[Any]:
        return self.control if self.control.shape[1] else self.action

    @property
    def acted(self) -> Ints:
        """The rows at which an action was taken."""
        return np.flatnonzero(self.action != END)

    @property
    def starts(self) -> Ints:
        """For each row, the first of its stretch."""
        return np.maximum.accumulate(np.arange(len(self.step)) * np.roll(self.action == END, 1))

    def rows(self, rows: slice | NDArray[Any]) -> Transitions:
        return Transitions._make(column[rows] for column in self)

    def without(self, gone: Bools) -> Transitions:
        """A copy that lacks the transitions starting at these rows. Where an episode is cut, a stretch ends."""
        acted = (self.action != END) & ~gone
        rows = np.flatnonzero(acted | np.roll(acted, 1))
        kept, ends = self.rows(rows), ~acted[rows]
        kept.step[ends], kept.action[ends] = self.step[rows[ends] - 1], END
        kept.reward[ends], kept.terminated[ends], kept.control[ends] = 0, False, 0
        return kept

    def transition(self, row: int) -> Transition:
        """The one that starts at this row. It counts as truncated if its stretch ends without a termination."""
        now, then = (Percept(self.obs[at].astype(float), self.mask[at].copy()) for at in (row, row + 1))
        cut = bool(self.action[row + 1] == END and not self.terminated[row])
        action = self.control[row].copy() if self.control.shape[1] else int(self.action[row])
        return Transition(now, action, self.reward[row], then, self.terminated[row], cut)


@kernel
def _copied(values: Floats, out: NDArray[Any]) -> bool:
    """Copy them, and say whether the type of `out` has kept them whole."""
    whole = True
    for j in range(len(values)):
        out[j] = value = values[j]
        whole &= (value >= 0) & (value <= 255) & (value == np.floor(value))
    return whole or out.itemsize > 1


def _as_bytes(obs: NDArray[Any]) -> NDArray[Any]:
    """Or as they are, if bytes cannot hold them."""
    if obs.dtype == np.uint8:
        return obs
    small = np.empty(obs.shape, np.uint8)
    return small if _copied(obs.ravel(), small.ravel()) else obs


class ReplayBuffer:
    def __init__(self, signature: Signature) -> None:
        whole, sensors, actions = np.zeros(0, np.int64), len(signature.sensors), len(signature.actions)
        flags = np.zeros((0, actions), np.bool_)
        self.memory, self.compact = Memory(signature), False
        """The traces that it adds to each observation, and whether it holds bytes for as long as those will do."""
        self.edition = 0
        """Rises whenever rows are taken out or rewritten."""
        self.thinned = spans.NO_STEPS
        """The life steps that it had been given by the time that it was last thinned."""
        self._remembered = (0, 0), spans.NO_STEPS
        """An edition and a size, and the life steps of those rows. Within an edition, rows are only added."""
        obs, control = np.zeros((0, sensors)), np.zeros((0, len(signature.bounds)))
        self.replace(Transitions(whole, obs, flags, whole, np.zeros(0), np.zeros(0, np.bool_), control))

    @property
    def transitions(self) -> Transitions:
        """A view, valid until the buffer next changes."""
        return self.columns.rows(slice(self.size))

    @property
    def lived(self) -> Ints:
        """The life steps that it has been given, still remembered or not."""
        if self._remembered[0] != (key := (self.edition, self.size)):
            transitions = self.transitions
            self._remembered = key, spans.from_steps(transitions.step[transitions.acted])
        return spans.union(self.thinned, self._remembered[1])

    def replace(self, transitions: Transitions) -> None:
        """Hold a copy of these instead. The next transition starts a new stretch."""
        self.size, self.edition = len(transitions.step), self.edition + 1
        obs = _as_bytes(transitions.obs) if self.compact else transitions.obs.astype(float, copy=False)
        self._make_room(transitions._replace(obs=obs))
        self.next_step: int | None = None
        self._start = transitions.starts[-1:]
        """The first row of the last stretch."""

    def _make_room(self, transitions: Transitions) -> None:
        self.columns = Transitions(*(with_room(column, self.size + self.size // 2 + 64) for column in transitions))

    def reshape(self, memory: Memory, compact: bool) -> None:
        """Hold the same experience, with the traces of this memory."""
        seen, next_step = self.transitions, self.next_step
        obs = np.ascontiguousarray(seen.obs[:, : len(memory.task.sensors)])
        traces = memory.read(obs, seen.taken, seen.starts)
        self.memory, self.compact = memory, compact
        self.replace(seen._replace(obs=np.hstack([obs, _as_bytes(traces)])))
        self.next_step = next_step

    def disown(self, steps: Ints) -> bool:
        """Drop the transitions of these life steps, and the record of having had them. Says whether any went."""
        self.thinned = spans.difference(self.thinned, steps)
        if (gone := spans.during(self.transitions.step, steps)).any():
            self.replace(self.transitions.without(gone))
        return bool(gone.any())

    def add(self, step: int, transition: Transition) -> None:
        if self.size + 2 > len(self.columns.step):
            self._make_room(self.columns)
        steps, _, mask, action, reward, terminated, control = self.columns
        row = self.size
        if step == self.next_step:
            row -= 1
        else:
            self._start, mask[row] = np.array([row]), transition.before.mask
            self._write(row, transition.before.obs)
        reward[row], terminated[row] = transition.reward, transition.terminated
        if control.shape[1]:
            action[row], control[row] = 0, transition.action
        else:
            action[row] = transition.action
        mask[row + 1], action[row + 1] = transition.after.mask, END
        self._write(row + 1, transition.after.obs)
        steps[row] = steps[row + 1] = step
        self.size = row + 2
        self.next_step = None if transition.terminated or transition.truncated else step + 1

    def _write(self, row: int, obs: Floats) -> None:
        if self.memory.traces:
            self._put(row, 0, obs)
            first, seen = max(row - REACH, self._start[0] + 1), self.columns
            window = np.append(self._start, np.arange(first, row + 1))
            self._put(row, len(obs), self.memory.read(seen.obs[window], seen.taken[window], FIRST)[0])
        elif self.compact:
            self._put(row, 0, obs)
        else:
            self.columns.obs[row] = obs

    def _put(self, row: int, column: int, values: Floats) -> None:
        if not _copied(values, self.columns.obs[row, column:]):
            self.columns, self.edition = self.columns._replace(obs=self.columns.obs.astype(float)), self.edition + 1
            _copied(values, self.columns.obs[row, column:])

    def thin(self, limit: int, config: ReplayConfig) -> bool:
        """Drop stretches of rows until at most `limit` are left. Says whether any went.

        The earliest, where the failures are, and the latest stay. Between them stretches go evenly, and those that
        hold the first try of an action in an observation go last.
        """
        if self.size <= limit:
            return False
        transitions, next_step, rows = self.transitions, self.next_step, np.arange(self.size)
        over = transitions.action == END
        stretch = np.cumsum(np.append(False, over[:-1]) | ((rows % config.stretch == 0) & ~over))
        worth, tried = lots(np.arange(stretch[-1] + 1)), transitions.acted
        if not self.compact:
            choices = fingerprints(np.column_stack([transitions.obs, transitions.action])[tried])
            worth[stretch[tried[np.unique(choices, return_index=True)[1]]]] += 1
        worth[stretch[(rows < limit * config.safe_share) | (rows >= self.size - limit * config.safe_share)]] += 2
        ranked = np.argsort(-worth, kind="stable")
        keep = np.isin(stretch, ranked[np.cumsum(np.bincount(stretch)[ranked]) <= limit])
        kept, cut = transitions.rows(keep), np.append(np.diff(rows[keep]) > 1, False)
        kept.action[cut], kept.reward[cut], kept.terminated[cut], kept.control[cut] = END, 0, False, 0
        self.thinned = self.lived
        self.replace(kept)
        self.next_step = next_step
        return True
