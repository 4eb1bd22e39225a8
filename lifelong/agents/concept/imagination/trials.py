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
    scatter: float = 4.0
    """A trial fails if it earns less than the incumbent by so many of the record's median deviations."""
    progress: float = 0.02
    """A record is an improvement if it rises by this share of all that records have risen."""
    keep: bool = True


@dataclass
class Trials:
    """The challenger is the averaged concepts as they move. The incumbent is a copy from the start of a passed trial.

    The context knows the challenger while that keeps improving, and else the incumbent. While the challenger is
    `behind`, the incumbent is tried again now and then, so that neither luck nor an easier past keeps it there.
    """

    turn: Turn = "explorer"
    episodes: int = 0
    length: int = 0
    earned: float = 0.0
    peaks: list[float | None] = field(default_factory=lambda: [None, None])
    """The greatest reward of the episode under way, and of the challenger's last."""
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
    kept: float = 0.0
    """What the incumbent earned."""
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
        if self.peaks[0] is None or transition.reward > self.peaks[0]:
            self.peaks[0] = float(transition.reward)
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
        self.length, self.earned, self.peaks[0] = 0, 0.0, None
        trials, rest = divmod(self.episodes + 1, config.explorations + 1)
        self.turn = "explorer" if rest else "incumbent" if self.behind and trials % 3 == 0 else "challenger"

    def _judge(self, steps: int, config: TrialConfig) -> bool:
        if self.turn == "incumbent" and self.record:
            self.record = [*self.record[1:], self.earned]
            self.kept = min(self.kept, self.earned)
            self.last_progress = min(self.last_progress, fmean(self.record))
        if self.turn != "challenger":
            return False
        self.recent.append([self.earned, self.length])
        self.peaks[1] = self.peaks[0]
        while len(self.recent) > config.window and sum(each[1] for each in self.recent[1:]) >= config.window_steps:
            del self.recent[0]
        returns = [each[0] for each in self.recent]
        if not self.record:
            if len(returns) >= config.window:
                self.record, self.first_record, self.last_progress = returns, fmean(returns), fmean(returns)
            step = config.progress * float(np.ptp([0, *returns]))
            self.rising = self.earned > max(returns[:-1], default=-np.inf) + step
            self.kept, self.improved_at = max(returns), steps
            return self.earned == self.kept
        return len(returns) >= config.window and self._compare(returns, steps, config)

    def _compare(self, returns: list[float], steps: int, config: TrialConfig) -> bool:
        """The last trials with the record, and the very last with the incumbent's."""
        mean, record = fmean(returns), fmean(self.record)
        step = config.progress * abs(record - self.first_record)
        error = np.sqrt(sum(np.var(each) / max(len(each) - 1, 1) for each in (returns, self.record)))
        scatter = max(config.scatter * np.median(np.abs(np.subtract(self.record, np.median(self.record)))), step)
        self.behind = config.keep and bool(mean < record - max(config.significance * error, step))
        improved = mean > max(record, self.last_progress + step)
        if improved:
            self.last_progress, self.improved_at = mean, steps
        if mean > record:
            self.record = returns
        self.rising = improved and self.earned > self.kept + step
        as_good = self.earned >= self.kept - scatter and not self.behind
        if not (as_good or (improved and self.earned > np.median(returns))):
            return False
        self.kept = self.earned
        return True
