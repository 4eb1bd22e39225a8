"""Tries the averaged concepts in the real world, and keeps those that did best, like the checkpoints of TD7
(Fujimoto et al., 2023)."""

from dataclasses import dataclass, field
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
    """The challenger is the averaged concepts as they move. The incumbent is a copy from when they set a record.

    The challenger is what the context knows, unless it does significantly worse. Then the incumbent is, and is tried
    again now and then, so that neither luck nor an easier past keeps it there.
    """

    turn: Turn = "explorer"
    episodes: int = 0
    length: int = 0
    earned: float = 0.0
    longest: int = 0
    limit: int = 0
    """The length of the longest episode that was cut. A shorter one was cut by the end of a stage."""
    recent: list[list[float]] = field(default_factory=list)
    """The return and the length of each of the challenger's last trials."""
    record: list[float] = field(default_factory=list)
    """The incumbent's returns."""
    first_record: float = 0.0
    last_progress: float = 0.0
    improved_at: int = 0
    """The count of steps at the last improvement."""
    behind: bool = False

    def notice(self, transition: Transition, steps: int, config: TrialConfig) -> bool:
        """Take in a step. Says whether the challenger has just set a record."""
        self.length, self.earned = self.length + 1, self.earned + float(transition.reward)
        self.longest = max(self.longest, self.length)
        if not (transition.terminated or transition.truncated or self.length >= config.longest):
            return False
        if not transition.terminated and self.length > self.limit:
            if self.limit:
                self.recent, self.record, self.behind = [], [], False
            self.limit = self.length
        best = (transition.terminated or self.length == self.limit) and self._judge(steps, config)
        self.begin(config)
        return bool(best)

    def begin(self, config: TrialConfig) -> None:
        """Drop the episode under way."""
        self.episodes += self.length > 0
        self.length, self.earned = 0, 0.0
        trials, rest = divmod(self.episodes + 1, config.explorations + 1)
        self.turn = "explorer" if rest else "incumbent" if self.behind and trials % 3 == 0 else "challenger"

    def _judge(self, steps: int, config: TrialConfig) -> bool:
        if self.turn == "explorer":
            return False
        if self.turn == "incumbent":
            self.record = [*self.record[1:], self.earned]
        else:
            self.recent.append([self.earned, self.length])
            while len(self.recent) > config.window and sum(each[1] for each in self.recent[1:]) >= config.window_steps:
                del self.recent[0]
        returns = [each[0] for each in self.recent]
        if len(returns) < config.window:
            return False
        mean = float(np.mean(returns))
        if not self.record:
            self.first_record = self.last_progress = mean
            self.improved_at = steps
        elif mean <= np.mean(self.record):
            error = np.sqrt(sum(np.var(each, ddof=1) / len(each) for each in (returns, self.record)))
            self.behind = config.keep and bool(mean < np.mean(self.record) - config.significance * error)
            return False
        if mean > self.last_progress + config.progress * abs(mean - self.first_record):
            self.last_progress, self.improved_at = mean, steps
        self.record, self.behind = returns, False
        return True
