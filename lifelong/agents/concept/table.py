"""Where observations repeat: plans exactly on the tally, cautiously for acting and hopefully for exploring."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.exact import Exact
from lifelong.agents.concept.ledger import Ledger
from lifelong.agents.concept.memory import Memory, Moments, with_room
from lifelong.agents.concept.tally import Tally, key_of, successors, sweep
from lifelong.percepts import Floats, Percept

_CAUTION = 0.05
_OPTIMISM = 0.5
_MOST_SWEEPS = 1_000
_STEP_WORK = 20_000
"""About how many backups a step may cost when it has tried something new."""

Prior = Callable[[Floats], Floats]
"""The smooth concepts' Q-values for some observations."""


class Outlook(NamedTuple):
    """The arguments of `sweep` that say what is believed of untried actions."""

    faith: float = 1.0
    hope: float = 0.0
    doubt: float = 0.0
    chance: float = 1.0
    discount: float = 0.0
    tolerance: float = 0.0


def repetition(moments: Moments) -> tuple[float, bool]:
    """The share of moments whose observation came more than once, and whether the later half held nothing new."""
    obs = moments.obs[moments.acted]
    fingerprints = (obs * np.sqrt(np.arange(len(obs.T)) + np.pi)).sum(1)
    _, firsts, visits = np.unique(fingerprints, return_index=True, return_counts=True)
    return 1 - np.count_nonzero(visits == 1) / len(obs), bool(firsts.max() < len(obs) // 2)


class Table:
    def __init__(self, actions: int) -> None:
        self.tally = Tally(actions)
        self.outlook = Outlook()
        self.prior, self.hopes, self.hoped = np.zeros((0, actions)), np.zeros((0, actions)), np.zeros(0)
        """By state: the smooth concepts' Q-values, and the hopeful Q-values and values."""

    def catch_up(self, memory: Memory, prior: Prior) -> None:
        known = len(self.tally)
        self.tally.catch_up(memory.columns, memory.size)
        if len(self.tally) > known:
            if len(self.tally) > len(self.hoped):
                room = 2 * len(self.tally)
                self.prior, self.hopes, self.hoped = (with_room(a, room) for a in (self.prior, self.hopes, self.hoped))
            self.prior[known : len(self.tally)] = prior(memory.columns.obs[self.tally.rows[known:]])
            self._hope(known, len(self.tally), 1)

    def _hope(self, first: int, last: int, sweeps: int) -> None:
        sweep(self.tally.counts, self.prior, self.hopes, self.hoped, first, last, *self.outlook, sweeps)

    def hopeful(self, percept: Percept) -> Floats | None:
        """The Q-values to explore by, if the observation has been seen."""
        state = self.tally.index.get(key_of(percept.obs))
        if state is None:
            return None
        self._hope(state, state + 1, 1)
        return self.hopes[state]

    def learn(self, memory: Memory, prior: Prior) -> None:
        """Take in the memory's last transition."""
        self.catch_up(memory, prior)
        state, states = self.tally.states[-2], len(self.tally)
        self._hope(state, state + 1, 1)
        if self.tally.counts.tries[state, memory.columns.action[memory.size - 2]] == 1:
            self._hope(0, states, _STEP_WORK // (states * self.prior.shape[1]))

    def plan(self, memory: Memory, prior: Prior, faith: float, discount: float, old: Exact, ledger: Ledger) -> Exact:
        """Update both plans, and give the cautious one as concepts. `faith` is the prior's weight in tries."""
        self.catch_up(memory, prior)
        tally, moments = self.tally, memory.moments
        states, obs = len(tally), moments.obs[tally.rows] + 0.0
        self.prior[:states] = prior(obs)
        before = np.array([old.position.get(key, -1) for key in tally.index])
        known = before >= 0
        q = self.prior[:states].copy()
        q[known] = old.q[before[known]]
        start, allowed = q.copy(), tally.counts.allowed[:states]
        values = np.max(q, 1, where=allowed, initial=q.min())
        largest, sure = np.abs(moments.reward).max() or 1.0, 1 / (1 + faith)
        worst = min(values.min(), moments.reward.min(), 0)
        outlook = Outlook(faith, float(worst), _CAUTION * sure, self._chance(moments), discount, float(1e-6 * largest))
        sweep(tally.counts, self.prior, q, values, 0, states, *outlook, _MOST_SWEEPS)
        hope = float(max(values.max(), 0) + 0.01 * largest)
        self.outlook = outlook._replace(hope=hope, doubt=_OPTIMISM * sure)
        self._hope(0, states, _MOST_SWEEPS)
        ids, tries = np.zeros(states, np.int64), tally.counts.tries[:states].copy()
        ids[known] = old.ids[before[known]]
        ids[~known] = [ledger.birth(surprise) for surprise in np.abs(q - start)[~known].max(1, initial=0).tolist()]
        ledger.touch("changed", ids[known & (q != start).any(1)].tolist())
        for concept in np.setdiff1d(old.ids, ids).tolist():
            ledger.record(concept, "removed", note="its moments left the memory")
        return Exact(ids, obs, q, tries, successors(tally.counts, states, tally.links_used), dict(tally.index))

    def _chance(self, moments: Moments) -> float:
        """The share of repeated tries that ended otherwise than the try before, stretched so that a fifth is all."""
        rows, states = moments.acted, np.array(self.tally.states)
        choices = states[rows] * moments.mask.shape[1] + moments.action[rows]
        order = np.argsort(choices, kind="stable")
        rows, again = rows[order], np.diff(choices[order]) == 0
        other = (np.diff(states[rows + 1]) != 0) | (np.diff(moments.reward[rows]) != 0)
        return float(min(1, 5 * (np.count_nonzero(again & other) + 0.2) / (np.count_nonzero(again) + 1)))
