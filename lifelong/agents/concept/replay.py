"""A context's experience, in order: the buffer of experience replay (Lin, 1992)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifelong.agents.concept import spans
from lifelong.agents.concept.numerics import fingerprints, lots, with_room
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

    def rows(self, rows: slice | NDArray[Any]) -> "Transitions":
        return Transitions._make(column[rows] for column in self)

    def without(self, gone: Bools) -> "Transitions":
        """A copy that lacks the transitions starting at these rows. Where an episode is cut, a stretch ends."""
        acted = (self.action != END) & ~gone
        rows = np.flatnonzero(acted | np.roll(acted, 1))
        kept, ends = self.rows(rows), ~acted[rows]
        kept.step[ends], kept.action[ends] = self.step[rows[ends] - 1], END
        kept.reward[ends], kept.terminated[ends], kept.control[ends] = 0, False, 0
        return kept

    def transition(self, row: int) -> Transition:
        """The one that starts at this row. It counts as truncated if its stretch ends without a termination."""
        now, then = (Percept(self.obs[at].copy(), self.mask[at].copy()) for at in (row, row + 1))
        cut = bool(self.action[row + 1] == END and not self.terminated[row])
        action = self.control[row].copy() if self.control.shape[1] else int(self.action[row])
        return Transition(now, action, self.reward[row], then, self.terminated[row], cut)


class ReplayBuffer:
    def __init__(self, signature: Signature) -> None:
        whole, sensors, actions = np.zeros(0, np.int64), len(signature.sensors), len(signature.actions)
        flags = np.zeros((0, actions), np.bool_)
        self.edition = 0
        """Rises whenever rows are taken out."""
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
        self.columns = Transitions(*(with_room(column, self.size + self.size // 2 + 64) for column in transitions))
        self.next_step: int | None = None

    def disown(self, steps: Ints) -> bool:
        """Drop the transitions of these life steps, and the record of having had them. Says whether any went."""
        self.thinned = spans.difference(self.thinned, steps)
        if (gone := spans.during(self.transitions.step, steps)).any():
            self.replace(self.transitions.without(gone))
        return bool(gone.any())

    def add(self, step: int, transition: Transition) -> None:
        if self.size + 2 > len(self.columns.step):
            self.columns = Transitions(*(with_room(column, self.size + self.size // 2 + 64) for column in self.columns))
        steps, obs, mask, action, reward, terminated, control = self.columns
        row = self.size
        if step == self.next_step:
            row -= 1
        else:
            obs[row], mask[row] = transition.before.obs, transition.before.mask
        reward[row], terminated[row] = transition.reward, transition.terminated
        if control.shape[1]:
            action[row], control[row] = 0, transition.action
        else:
            action[row] = transition.action
        obs[row + 1], mask[row + 1], action[row + 1] = transition.after.obs, transition.after.mask, END
        steps[row] = steps[row + 1] = step
        self.size = row + 2
        self.next_step = None if transition.terminated or transition.truncated else step + 1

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
        tried = transitions.acted
        firsts = np.unique(
            fingerprints(np.column_stack([transitions.obs, transitions.action])[tried]), return_index=True
        )[1]
        worth = lots(np.arange(stretch[-1] + 1))
        worth[stretch[tried[firsts]]] += 1
        worth[stretch[(rows < limit * config.safe_share) | (rows >= self.size - limit * config.safe_share)]] += 2
        ranked = np.argsort(-worth, kind="stable")
        keep = np.isin(stretch, ranked[np.cumsum(np.bincount(stretch)[ranked]) <= limit])
        kept, cut = transitions.rows(keep), np.append(np.diff(rows[keep]) > 1, False)
        kept.action[cut], kept.reward[cut], kept.terminated[cut], kept.control[cut] = END, 0, False, 0
        self.thinned = self.lived
        self.replace(kept)
        self.next_step = next_step
        return True
