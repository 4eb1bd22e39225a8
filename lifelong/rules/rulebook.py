"""A few rules on sensors and their differences, of which exactly one holds for any observation."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from lifelong.core.compiled import kernel
from lifelong.graph import Condition
from lifelong.percepts import Floats, Ints, Signature

Premise = tuple[Condition, ...]
"""What must all hold for a rule to apply. Each test is `above` or `at most`."""

NO_SENSOR = -1


class Tree(NamedTuple):
    premises: tuple[Premise, ...]
    actions: tuple[Any, ...]
    """For each leaf an index or, if the actions are continuous, a `Formula` for each number."""
    lost: float = 0.0
    """The advantage that it loses, as a share of what a random policy does."""


@kernel
def rule_for(obs: Floats, tests: Ints, thresholds: Floats) -> int:
    """The first rule none of whose tests fails. `tests` has rows of rule, sensor, minus and above, by rule."""
    rule = 0
    for i in range(len(tests)):
        if tests[i, 0] == rule:
            value = obs[tests[i, 1]] - (0.0 if tests[i, 2] == NO_SENSOR else obs[tests[i, 2]])
            if (value > thresholds[i]) != tests[i, 3]:
                rule += 1
    return rule


@kernel
def _rule_for_each(obs: Floats, tests: Ints, thresholds: Floats) -> Ints:
    rules = np.empty(len(obs), np.int64)
    for i in range(len(obs)):
        rules[i] = rule_for(obs[i], tests, thresholds)
    return rules


def tightened(conditions: Sequence[Condition]) -> Premise:
    """The tightest bounds on each sensor or difference, the lower first."""
    premise = []
    for subject in dict.fromkeys((c.sensor, c.minus) for c in conditions):
        for test, tightest in (("above", max), ("at most", min)):
            if bounds := [c for c in conditions if (c.sensor, c.minus, c.test) == (*subject, test)]:
                premise.append(tightest(bounds, key=lambda condition: condition.value))
    return tuple(premise)


def in_words(premise: Premise) -> str:
    """With every digit that counts, and two bounds on one thing as an interval."""
    parts = []
    for subject, tests in groupby(premise, lambda c: c.sensor if c.minus is None else f"{c.sensor} - {c.minus}"):
        bounds = {condition.test: f"{condition.value:.15g}" for condition in tests}
        if "at most" not in bounds:
            parts.append(f"{subject} > {bounds['above']}")
        else:
            parts.append((f"{bounds['above']} < " if "above" in bounds else "") + f"{subject} ≤ {bounds['at most']}")
    return " and ".join(parts)


class Rulebook:
    """Finds the rule that holds, given the premises of a tree's leaves in any order."""

    def __init__(self, premises: Sequence[Premise], signature: Signature) -> None:
        index: dict[str | None, int] = {sensor.name: j for j, sensor in enumerate(signature.sensors)}
        index[None] = NO_SENSOR
        listed = [(rule, condition) for rule, premise in enumerate(premises) for condition in premise]
        tests = [(rule, index[c.sensor], index[c.minus], c.test == "above") for rule, c in listed]
        self._tests = np.array(tests, np.int64).reshape(-1, 4), np.array([c.value for _, c in listed], np.float64)

    def rule_for(self, obs: Floats) -> int:
        return rule_for(obs, *self._tests)

    def rule_for_each(self, obs: Floats) -> Ints:
        return _rule_for_each(np.ascontiguousarray(obs), *self._tests)
