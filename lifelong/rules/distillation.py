"""Turns a policy into the fewest rules that play about as well, by DAgger (Ross, Gordon and Bagnell, 2011).

Rules are fitted to the agent's Q-values or continuous actions, tried in the environment, and fitted again with the
states that they led to.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from lifelong.percepts import Action, Percept, Signature, Transition, random_action
from lifelong.rules.induction import Induction, losses
from lifelong.rules.linear import LinearInduction, LinearPolicy
from lifelong.rules.rulebook import Rulebook, Tree

Play = Callable[[Any, int, int], list[float]]
"""A policy's returns in whole episodes, the same each time: for so many steps, or at most so many episodes."""


class Trial(NamedTuple):
    steps: int
    episodes: int


class OutOfSteps(Exception):
    pass


MOST_RULES = 8
_SLACK = 0.005
"""Rules hold up if they give up at most this share of what the agent gains over a single action."""
_TRIAL, _PROOF = Trial(500, 100), Trial(25_000, 200)
_ROUNDS = 60
_FINALISTS = 4
_PATIENCE = 8
"""Once some rules hold up, how many more rounds may look for fewer."""
_NEW_STATES, _LESSON = 400, 1_500
_CUTS = 24
_POWERS = 1, 0.5, 0.25
_TERM_PRICES = 0.01, 0.002, 0.0003


class RulePolicy:
    """Acts by the rules alone; at random among the allowed actions where a rule's is not allowed."""

    def __init__(self, tree: Tree, signature: Signature, seed: int) -> None:
        self._rulebook, self._actions = Rulebook(tree.premises, signature), tree.actions
        self._rng = np.random.default_rng(seed)

    def act(self, percept: Percept) -> int:
        action = self._actions[self._rulebook.rule_for(percept.obs)]
        if percept.mask[action]:
            return action
        return random_action(percept.mask, self._rng.random())

    def observe(self, transition: Transition) -> None:
        pass


def policy_of(tree: Tree, signature: Signature, seed: int) -> RulePolicy | LinearPolicy:
    return LinearPolicy(tree, signature) if signature.continuous else RulePolicy(tree, signature, seed)


class Watched:
    """A policy whose percepts are noted, and which may take only so many steps."""

    def __init__(self, policy: Any, seen: list[Percept], steps: int = sys.maxsize) -> None:
        self._act, self.observe, self._seen, self.left = policy.act, policy.observe, seen, steps

    def act(self, percept: Percept) -> Action:
        if self.left <= 0:
            raise OutOfSteps
        self.left -= 1
        self._seen.append(percept)
        return self._act(percept)


class Distiller:
    """One search, of at most `budget` steps. `teacher` is a policy that explains itself.

    The episodes of `play` choose the rules, and so must not be those that measure them.
    """

    def __init__(self, teacher: Any, signature: Signature, play: Play, seed: int, budget: int) -> None:
        self._teacher, self._signature, self._environment, self._seed = teacher, signature, play, seed
        self._left = budget
        self._proof = _PROOF._replace(steps=min(_PROOF.steps, budget // 6))
        first = _TRIAL._replace(steps=min(_TRIAL.steps, budget // 30))
        self._trials = sorted(
            {first, self._proof._replace(steps=max(self._proof.steps // 6, first.steps)), self._proof}
        )
        self._rng = np.random.default_rng(seed)
        self._seen: list[Percept] = []
        self._lesson: list[tuple[Percept, list[float]]] = []
        self._returns: dict[Tree, list[float]] = {}
        """What each set of rules returned in its longest trial."""

    def best(self) -> Tree:
        """The fewest rules that hold up or, if none do, the fewest that come close to the best found."""
        taught = self._play(self._teacher, self._proof._replace(steps=self._proof.steps // 2))
        found, patience = None, _ROUNDS
        with suppress(OutOfSteps):
            for turn in range(_ROUNDS):
                if fewer := self._round(turn, len(found.actions) - 1 if found else MOST_RULES, taught):
                    found, patience = fewer, _PATIENCE + 1
                    taught = max(taught, self._returns[found], key=fmean)  # Rules that beat the agent raise the bar.
                patience -= 1
                if not patience or (len(found.actions) == 1 if found else self._left <= 2 * self._proof.steps):
                    break
        return found or self._runner_up()

    def _runner_up(self) -> Tree:
        """The best few play again, as far as the steps last, since a short trial flatters the lucky."""
        if not self._returns:
            raise OutOfSteps
        trial = self._proof._replace(steps=self._left // (_FINALISTS + 1))
        finalists = sorted(self._returns, key=lambda tree: -fmean(self._returns[tree]))[:_FINALISTS]
        means = {tree: fmean(self._returns[tree]) for tree in finalists}
        with suppress(OutOfSteps):
            means = {tree: fmean(self._play(self._policy(tree), trial)) for tree in finalists}
        enough = max(means.values()) - self._slack(max(means.values()))
        return min((tree for tree in finalists if means[tree] >= enough), key=lambda tree: len(tree.actions))

    def _round(self, turn: int, most: int, taught: list[float]) -> Tree | None:
        """The smallest of the newly fitted trees that holds up in ever longer trials."""
        for fitted in self._induction(turn).trees(most):
            tree = fitted._replace(lost=0.0)
            if tree not in self._returns and all(self._holds(tree, trial, taught) for trial in self._trials):
                return tree
        return None

    def _policy(self, tree: Tree) -> RulePolicy | LinearPolicy:
        return policy_of(tree, self._signature, self._seed)

    def _holds(self, tree: Tree, trial: Trial, taught: list[float]) -> bool:
        """Compared on the episodes that the agent has played too, and on any further ones with the agent's mean."""
        returns = self._returns[tree] = self._play(self._policy(tree), trial)
        wanted = fmean(taught[: len(returns)] + [fmean(taught)] * (len(returns) - len(taught)))
        return fmean(returns) >= wanted - self._slack(fmean(taught))

    def _slack(self, best: float) -> float:
        single_action = fmean(next(iter(self._returns.values())))
        return _SLACK * max(best - single_action, 0) + 1e-9 * abs(best)

    def _play(self, policy: Any, trial: Trial) -> list[float]:
        watched = Watched(policy, self._seen, self._left)
        try:
            return self._environment(watched, *trial)
        finally:
            self._left = watched.left

    def _induction(self, turn: int) -> Induction | LinearInduction:
        """On what the agent says of a sample of the states so far."""
        for row in self._rng.permutation(len(self._seen))[:_NEW_STATES]:
            self._lesson.append((self._seen[row], self._answer(self._seen[row])))
        self._seen.clear()
        percepts, answers = zip(
            *(self._lesson[k] for k in self._rng.permutation(len(self._lesson))[:_LESSON]), strict=True
        )
        obs, values = np.array([percept.obs for percept in percepts]), np.array(answers)
        if self._signature.continuous:
            return LinearInduction(obs, values, self._signature, _TERM_PRICES[turn % len(_TERM_PRICES)])
        loss = losses(values, np.array([percept.mask for percept in percepts]))
        # Some rounds weigh small advantages more, as the large ones may lie where all is lost anyway.
        loss **= _POWERS[turn % len(_POWERS)]
        return Induction(obs, loss, self._signature, _CUTS)

    def _answer(self, percept: Percept) -> list[float]:
        if self._signature.continuous:
            return list(self._teacher.act(percept))
        q = self._teacher.explain(percept).q
        return [q[action] for action in self._signature.actions]
