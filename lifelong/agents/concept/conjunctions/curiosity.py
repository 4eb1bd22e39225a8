"""How conjunctions explore: by a bonus for what is seldom met, and by tiring of what leads nowhere."""

from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept.conjunctions.index import Index, SparseRows
from lifelong.agents.concept.numerics import Singles
from lifelong.agents.concept.replay import Transitions
from lifelong.core.compiled import kernel
from lifelong.percepts import Floats, Ints

_F = np.float32


@dataclass(frozen=True)
class CuriosityConfig:
    for_atoms: float = 0.2
    """The bonus for an action that is new to all atoms, as a share of the largest reward..."""
    for_observations: float = 0.05
    """...and for reaching a new observation."""
    prizes: int = 5
    """Both fade with the root of the rewards above the usual one, in units of so many."""
    boredom: float = 0.25
    """The share of the range of the Q-values that an action loses, each time that an episode takes it at one place."""
    circling: float = 0.05
    """What a step costs that leads back to an observation, as a share of what it pays less than the best..."""
    circle: int = 12
    """...within so many steps..."""
    restless: float = 0.005
    """...unless waiting may pay: choices that mostly change nothing change something in this share of their tries."""
    epsilon: float = 0.015
    random_steps: int = 2_500
    """ε falls from 1 over so many."""
    longest_repeat: int = 30


@kernel
def _rarity(atoms: SparseRows, chosen: Ints, actions: Ints, rarities: Singles) -> Singles:
    found = np.zeros(len(chosen), _F)
    for i, t in enumerate(chosen):
        total, action, row = _F(0), np.uint64(actions[t]), atoms.entries[atoms.starts[t] : atoms.starts[t + 1]]
        for atom in row:
            total += rarities[atom, action]
        found[i] = total / max(len(row), 1)
    return found


def bonuses(index: Index, seen: Transitions, config: CuriosityConfig) -> Floats:
    """For the acted rows. They fall with the root of the counts (Strehl and Littman, 2008).

    Their mean is 0, so a long life earns none. Unless they faded, they would outweigh rewards that are few.
    """
    _, places, visits = np.unique(index.prints, return_inverse=True, return_counts=True)
    acted = seen.acted
    rarity = _rarity(index.atoms, acted, seen.action, np.reciprocal(index.atom_counts + 1))
    found = config.for_atoms * np.sqrt(rarity) + config.for_observations * visits[places[acted + 1]] ** -0.5
    prizes = np.count_nonzero(seen.reward[acted] > np.median(seen.reward[acted]))
    return (found - found.mean()) / np.sqrt(1 + prizes / config.prizes)


def _waiting_may_pay(prints: Ints, seen: Transitions, config: CuriosityConfig) -> bool:
    acted = seen.acted
    choices, idle = prints[acted] * seen.mask.shape[1] + seen.action[acted], prints[acted] == prints[acted + 1]
    tries = np.isin(choices, choices[idle])
    return bool(np.count_nonzero(tries & ~idle) > config.restless * np.count_nonzero(tries))


def detours(index: Index, seen: Transitions, rewards: Floats, config: CuriosityConfig) -> Floats:
    """By row, the cost of going in a circle. The discount alone charges less than the errors of the fit."""
    if _waiting_may_pay(index.prints, seen, config):
        return np.zeros(len(rewards))
    order, back = np.argsort(index.prints, kind="stable"), np.zeros(len(rewards), np.bool_)
    then, now = order[:-1], order[1:]
    same = index.prints[then] == index.prints[now]
    back[now[same & (then >= seen.starts[now]) & (now - then <= config.circle)] - 1] = True
    return config.circling * back * (rewards[seen.acted].max() - rewards)


def tired(q: Floats, taken: list[int], config: CuriosityConfig) -> Floats:
    """Values change only at a consolidation, and until then would take a useless action again and again."""
    return q - config.boredom * (np.ptp(q) + 1e-9) * np.bincount(taken, minlength=len(q)) if taken else q
