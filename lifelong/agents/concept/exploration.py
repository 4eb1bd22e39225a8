"""When to leave the best known way: for a few random steps, or for an episode in search of the unknown."""

from dataclasses import dataclass

import numpy as np

from lifelong.percepts import Bools, Transition, random_action


@dataclass(frozen=True)
class ExplorationConfig:
    epsilons: tuple[float, float] = (0.3, 0.08)
    """In even and in odd episodes. Wild ones find, and calm ones refine."""
    half_life: int = 5_000
    """The steps after which ε has halved."""
    optimistic_share: float = 0.2
    """The share of ε that is left beside optimistic planning."""
    longest_repeat: int = 8
    patience: int = 45
    """So many episodes without a new best return are a stall."""
    close: float = 0.12
    """A return is close to the best within this share of the range of all returns."""
    settled_episodes: int = 4
    search_share: float = 0.15
    endless_search_share: float = 0.4
    """The share of steps that searches may take while no episode has ever terminated."""


@dataclass
class ExtendedEpsilonGreedy:
    """Temporally extended ε-greedy (Dabney, Ostrovski and Barreto, 2021): a random action lasts for zeta(2) steps."""

    action: int = 0
    repeats_left: int = 0

    def choose(self, mask: Bools, rng: np.random.Generator, epsilon: float, longest: int) -> int | None:
        """None where the greedy action is due."""
        if self.repeats_left and mask[self.action]:
            self.repeats_left -= 1
            return self.action
        if epsilon >= 1 or rng.random() < epsilon:
            self.action = random_action(mask, rng.random())
            self.repeats_left = min(int(rng.zipf(2)), longest) - 1
            return self.action
        self.repeats_left = 0
        return None


@dataclass
class SearchSchedule:
    """Follows the returns, and by them gives episodes over to the search for novelty."""

    only_reward: float | None = None
    flat: bool = True
    """Whether nothing so far tells a good action from a bad one."""
    has_terminated: bool = False
    best_return: float | None = None
    worst_return: float = 0.0
    good_episodes: int = 0
    """Episodes in a row that came close to the best."""
    stale_episodes: int = 0
    """Episodes since the best return was last beaten."""
    steps: int = 0
    searched_steps: int = 0
    searching: bool = True
    episode_return: float = 0.0
    episodes: int = 0

    def notice(self, transition: Transition) -> bool:
        """Take in a step, and say whether it was the first to matter."""
        self.steps += 1
        self.searched_steps += self.searching and not self.flat
        self.episode_return += transition.reward
        first = False
        if self.flat:
            if self.only_reward is None:
                self.only_reward = transition.reward
            if transition.reward != self.only_reward or (transition.terminated and transition.reward != 0):
                self.flat, self.searching, first = False, False, True
        self.has_terminated |= transition.terminated
        return first

    def end_episode(self, config: ExplorationConfig) -> None:
        self.worst_return = (
            self.episode_return if self.best_return is None else min(self.worst_return, self.episode_return)
        )
        if self.best_return is None or self.episode_return > self.best_return:
            self.best_return, self.stale_episodes = self.episode_return, 0
        elif not self.searching:
            self.stale_episodes += 1
        if not self.searching:
            self.good_episodes = self.good_episodes + 1 if self.episode_return > self.good_return(config) else 0
        share = config.search_share if self.has_terminated else config.endless_search_share
        self.searching = self.flat or (self.may_search(config) and self.searched_steps < share * self.steps)
        self.episode_return, self.episodes = 0.0, self.episodes + 1

    def good_return(self, config: ExplorationConfig) -> float:
        """Above it, an episode is close to the best."""
        assert self.best_return is not None
        return self.best_return - config.close * (self.best_return - self.worst_return)

    def settled(self, config: ExplorationConfig) -> bool:
        """Whether the last episodes were all about as good as any so far."""
        return self.good_episodes >= config.settled_episodes

    def may_search(self, config: ExplorationConfig) -> bool:
        """Whether following the best known way has stopped paying, or has never led to an end."""
        return self.flat or not self.has_terminated or self.settled(config) or self.stale_episodes >= config.patience
