"""Finds the abstract concepts above a context's specific ones: a few rules that lose little of the advantage.

Weighing a tree's mistakes by the value that they lose follows VIPER (Bastani, Pu and Solar-Lezama, 2018).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lifelong.agents.concept.concepts.abstract import Abstract
from lifelong.agents.concept.concepts.exact import Exact
from lifelong.agents.concept.concepts.knowledge import Knowledge
from lifelong.agents.concept.numerics import extent, key_of, sample_of
from lifelong.agents.concept.replay import Transitions
from lifelong.agents.parts.ledger import Ledger
from lifelong.percepts import Bools, Floats, Ints, Signature
from lifelong.rules.induction import Induction, losses
from lifelong.rules.rulebook import Premise, Rulebook

_TIE = 1e-5


class Evidence(NamedTuple):
    """What rules are judged by: a value for every action at some observations."""

    obs: Floats
    mask: Bools
    q: Floats
    imagined: bool = False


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
    news: float = 0.1
    """Rules in force are checked once a Q-value has moved by this share of their range."""
    margin: float = 0.5
    """Smooth concepts answer this share of a sensor's range beyond what has been seen."""
    sample: int = 200
    on_beliefs: RuleSearchConfig = RuleSearchConfig(2_000, 4, 8, 4, 0.1)
    on_imagination: RuleSearchConfig = RuleSearchConfig(50, 1.25, 24, 6, 0.35)
    """Imagined values are guesses where they lead to the unknown, so even the true rule loses by them."""


def with_abstractions(
    new: Knowledge, old: Knowledge, transitions: Transitions, imagine: Callable[[], Evidence | None], span: range,
    ledger: Ledger, config: AbstractionConfig,
) -> Knowledge:  # fmt: skip
    """The knowledge to act on for a `span` of the context's steps, which ends with the next consolidation.

    Searches follow a geometric schedule. Rules that overrule exact concepts are checked whenever those change.
    """
    kept, tabular = old.abstract, len(new.exact.ids) > 0
    room, abstract = len(new.ids) // config.compression, None
    in_force = len(kept.ids) > 0 and kept.familiar is None
    if config.enabled and room >= 2:
        searching = config.on_imagination.due(span)
        if in_force and not searching and not _has_news(new.exact, old.exact, config.news):
            abstract = kept
        elif tabular and (searching or in_force) and (evidence := imagine()):
            abstract = _revised(kept, evidence, searching, new, ledger, config)
        elif config.on_beliefs.due(span):
            abstract = _revised(kept, _believed(new, transitions, config.sample), True, new, ledger, config)
            abstract = abstract and abstract._replace(familiar=_familiar(new, transitions, config.margin))
        elif kept.familiar is not None and len(kept.ids) <= room:
            abstract = kept._replace(familiar=_familiar(new, transitions, config.margin))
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


def _has_news(new: Exact, old: Exact, share: float) -> bool:
    """Whether something was tried for the first time, or turned out otherwise than before."""
    if not len(new.ids) or not np.array_equal(new.tries > 0, old.tries > 0):
        return True
    return bool(np.abs(new.q - old.q)[new.tries > 0].max(initial=0) > share * np.ptp(old.q))


def _revised(
    kept: Abstract, evidence: Evidence, searching: bool, new: Knowledge, ledger: Ledger, config: AbstractionConfig
) -> Abstract | None:
    """The rules so far, or clearly better ones, or None if all lose too much."""
    search = config.on_imagination if evidence.imagined else config.on_beliefs
    loss, most = losses(evidence.q, evidence.mask), min(search.most_rules, len(new.ids) // config.compression)
    chance, least = loss.mean(1).sum(), np.inf
    if not chance > 0:
        return None
    best: tuple[Premise, ...] = ()
    if 0 < len(kept.ids) <= most:
        members = _members(kept.premises, new.signature, evidence.obs)
        if (lost := (members @ loss).min(1).sum() / chance) <= search.most_lost and members.any(1).all():
            best, least = kept.premises, lost + config.rule_price * len(kept.ids) - config.loyalty
    if searching:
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
    links = np.vstack([_smooth_links(new, evidence, members), _exact_links(new, evidence, members.argmax(0), actions)])
    links[:, 0] = np.argsort(order)[links[:, 0]]
    premises = tuple(premises[k] for k in order)
    return Abstract(np.array(ids, np.int64)[order], premises, q[order], members.mean(1)[order], links, None)


def _smooth_links(new: Knowledge, evidence: Evidence, members: Bools) -> Ints:
    """A smooth concept is below the rule that holds at most of the observations that it answers for."""
    shares = members @ new.focus(evidence.obs)
    links = np.column_stack([shares.argmax(0), new.smooth.ids, np.zeros_like(new.smooth.ids)])
    return links[shares.max(0) > shares.sum(0) / 2]


def _exact_links(new: Knowledge, evidence: Evidence, rules: Ints, actions: Ints) -> Ints:
    """A rule decides for an exact concept where imagination finds its action as good as that concept's own.

    Without imagination it is merely above those that agree with it.
    """
    places = np.array([new.exact.position.get(key_of(obs), -1) for obs in evidence.obs])
    places, rows = np.unique(places, return_index=True)
    places, rows = places[places >= 0], rows[places >= 0]
    mask, ruled = evidence.mask[rows], actions[rules[rows]]
    own = np.where(mask, new.exact.q[places], -np.inf).argmax(1)
    links = np.column_stack([rules[rows], new.exact.ids[places], np.full(len(rows), evidence.imagined)])
    if not evidence.imagined:
        return links[own == ruled]
    as_good = evidence.q[rows, ruled] >= evidence.q[rows, own] - _TIE * np.ptp(evidence.q)
    return links[as_good & evidence.mask[rows, ruled]]
