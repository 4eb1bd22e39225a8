"""Finds the abstract concepts above a context's specific ones: a few rules that lose little of the advantage.

Weighing a tree's mistakes by the value that they lose follows VIPER (Bastani, Pu and Solar-Lezama, 2018).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.concepts.abstract import Abstract
from lifelong.agents.concept.concepts.exact import refuted
from lifelong.agents.concept.concepts.knowledge import Knowledge
from lifelong.agents.concept.numerics import extent, fingerprints, key_of, sample_of
from lifelong.agents.concept.replay import Transitions
from lifelong.agents.parts.ledger import Ledger
from lifelong.percepts import Bools, Floats, Ints, Signature
from lifelong.rules.induction import Induction, losses
from lifelong.rules.rulebook import Premise, Rulebook


class Evidence(NamedTuple):
    """What rules are judged by: a value for every action at some observations."""

    obs: Floats
    mask: Bools
    q: Floats


class RuleSearchConfig(NamedTuple):
    first_step: int
    ratio: float
    """Between the steps of one search and the next."""
    cuts: int
    most_rules: int
    most_lost: float

    def due(self, steps: range) -> bool:
        turn = math.ceil(math.log(max(steps.start / self.first_step, 1), self.ratio))
        return self.first_step * self.ratio**turn < steps.stop


@dataclass(frozen=True)
class AbstractionConfig:
    enabled: bool = True
    compression: int = 5
    """Each rule needs this many specific concepts below it, on average."""
    rule_price: float = 0.04
    """What a further rule must save. Like all losses here, it is a share of what a random policy loses."""
    loyalty: float = 0.01
    margin: float = 0.5
    """Smooth concepts answer this share of a sensor's range beyond what has been seen."""
    sample: int = 200
    on_beliefs: RuleSearchConfig = RuleSearchConfig(2_000, 4, 8, 4, 0.1)
    on_conjunctions: RuleSearchConfig = RuleSearchConfig(100, 1.15, 24, 6, 0.15)
    news: float = 0.02
    """That search waits until this share of the tries are first ones, since the last was due."""


def with_abstractions(
    new: Knowledge, old: Knowledge, transitions: Transitions, generalise: Callable[[], Evidence] | None, span: range,
    ledger: Ledger, config: AbstractionConfig,
) -> Knowledge:  # fmt: skip
    """The knowledge to act on for a `span` of the context's steps, which ends with the next consolidation.

    Searches follow a geometric schedule. Rules that rest on `generalise` also decide for exact concepts.
    """
    kept, room, abstract = old.abstract, len(new.ids) // config.compression, None
    if config.enabled and room >= 2 and generalise is not None:
        if config.on_conjunctions.due(span) and _has_news(transitions, config) and not _stands(new, kept):
            abstract = _revised(kept, generalise(), config.on_conjunctions, new, ledger, config)
        elif 0 < len(kept.ids) <= room:
            abstract = kept
        abstract = abstract and abstract._replace(links=_deciding_links(new, abstract), familiar=None)
    elif config.enabled and room >= 2:
        if config.on_beliefs.due(span):
            evidence = _believed(new, transitions, config.sample)
            abstract = _revised(kept, evidence, config.on_beliefs, new, ledger, config)
            abstract = abstract and abstract._replace(links=_agreeing_links(new, abstract, evidence))
        elif kept.familiar is not None and len(kept.ids) <= room:
            abstract = kept
        abstract = abstract and abstract._replace(familiar=_familiar(new, transitions, config.margin))
    for concept in kept.ids.tolist():
        if abstract is None:
            ledger.record(concept, "removed", note="its rules no longer sum up what is known")
        elif concept not in abstract.ids.tolist():
            ledger.record(concept, "removed", note="better rules were found")
    return new if abstract is None else Knowledge(new.memory, new.smooth, new.exact, abstract)


def _believed(knowledge: Knowledge, transitions: Transitions, sample: int) -> Evidence:
    """What these concepts answer."""
    rows = sample_of(transitions.acted, sample)
    obs = transitions.obs[rows]
    return Evidence(obs, transitions.mask[rows], np.array([knowledge.answer(row)[0] for row in obs]))


def _has_news(seen: Transitions, config: AbstractionConfig) -> bool:
    acted = seen.acted
    firsts = np.unique(fingerprints(np.column_stack([seen.obs[acted], seen.action[acted]])), return_index=True)[1]
    return bool(np.mean(firsts * config.on_conjunctions.ratio >= len(acted)) > config.news)


def _revised(
    kept: Abstract, evidence: Evidence, search: RuleSearchConfig, new: Knowledge, ledger: Ledger,
    config: AbstractionConfig,
) -> Abstract | None:  # fmt: skip
    """The rules so far, or clearly better ones, or None if all lose too much. They have no links yet."""
    loss, most = losses(evidence.q, evidence.mask), min(search.most_rules, len(new.ids) // config.compression)
    chance, least = loss.mean(1).sum(), np.inf
    if not chance > 0:
        return None
    best: tuple[Premise, ...] = ()
    if 0 < len(kept.ids) <= most:
        members = _members(kept.premises, new.signature, evidence.obs)
        if (lost := (members @ loss).min(1).sum() / chance) <= search.most_lost and members.any(1).all():
            best, least = kept.premises, lost + config.rule_price * len(kept.ids) - config.loyalty
    most = int(min(most, least / config.rule_price))
    for tree in Induction(evidence.obs, loss, new.signature, search.cuts).trees(most):
        if tree.lost <= search.most_lost and (cost := tree.lost + config.rule_price * len(tree.premises)) < least:
            best, least = tree.premises, cost
    return _concepts(best, evidence, loss, new, kept, ledger) if len(best) > 1 else None


def _members(premises: tuple[Premise, ...], signature: Signature, obs: Floats) -> Bools:
    """(rules, observations) which rule holds where."""
    return Rulebook(premises, signature).rule_for_each(obs) == np.arange(len(premises))[:, None]


def _familiar(new: Knowledge, transitions: Transitions, margin: float) -> Floats:
    """The range seen of each sensor that a smooth concept heeds, with a margin. Other sensors have no bounds."""
    heeded = (new.smooth.widths < np.inf).any(1)
    return np.where(heeded, extent(transitions.obs, margin), [[-np.inf], [np.inf]])


def _concepts(
    premises: tuple[Premise, ...], evidence: Evidence, loss: Floats, new: Knowledge, kept: Abstract, ledger: Ledger
) -> Abstract:
    """A rule keeps its id for as long as its premise and its action stay the same."""
    members = _members(premises, new.signature, evidence.obs)
    values = np.max(evidence.q, 1, where=evidence.mask, initial=-np.inf, keepdims=True)
    q = members @ (values - loss) / members.sum(1, keepdims=True)
    actions = q.argmax(1)
    known = dict(zip(zip(kept.premises, kept.q.argmax(1).tolist(), strict=True), kept.ids.tolist(), strict=True))
    ids = [
        known.get((premise, int(action))) or ledger.birth(float(q[k, action] - q[k].mean()))
        for k, (premise, action) in enumerate(zip(premises, actions, strict=True))
    ]
    ledger.touch("changed", [concept for concept in ids if concept in kept.ids])
    order = np.argsort(ids)  # The order in which a saved graph gives them back.
    premises, links = tuple(premises[k] for k in order), np.zeros((0, 3), np.int64)
    return Abstract(np.array(ids, np.int64)[order], premises, q[order], members.mean(1)[order], links, None)


def _smooth_links(new: Knowledge, obs: Floats, members: Bools) -> Ints:
    """A smooth concept is below the rule that holds at most of the observations that it answers for."""
    shares = members @ new.focus(obs)
    links = np.column_stack([shares.argmax(0), new.smooth.ids, np.zeros_like(new.smooth.ids)])
    return links[shares.max(0) > shares.sum(0) / 2]


def _agreeing_links(new: Knowledge, rules: Abstract, evidence: Evidence) -> Ints:
    """A rule is above the exact concepts that choose as it does."""
    members = _members(rules.premises, new.signature, evidence.obs)
    places = np.array([new.exact.position.get(key_of(obs), -1) for obs in evidence.obs])
    places, rows = np.unique(places, return_index=True)
    places, rows = places[places >= 0], rows[places >= 0]
    holding, own = members.argmax(0)[rows], np.where(evidence.mask[rows], new.exact.q[places], -np.inf).argmax(1)
    links = np.column_stack([holding, new.exact.ids[places], np.zeros_like(places)])
    return np.vstack([_smooth_links(new, evidence.obs, members), links[own == rules.q.argmax(1)[holding]]])


def _stands(new: Knowledge, rules: Abstract) -> bool:
    """Whether there are rules, and no exact concept refutes them. Then conjunctions' guesses do not either."""
    return len(rules.ids) > 0 and not refuted(new.exact, rules.q.argmax(1)[_holding(new, rules)]).any()


def _holding(new: Knowledge, rules: Abstract) -> Ints:
    return Rulebook(rules.premises, new.signature).rule_for_each(new.exact.obs)


def _deciding_links(new: Knowledge, rules: Abstract) -> Ints:
    """A rule decides for each exact concept that does not refute it."""
    exact, holding = new.exact, _holding(new, rules)
    links = np.column_stack([holding, exact.ids, np.ones_like(holding)])
    below = _smooth_links(new, exact.obs, holding == np.arange(len(rules.ids))[:, None])
    return np.vstack([below, links[~refuted(exact, rules.q.argmax(1)[holding])]])
