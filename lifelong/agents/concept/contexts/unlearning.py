"""Removes the experience of some life steps from the contexts, with the concepts that rested on it alone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from lifelong.agents.concept import spans
from lifelong.agents.concept.contexts import amending
from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.contexts.inheritance import by_knowledge
from lifelong.agents.concept.contexts.needs import conceivable, needed, smooth_at
from lifelong.agents.concept.contexts.recognition import Steps
from lifelong.agents.concept.numerics import keys_of, sample_of
from lifelong.agents.concept.replay import ReplayBuffer, Transitions
from lifelong.agents.parts.ledger import Ledger
from lifelong.percepts import Bools, Ints


@dataclass(frozen=True)
class UnlearningConfig:
    stray_ratio: int = 5
    """Steps are strays if contexts with so many times as many..."""
    foretold: float = 0.8
    """...foretell this share of them..."""
    usual_error: float = 4.0
    """...within so many deviations."""
    sample: int = 200
    often: int = 8
    """A task has nothing new to meet once its rarest place came in so many episodes. As likely a place is missed with
    a chance of e⁻⁸."""


def is_affected(context: LearningContext, gone: Ints, born: set[int]) -> bool:
    held = spans.union(context.replay.lived, context.retracted)
    return spans.overlap(held, gone) > 0 or not born.isdisjoint(context.knowledge.ids)


def doomed(related: Sequence[LearningContext], gone: Ints, config: UnlearningConfig) -> list[LearningContext]:
    """The contexts that are left with no steps, or only with strays: those that came before a change was noticed."""
    left = {context: spans.count(spans.difference(context.lived, gone)) for context in related}

    def has_only_strays(context: LearningContext) -> bool:
        if context.label is not None or not spans.overlap(context.lived, gone):
            return False
        own, fewest = context.experience(), config.stray_ratio * left[context]
        others = [each for each in related if left[each] >= fewest]
        rows = sample_of(own.acted[~spans.during(own.step[own.acted], gone)], config.sample)
        if not others or not len(rows):
            return False
        return bool(np.any([_foretells(other, own, rows, config) for other in others], 0).mean() >= config.foretold)

    return [context for context in related if not left[context] or has_only_strays(context)]


def _foretells(context: LearningContext, seen: Transitions, rows: Ints, config: UnlearningConfig) -> Bools:
    if context.signature.continuous and (yardstick := context.yardstick()):
        return yardstick.oddness(seen, rows) == 0
    dynamics = context.dynamics()
    judged = [dynamics and dynamics.judge(step, step.action) for step in map(seen.transition, rows)]
    error = config.usual_error
    return np.array([bool(j and j.voters and not j.novel and np.abs(j.errors).max() < error) for j in judged])


def unlearn(
    related: Sequence[LearningContext], leaving: Collection[LearningContext], gone: Ints, born: set[int],
    elsewhere: set[bytes], held: tuple[LearningContext, Steps] | None, ledger: Ledger, config: UnlearningConfig,
) -> None:  # fmt: skip
    """Clear contexts with the same sensors and actions, of which some are `leaving`.

    `elsewhere` are observations of those steps in contexts that are not at hand. `held` is experience that no context
    has yet, with the one whose concepts serve it.
    """
    before, seen = _alive(related), observations(related, gone, born) | elsewhere
    staying = [context for context in related if context not in leaving]
    exposed = [context for context in staying if context.may_hold(gone)]
    for context in exposed:
        context.forget(gone)
    for sharers in by_knowledge(staying):
        if all(context in exposed for context in sharers):
            _prune(sharers, seen, born, held[1] if held and held[0] in sharers else [], config.often)
    for context in exposed:
        amending.renew_dreamer(context.learner)
    for concept in sorted(before - _alive(staying)):
        ledger.record(concept, "removed", note="forgotten")


def _alive(contexts: Sequence[LearningContext]) -> set[int]:
    return {concept for context in contexts for concept in context.knowledge.ids + context.draft.ids}


def observations(related: Sequence[LearningContext], gone: Ints, born: set[int]) -> set[bytes]:
    """What was seen in those steps. Where they have left the buffer, the exact concepts that they bore still tell.

    No conjunction holds a whole observation.
    """
    buffers = [context.replay.transitions for context in related if not context.replay.compact]
    inside = [spans.during(each.step, gone) for each in buffers]
    seen = set[bytes]().union(*(keys_of(each.obs[rows]) for each, rows in zip(buffers, inside, strict=True)))
    exacts = (context.knowledge.exact for context in related)
    if told := {key for exact in exacts for key, k in exact.position.items() if exact.ids[k] in born} - seen:
        seen |= told.difference(*(keys_of(each.obs[~rows]) for each, rows in zip(buffers, inside, strict=True)))
    return seen


def _prune(sharers: list[LearningContext], seen: set[bytes], born: set[int], held: Steps, often: int) -> None:
    """A concept may hold an observation of those steps without being `born` in them: it is made a little later."""
    knowledge = sharers[0].knowledge
    unwanted = born | {copy for each in sharers for copy, original in each.lineage.origins.items() if original in born}
    pending = ReplayBuffer(knowledge.memory.task)
    pending.reshape(knowledge.memory, compact=False)
    for step, transition in held:
        pending.add(step, sharers[0].permutation.transition(transition))
    if len(knowledge.conjunctive.ids):
        unwanted -= conceivable(knowledge.conjunctive, [pending.transitions, *(context.own for context in sharers)])
    else:
        sensors = len(knowledge.signature.sensors)
        keys = sorted(key for key in seen if len(key) == 8 * sensors)  # Other contexts may have other traces.
        forgotten = np.frombuffer(bytearray().join(keys)).reshape(len(keys), sensors)
        places = [k for k in map(knowledge.exact.position.get, keys) if k is not None]
        others = smooth_at(knowledge, np.vstack([context.own.obs for context in sharers]).astype(float, copy=False))
        unwanted |= set(knowledge.exact.ids[places].tolist()) | smooth_at(knowledge, forgotten) - others
        for context in sharers:
            own, lived = context.own, context.lived
            whole = np.diff(own.step[own.acted].searchsorted(lived))[::2].all()
            unwanted -= needed(knowledge, own, forgotten, bool(whole), often)
        unwanted -= needed(knowledge, pending.transitions, forgotten, True, often)
    kept = knowledge.without(unwanted)
    for context in sharers:
        context.draft, context.proven = kept, context.proven and kept
