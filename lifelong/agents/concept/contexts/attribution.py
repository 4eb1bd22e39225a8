"""Which context, under which matching of actions, serves the world of some life steps.

That need not be the one that took them: a change may have gone unnoticed, or its context may have learned little yet.
"""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from lifelong.agents.concept import spans
from lifelong.agents.concept.contexts.belief import Belief, BeliefConfig, Hypothesis
from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.contexts.recognition import MOST_WEIGHED, Steps
from lifelong.agents.concept.model.dynamics import DynamicsModel
from lifelong.agents.concept.numerics import sample_of
from lifelong.percepts import Ints

_FOLDS = 5


def server_of(related: Sequence[LearningContext], steps: Ints, held: Steps, config: BeliefConfig) -> Hypothesis | None:
    """What best predicts these steps, of which some may be `held` back. None if there is no trace of them.

    A context is cross-validated on the steps that it took, and has a head start for each.
    """
    shares = {context: share for context in related if (share := spans.overlap(context.lived, steps))}
    owner = max(shares, key=lambda context: (shares[context], context.visited), default=None)
    if owner and shares[owner] > max(config.short_task, len(held), spans.count(owner.lived) / 2):
        return owner, 0
    known = sorted([*held, *(each for c in shares for each in c.recall(steps, MOST_WEIGHED))], key=itemgetter(0))
    if not known:
        return (owner, 0) if owner else None
    sample, belief = [known[i] for i in sample_of(np.arange(len(known)), MOST_WEIGHED)], Belief(related, config)
    scores, total = np.zeros_like(belief.scores), sum(shares.values()) + len(held)
    scores[:, 1:] = -config.task_matching_odds
    scores[:, 0] = [config.ownership * len(sample) * shares.get(context, 0) / total for context in belief.contexts]
    for fold in filter(None, (sample[k::_FOLDS] for k in range(_FOLDS))):
        unseen = np.array([step for step, _ in fold])
        blind = Belief(related, config, stand_ins={context: _model_without(context, unseen) for context in shares})
        scores += sum(blind.evidence(transition) for _, transition in fold)
    k, matching = divmod(int(scores.argmax()), len(belief.matchings))
    return belief.contexts[k], matching


def _model_without(context: LearningContext, steps: Ints) -> DynamicsModel | None:
    """Or with them, if it has no others. A dreamer's model is too dear to fit again."""
    if context.signature.continuous:
        return None
    every = context.experience()
    seen = next((each for each in (every.without(np.isin(every.step, steps)), every) if len(each.acted)), None)
    return None if seen is None else DynamicsModel(seen, context.reviews.categorical)
