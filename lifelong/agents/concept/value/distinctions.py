"""Which traces pay, where readings take few values: those that tell apart outcomes which the present cannot.

The test is that of utile distinctions (McCallum, 1996), with a U-statistic that one rare reward cannot mislead.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.concepts.knowledge import Knowledge
from lifelong.agents.concept.memory.traces import ACTION, AGE, EARLIER, START, Memory, Trace
from lifelong.agents.concept.numerics import count_values, fingerprints, loose_sensors, row_hashes
from lifelong.agents.concept.replay import Transitions
from lifelong.percepts import Floats, Ints


@dataclass(frozen=True)
class EvidenceConfig:
    rows: int = 8_000
    """It looks at the latest so many."""
    lags: int = 8
    action_lags: int = 2
    most_levels: int = 32
    most_sensors: int = 64
    at_once: int = 4
    repeated: float = 0.3
    """The share of the observations that must come more than once."""
    regret: float = 0.2
    significance: float = 10.0
    """In standard errors."""
    of_outcomes: float = 0.25
    """The share that a trace must explain of what varies after the same choice..."""
    of_repeated_errors: float = 0.02
    """...or, with conjunctions, of the errors there..."""
    of_errors: float = 0.1
    """...or of all their errors."""


def telling_outcomes(seen: Transitions, knowledge: Knowledge, config: EvidenceConfig) -> list[Trace] | None:
    """Traces that change the best action at observations that repeat, by its reward or by the value of where it leads.

    None if too few repeat.
    """
    rows = seen.acted[-config.rows :]
    _, firsts, places = np.unique(fingerprints(seen.obs[rows[0] :]), return_index=True, return_inverse=True)
    states = places[rows - rows[0]]
    if np.mean(np.bincount(states)[states] > 1) < config.repeated:
        return None
    values = np.array([knowledge.answer(obs)[0].max() for obs in seen.obs[rows[0] + firsts]])
    rewards, later = seen.reward[rows], ~seen.terminated[rows] * values[places[rows - rows[0] + 1]]
    chosen: list[Trace] = []
    for outcomes in (rewards, rewards + later):
        for trace, readings in _telling(seen, rows, knowledge.memory, states, outcomes, config.of_outcomes, config):
            finer = _ranks(_ranks(readings) * len(rows) + states)
            if len(chosen) < config.at_once and _regret(outcomes, seen.action[rows], states, finer) > config.regret:
                chosen, states = [*chosen, trace], finer
    return chosen


def telling_errors(seen: Transitions, memory: Memory, errors: Floats, config: EvidenceConfig) -> list[Trace]:
    """Traces that foretell, for some action, the `errors` of the values at each row.

    Between different observations a trace may merely stand in for what the present shows, so there it must tell more.
    """
    rows = seen.acted[-config.rows :]
    tests = (_ranks(row_hashes(seen.obs[rows])), config.of_repeated_errors), (0 * rows, config.of_errors)
    found = (_telling(seen, rows, memory, states, errors[rows], least, config) for states, least in tests)
    return list(dict.fromkeys(trace for each in found for trace, _ in each))


def _regret(outcomes: Floats, actions: Ints, states: Ints, finer: Ints) -> float:
    """What is lost by choosing for the `states` and not for the `finer` ones, over the outcomes' mean deviation."""

    def means(groups: Ints) -> Floats:
        sums, counts = np.zeros((2, groups.max() + 1, actions.max() + 1))
        np.add.at(sums, (groups, actions), outcomes)
        np.add.at(counts, (groups, actions), 1)
        return np.where(counts > 0, sums / np.maximum(counts, 1), -np.inf)

    fine = means(finer)
    lost = fine.max(1)[finer] - fine[finer, means(states).argmax(1)[states]]
    deviations = np.abs(_centred(outcomes, _ranks(states * fine.shape[1] + actions)))
    return float(lost[lost < np.inf].sum() / (deviations.sum() + 1e-300))


def _candidates(seen: Transitions, memory: Memory, config: EvidenceConfig) -> list[Trace]:
    """Of two that tell as much, the earlier is taken."""
    loose = loose_sensors(memory.task)
    levels = count_values(seen.obs[-config.rows :, loose]) if 0 < len(loose) <= config.most_sensors else np.zeros(0)
    symbols = [j for j, count in zip(loose, levels, strict=False) if 1 < count <= config.most_levels]
    traces = [Trace(START, j) for j in symbols]
    traces += [Trace(EARLIER, j, lag) for lag in range(1, config.lags + 1) for j in symbols]
    traces += [Trace(ACTION, 0, lag) for lag in range(1, config.action_lags + 1)]
    traces += [Trace(AGE, p) for p in range(len(memory.task.planes))]
    return [trace for trace in traces if trace not in memory.traces]


def _telling(
    seen: Transitions, rows: Ints, memory: Memory, states: Ints, outcomes: Floats, least: float, config: EvidenceConfig
) -> Iterator[tuple[Trace, Floats]]:
    """With their readings, one trace after another that explains the `least` share of what varies after one choice."""
    choices = _ranks(states * seen.mask.shape[1] + seen.action[rows])
    errors = _centred(outcomes / (np.abs(outcomes).max() or 1), choices)
    if np.abs(errors).max() < 1e-6 or not (candidates := _candidates(seen, memory, config)):
        return
    readings = Memory(memory.task, candidates).read(seen.obs, seen.taken, seen.starts[rows[0] :])[rows - rows[0]].T
    cells, total = [_ranks(_ranks(each) * len(rows) + choices) for each in readings], errors @ errors
    for _ in range(config.at_once):
        gains = np.array([_explained(errors, each, config) for each in cells])
        if gains[best := int(np.argmax(gains > 0.98 * gains.max()))] < least * total:
            return
        yield candidates[best], readings[best]
        errors = _centred(errors, cells[best])


def _ranks(values: Floats | Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _centred(values: Floats, groups: Ints) -> Floats:
    return values - (np.bincount(groups, values) / np.bincount(groups))[groups]


def _explained(errors: Floats, cells: Ints, config: EvidenceConfig) -> float:
    """The squared error that the other rows of each cell foretell, or 0 if that may be chance."""
    squared = errors * errors
    sums, squares, fourths = (np.bincount(cells, each) for each in (errors, squared, squared * squared))
    weights = 1 / np.maximum(np.bincount(cells) - 1, 1)
    gain, variance = weights @ (sums**2 - squares), 2 * weights**2 @ (squares**2 - fourths)
    return float(gain) if gain > config.significance * max(float(variance), 1e-30) ** 0.5 else 0.0
