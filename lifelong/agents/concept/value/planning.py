"""Where observations repeat: plans exactly on the counts, cautiously for acting and optimistically for exploring.

Exploring by a plan in which little-tried actions look good follows R-max (Brafman and Tennenholtz, 2002).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.concepts.exact import Exact
from lifelong.agents.concept.model.tabular import TabularModel, successors
from lifelong.agents.concept.numerics import key_of, with_room
from lifelong.agents.concept.replay import ReplayBuffer, Transitions
from lifelong.agents.concept.value.value_iteration import Backup, value_iteration
from lifelong.agents.parts.ledger import Ledger
from lifelong.percepts import Floats, Ints, Percept

Prior = Callable[[Floats], Floats]
"""The smooth concepts' Q-values for some observations."""
_REPEATS = 20
"""So many wins must have come again before one counts as sure."""


@dataclass(frozen=True)
class PlanningConfig:
    luck: float = 0.25
    """The optimistic value exceeds the best by this share of the largest reward, where outcomes vary."""
    caution: float = 0.05
    """In tries: the weight of the worst value in the plan for acting."""
    optimism: float = 0.8
    """In tries: the weight of the optimistic value in the plan for exploring."""
    least_pooling: float = 20.0
    """Less is not worth the risk that an action which was seldom tried passes for the usual one."""
    most_sweeps: int = 1_000
    step_work: int = 20_000
    """About how many backups a step may cost when it has tried something new."""


class Planner:
    def __init__(self, actions: int) -> None:
        self.model = TabularModel(actions)
        self.backup = Backup()
        self.prior = np.zeros((0, actions))
        """By state: the smooth concepts' Q-values."""
        self.optimistic_q, self.optimistic_values = np.zeros((0, actions)), np.zeros(0)

    def catch_up(self, replay: ReplayBuffer, prior: Prior) -> None:
        known = len(self.model)
        self.model.catch_up(replay.columns, replay.size)
        if len(self.model) > known:
            if len(self.model) > len(self.optimistic_values):
                room = 2 * len(self.model)
                self.prior, self.optimistic_q = with_room(self.prior, room), with_room(self.optimistic_q, room)
                self.optimistic_values = with_room(self.optimistic_values, room)
            self.prior[known : len(self.model)] = prior(replay.columns.obs[self.model.rows[known:]])
            self._update(known, len(self.model), 1)

    def _update(self, first: int, last: int, sweeps: int) -> None:
        value_iteration(
            self.model.counts, self.prior, self.optimistic_q, self.optimistic_values, first, last, self.backup, sweeps
        )

    def optimistic(self, percept: Percept) -> Floats | None:
        """The Q-values to explore by, if the observation has been seen."""
        state = self.model.index.get(key_of(percept.obs))
        if state is None:
            return None
        self._update(state, state + 1, 1)
        return self.optimistic_q[state]

    def learn(self, replay: ReplayBuffer, prior: Prior, config: PlanningConfig) -> None:
        """Take in the buffer's last transition."""
        self.catch_up(replay, prior)
        state, states = self.model.states[-2], len(self.model)
        self._update(state, state + 1, 1)
        if self.model.counts.tries[state, replay.columns.action[replay.size - 2]] == 1:
            self._update(0, states, config.step_work // (states * self.prior.shape[1]))

    def plan(
        self,
        replay: ReplayBuffer,
        prior: Prior,
        prior_count: float,
        discount: float,
        old: Exact,
        ledger: Ledger,
        config: PlanningConfig,
    ) -> Exact:
        """Update both plans, and give the cautious one as concepts. `prior_count` is the prior's weight in tries."""
        self.catch_up(replay, prior)
        model, transitions = self.model, replay.transitions
        states, obs = len(model), transitions.obs[model.rows] + 0.0
        self.prior[:states] = prior(obs)
        before = np.array([old.position.get(key, -1) for key in model.index])
        known = before >= 0
        q = self.prior[:states].copy()
        q[known] = old.q[before[known]]
        start, allowed = q.copy(), model.counts.allowed[:states]
        values = np.max(q, 1, where=allowed, initial=q.min())
        largest, sure = np.abs(transitions.reward).max() or 1.0, 1 / (1 + prior_count)
        worst = min(values.min(), transitions.reward.min(), 0)
        stochasticity = self._stochasticity(transitions)
        idle = self._idle_episodes(transitions) * (1 - stochasticity)
        hope = 0.01 + config.luck * stochasticity + min(idle, 1 / (1 - discount))
        if self._tells_time(transitions):
            discount = 1 - (1 - discount) * max(1 - discount, stochasticity)
        numbers = (
            prior_count,
            worst,
            config.caution * sure,
            stochasticity,
            discount,
            1e-6 * largest,
            self._pooling(transitions, values, config),
        )
        backup = Backup(*map(float, numbers))
        value_iteration(model.counts, self.prior, q, values, 0, states, backup, config.most_sweeps)
        wins = self._sure_wins(transitions)
        q.flat[wins] = np.maximum(q.flat[wins], transitions.reward[transitions.acted].max())
        best = float(max(values.max(), 0) + hope * largest)
        self.backup = backup._replace(optimistic_value=best, optimism_count=float(config.optimism * sure))
        self._update(0, states, config.most_sweeps)
        ids, tries = np.zeros(states, np.int64), model.counts.tries[:states].copy()
        ids[known] = old.ids[before[known]]
        ids[~known] = [ledger.birth(surprise) for surprise in np.abs(q - start)[~known].max(1, initial=0).tolist()]
        ledger.touch("changed", ids[known & (q != start).any(1)].tolist())
        for concept in np.setdiff1d(old.ids, ids).tolist():
            ledger.record(concept, "removed", note="its transitions left the replay buffer")
        return Exact(ids, obs, q, tries, successors(model.counts, states, model.links_used), dict(model.index))

    def _choices(self, transitions: Transitions) -> Ints:
        """A number for the state and the action of each acted row."""
        rows = transitions.acted
        return np.array(self.model.states)[rows] * transitions.mask.shape[1] + transitions.action[rows]

    def _pooling(self, transitions: Transitions, values: Floats, config: PlanningConfig) -> float:
        """The next value's variance by luck, over that by the action: empirical Bayes (Efron and Morris, 1973)."""
        rows, states = transitions.acted, np.array(self.model.states)
        later, choices = ~transitions.terminated[rows] * values[states[rows + 1]], self._choices(transitions)
        sizes, visits = np.bincount(choices), np.bincount(states[rows])
        own = (np.bincount(choices, later) / np.maximum(sizes, 1))[choices]
        usual = (np.bincount(states[rows], later) / np.maximum(visits, 1))[states[rows]]
        luck = np.square(later - own).sum() / max(len(rows) - np.count_nonzero(sizes), 1)
        effects = np.square(own - usual).sum() - luck * (np.count_nonzero(sizes) - np.count_nonzero(visits))
        pooling = luck * np.sum(1 - sizes[choices] / visits[states[rows]]) / (max(effects, luck) + 1e-300)
        return float(pooling) if pooling > config.least_pooling and luck > 1e-12 * np.square(later).max() else 0.0

    def _sure_wins(self, transitions: Transitions) -> Ints:
        """Choices that ended the episode with the best reward, if doing so once has always meant doing so again.

        Caution about them, as they are seldom tried, would favour a longer way that has so far been lucky.
        """
        rows, choices = transitions.acted, self._choices(transitions)
        won = transitions.terminated[rows] & (transitions.reward[rows] == transitions.reward[rows].max())
        wins = np.unique(choices[won])
        return wins if won[np.isin(choices, wins)].all() and np.count_nonzero(won) >= len(wins) + _REPEATS else wins[:0]

    def _idle_episodes(self, transitions: Transitions) -> int:
        """Those that tried nothing new. Each shows that the optimism does not pay for the way to what is untried."""
        episodes = transitions.starts[transitions.acted]
        return len(np.setdiff1d(episodes, episodes[np.unique(self._choices(transitions), return_index=True)[1]]))

    def _tells_time(self, transitions: Transitions) -> bool:
        """Whether each state comes at one step of the episode only. Then no plan can dawdle, and none needs haste."""
        states, starts = np.array(self.model.states)[transitions.acted], transitions.starts[transitions.acted]
        turns = transitions.acted - starts
        latest = np.zeros(len(self.model), np.int64)
        latest[states] = turns
        return bool(starts[-1] > 0 and (latest[states] == turns).all())

    def _stochasticity(self, transitions: Transitions) -> float:
        """How often an action's outcomes vary, with a fifth counting as always."""
        rows, states = transitions.acted, np.array(self.model.states)
        choices = self._choices(transitions)
        order = np.argsort(choices, kind="stable")
        rows, choices = rows[order], choices[order]
        again, elsewhere = np.diff(choices) == 0, np.diff(states[rows + 1]) != 0
        varied, share = elsewhere | (np.diff(transitions.reward[rows]) != 0), again / np.bincount(choices)[choices[1:]]
        return min(1.0, float(5 * (share @ varied + 0.2) / (share.sum() + 1)) ** 2)
