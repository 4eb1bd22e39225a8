"""Tries the averaged concepts in the real world, and keeps those that did best, like the checkpoints of TD7
(Fujimoto et al., 2023)."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

import numpy as np

from lifelong.percepts import Transition

Turn = Literal["explorer", "challenger", "incumbent"]


@dataclass(frozen=True)
class TrialConfig:
    longest: int = 2_000
    """A longer episode is cut into several."""
    explorations: int = 1
    """The episodes of exploring before each trial."""
    first: int = 1_000
    """No trial comes before so many steps."""
    window: int = 3
    """The fewest trials that make a record..."""
    window_steps: int = 1_500
    """...and it takes in more, up to so many steps."""
    significance: float = 2.0
    """In standard errors."""
    progress: float = 0.02
    """A record is an improvement if it rises by this share of all that records have risen."""
    keep: bool = True


@dataclass
class Trials:
    """The challenger is the averaged concepts as they move. The incumbent is a copy from their last passed trial.

    The context knows the challenger while that keeps improving, and else the incumbent. While the challenger is
    `behind`, the incumbent is tried again now and then, so that neither luck nor an easier past keeps it there.
    """

    turn: Turn = "explorer"
    episodes: int = 0
    length: int = 0
    earned: float = 0.0
    longest: int = 0
    limit: int = 0
    """The length of the longest episode that was cut. A shorter one was cut by the end of a stage."""
    bar: float | None = None
    """A return that a predecessor came close to, until an episode here has reached it."""
    outlasted: bool = False
    """Whether the last episode was cut, and did not end."""
    recent: list[list[float]] = field(default_factory=list)
    """The return and the length of each of the challenger's last trials."""
    record: list[float] = field(default_factory=list)
    """The best run of returns."""
    first_record: float = 0.0
    last_progress: float = 0.0
    improved_at: int = 0
    """The count of steps at the last improvement."""
    rising: bool = True
    """Whether the last trial was an improvement."""
    behind: bool = False

    def notice(self, transition: Transition, steps: int, config: TrialConfig) -> bool:
        """Take in a step. Says whether the challenger has just passed a trial."""
        self.length, self.earned = self.length + 1, self.earned + float(transition.reward)
        self.longest = max(self.longest, self.length)
        if not (transition.terminated or transition.truncated or self.length >= config.longest):
            return False
        if not transition.terminated and self.length > self.limit:
            if self.limit:
                self.void(steps)
            self.limit = self.length
        if self.bar is not None and self.earned >= self.bar and self.turn != "incumbent":
            self.bar = None
        self.outlasted = not transition.terminated
        best = (transition.terminated or self.length == self.limit) and self._judge(steps, config)
        self.begin(config)
        if steps < config.first:
            self.turn = "explorer"
        return bool(best)

    def void(self, steps: int) -> None:
        """Returns so far cannot be compared with those to come."""
        self.recent, self.record, self.rising, self.behind, self.improved_at = [], [], True, False, steps

    def begin(self, config: TrialConfig) -> None:
        """Drop the episode under way."""
        self.episodes += self.length > 0
        self.length, self.earned = 0, 0.0
        trials, rest = divmod(self.episodes + 1, config.explorations + 1)
        self.turn = "explorer" if rest else "incumbent" if self.behind and trials % 3 == 0 else "challenger"

    def _judge(self, steps: int, config: TrialConfig) -> bool:
        if self.turn == "incumbent" and self.record:
            self.record = [*self.record[1:], self.earned]
            self.last_progress = min(self.last_progress, fmean(self.record))
        if self.turn != "challenger":
            return False
        self.recent.append([self.earned, self.length])
        while len(self.recent) > config.window and sum(each[1] for each in self.recent[1:]) >= config.window_steps:
            del self.recent[0]
        if len(returns := [each[0] for each in self.recent]) < config.window:
            return False
        if not self.record:
            self.record, self.first_record, self.last_progress = returns, fmean(returns), fmean(returns)
            self.improved_at = steps
            return True
        mean, record = fmean(returns), fmean(self.record)
        step = config.progress * abs(record - self.first_record)
        error = np.sqrt(sum(np.var(each) / max(len(each) - 1, 1) for each in (returns, self.record)))
        collapsed = self.earned < min(self.record) - max(np.ptp(self.record), step)
        self.behind = config.keep and bool(mean < record - max(config.significance * error, step))
        self.rising = mean > max(record, self.last_progress + step)
        if self.rising:
            self.last_progress, self.improved_at = mean, steps
        if mean > record:
            self.record = returns
        return self.rising or not (self.behind or collapsed)
