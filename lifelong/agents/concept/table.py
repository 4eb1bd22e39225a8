"""Where observations repeat: plans exactly on the tally, cautiously for acting and hopefully for exploring."""

from collections.abc import Callable

import numpy as np

from lifelong.agents.concept.exact import Exact
from lifelong.agents.concept.memory import Memory, Moments, with_room
from lifelong.agents.concept.tally import Outlook, Tally, key_of, successors, sweep
from lifelong.agents.parts.ledger import Ledger
from lifelong.percepts import Floats, Percept

_LUCK = 0.25
_CAUTION = 0.05
_OPTIMISM = 0.8
_IMPATIENCE = 10
"""By how much the horizon shrinks where outcomes come in runs. A patient plan would circle for ever in the hope of an
outcome that belongs to another situation that looks the same."""
_MOST_SWEEPS = 1_000
_STEP_WORK = 20_000
"""About how many backups a step may cost when it has tried something new."""

ARRAYS = ("prior", "hopes", "hoped")
"""The attributes of a table that have a row for each state."""

Prior = Callable[[Floats], Floats]
"""The smooth concepts' Q-values for some observations."""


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
                for name in ARRAYS:
                    setattr(self, name, with_room(getattr(self, name), room))
            self.prior[known : len(self.tally)] = prior(memory.columns.obs[self.tally.rows[known:]])
            self._hope(known, len(self.tally), 1)

    def _hope(self, first: int, last: int, sweeps: int) -> None:
        sweep(self.tally.counts, self.prior, self.hopes, self.hoped, first, last, self.outlook, sweeps)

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
        chance, runs = self._unpredictability(moments)
        discount **= _IMPATIENCE if runs else 1
        outlook = Outlook(*map(float, (faith, worst, _CAUTION * sure, chance, discount, 1e-6 * largest)))
        sweep(tally.counts, self.prior, q, values, 0, states, outlook, _MOST_SWEEPS)
        hope = float(max(values.max(), 0) + (0.01 + _LUCK * chance) * largest)
        self.outlook = outlook._replace(hope=hope, doubt=float(_OPTIMISM * sure))
        self._hope(0, states, _MOST_SWEEPS)
        ids, tries = np.zeros(states, np.int64), tally.counts.tries[:states].copy()
        ids[known] = old.ids[before[known]]
        ids[~known] = [ledger.birth(surprise) for surprise in np.abs(q - start)[~known].max(1, initial=0).tolist()]
        ledger.touch("changed", ids[known & (q != start).any(1)].tolist())
        for concept in np.setdiff1d(old.ids, ids).tolist():
            ledger.record(concept, "removed", note="its moments left the memory")
        return Exact(ids, obs, q, tries, successors(tally.counts, states, tally.links_used), dict(tally.index))

    def _unpredictability(self, moments: Moments) -> tuple[float, bool]:
        """How often an action's outcomes vary, with a fifth counting as always; and whether they come in runs.

        Runs mean that something unseen decides the outcome, so that trying again is no new draw.
        """
        rows, states = moments.acted, np.array(self.tally.states)
        choices = states[rows] * moments.mask.shape[1] + moments.action[rows]
        order = np.argsort(choices, kind="stable")
        rows, choices = rows[order], choices[order]
        again, elsewhere = np.diff(choices) == 0, np.diff(states[rows + 1]) != 0
        varied, share = elsewhere | (np.diff(moments.reward[rows]) != 0), again / np.bincount(choices)[choices[1:]]
        chance = min(1, (5 * (share @ varied + 0.2) / (share.sum() + 1)) ** 2)
        outcomes, times = np.unique(choices * (len(self.tally) + 1) + states[rows + 1] + 1, return_counts=True)
        tries = self.tally.counts.tries.ravel()[outcomes // (len(self.tally) + 1)]
        by_luck = np.sum(times * (1 - times / tries)) + 1
        return float(chance), bool(np.count_nonzero(again & elsewhere) < by_luck - 3 * np.sqrt(by_luck))
