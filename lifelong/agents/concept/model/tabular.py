"""Counts what each action led to in each distinct observation: the maximum-likelihood model of a finite world."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lifelong.agents.concept.numerics import keys_of, with_room
from lifelong.agents.concept.replay import END, Transitions
from lifelong.core.compiled import kernel
from lifelong.percepts import Bools, Floats, Ints

OVER = -1
"""The state after a termination."""
NO_LINK = -1


class Counts(NamedTuple):
    """By state and action, with room to spare. Successors are linked lists of (target, times, next link)."""

    tries: Floats
    rewards: Floats
    allowed: Bools
    first_link: Ints
    links: Ints


@kernel
def _count(
    counts: Counts, used: int, states: Ints, mask: Bools, action: Ints, reward: Floats, terminated: Bools
) -> int:
    """Add these rows, and give the number of links now in use."""
    tries, rewards, allowed, first_link, links = counts
    for i in range(len(states)):
        state, taken = states[i], action[i]
        if state == OVER:
            continue
        for a in range(mask.shape[1]):
            allowed[state, a] = mask[i, a]
        if taken == END:
            continue
        tries[state, taken] += 1
        rewards[state, taken] += reward[i]
        if terminated[i]:
            continue
        link = first_link[state, taken]
        while link != NO_LINK and links[link, 0] != states[i + 1]:
            link = links[link, 2]
        if link == NO_LINK:
            link, used = used, used + 1
            links[link, 0], links[link, 1], links[link, 2] = states[i + 1], 0, first_link[state, taken]
            first_link[state, taken] = link
        links[link, 1] += 1
    return used


@kernel
def successors(counts: Counts, states: int, used: int) -> Ints:
    """(links, 4) rows of state, action, next state and times, by state."""
    found, n = np.empty((used, 4), np.int64), 0
    for state in range(states):
        for a in range(counts.tries.shape[1]):
            link = counts.first_link[state, a]
            while link != NO_LINK:
                found[n, 0], found[n, 1], found[n, 2], found[n, 3] = (
                    state,
                    a,
                    counts.links[link, 0],
                    counts.links[link, 1],
                )
                link, n = counts.links[link, 2], n + 1
    return found


class TabularModel:
    """States are numbered as they first appear in the buffer, so the buffer alone determines them."""

    def __init__(self, actions: int) -> None:
        self.index: dict[bytes, int] = {}
        self.rows: list[int] = []
        """For each state, the row of the buffer at which it first appears."""
        self.states: list[int] = []
        """For each row of the buffer, its state."""
        whole, real = np.zeros((0, actions), np.int64), np.zeros((0, actions))
        self.counts = Counts(real, real, np.zeros((0, actions), np.bool_), whole, np.zeros((0, 3), np.int64))
        self.links_used = 0

    def __len__(self) -> int:
        return len(self.rows)

    def catch_up(self, columns: Transitions, size: int) -> None:
        """Count the buffer's new rows. The last known row may since have been given its action."""
        known, index, states = len(self.states), self.index, self.states
        rows = slice(max(known - 1, 0), size)
        over = [False] * (not known) + columns.terminated[rows].tolist()
        for key, is_over in zip(keys_of(columns.obs[known:size]), over, strict=False):
            if (state := OVER if is_over else index.get(key)) is None:
                state = index[key] = len(index)
                self.rows.append(len(states))
            states.append(state)
        self._make_room(size - known + 1)
        self.links_used = _count(
            self.counts, self.links_used, np.array(states[rows], np.int64),
            columns.mask[rows], columns.action[rows], columns.reward[rows], columns.terminated[rows],
        )  # fmt: skip

    def _make_room(self, new_links: int) -> None:
        tries, rewards, allowed, first_link, links = self.counts
        if len(self) > len(tries) or self.links_used + new_links > len(links):
            room = 2 * len(self) + 16
            by_state: list[NDArray[Any]] = [with_room(array[: len(self)], room) for array in (tries, rewards, allowed)]
            first_link = with_room(first_link[: len(self)], room, NO_LINK)
            links = with_room(links[: self.links_used], 2 * (self.links_used + new_links))
            self.counts = Counts(by_state[0], by_state[1], by_state[2], first_link, links)
