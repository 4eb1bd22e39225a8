"""Keeps an unfinished episode with a checkpoint, and gets back to it by replaying its actions from its seed."""

from array import array
from dataclasses import replace
from hashlib import sha256

import numpy as np

from lifelong.percepts import Action, Percept, Signature
from lifelong.snapshot import Snapshot
from lifelong.store.records import Json
from lifelong.tasks.environment import Environment
from lifelong.training.loop import OpenEpisode

ACTIONS = "trainer/actions"


def with_episode(snapshot: Snapshot, episode: OpenEpisode) -> tuple[Snapshot, Json]:
    """The agent's snapshot with the actions, and what tells whether a replay has come to the same place."""
    arrays = snapshot.arrays | {ACTIONS: np.array(episode.actions)}
    return replace(snapshot, arrays=arrays), {
        "start": _digest(episode.start),
        "place": _digest(episode.percept, episode.total),
    }


def replayed(env: Environment, seed: int, snapshot: Snapshot, saved: Json) -> OpenEpisode | None:
    """None if the environment does not repeat itself."""
    actions, signature = snapshot.arrays[ACTIONS], env.signature
    start = percept = env.reset(seed)
    total = 0.0
    if _digest(start) != saved["start"]:
        return None
    for action in actions.reshape(-1, len(signature.actions)) if signature.continuous else actions.tolist():
        if not _is_allowed(action, percept, signature):
            return None
        transition = env.step(percept, action)
        percept, total = transition.after, total + transition.reward
        if transition.terminated or transition.truncated:
            return None
    if _digest(percept, total) != saved["place"]:
        return None
    return OpenEpisode(start, percept, array(actions.dtype.char, actions.tolist()), total)


def _is_allowed(action: Action, percept: Percept, signature: Signature) -> bool:
    if signature.continuous:
        return all(low <= number <= high for number, (low, high) in zip(action, signature.bounds, strict=True))
    return bool(percept.mask[action])


def _digest(percept: Percept, total: float = 0.0) -> str:
    return sha256(np.concatenate([percept.obs, percept.mask, [total]]).tobytes()).hexdigest()[:16]
