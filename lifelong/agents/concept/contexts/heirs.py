"""Without labels: gives a short task that lives on a forgotten one's concepts a context that inherits them.

What led a belief to those concepts, and to the right matching of actions, is the experience that is about to go.
"""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from lifelong.agents.concept import spans
from lifelong.agents.concept.contexts.attribution import server_of
from lifelong.agents.concept.contexts.belief import Belief, BeliefConfig, Hypothesis
from lifelong.agents.concept.contexts.context import LearningContext
from lifelong.agents.concept.contexts.recognition import Steps
from lifelong.agents.concept.contexts.repertoire import Repertoire
from lifelong.percepts import Ints, Signature


def provide_for(repertoire: Repertoire, signature: Signature, gone: Ints, tasks: Sequence[Ints], held: Steps) -> Steps:
    """Open a context for each of the other `tasks` that needs one. Gives the `held` steps that are still in none."""
    config = repertoire.config
    related = [each for each in repertoire.related(signature) if each.label is None and each.knowledge.ids]
    fading = [each for each in related if 2 * spans.overlap(each.lived, gone) > spans.count(each.lived)]
    if signature.continuous or not (fading and config.contexts and config.inheritance):
        return held
    heirs = []
    for steps in (each for each in tasks if spans.count(each) <= config.belief.short_task):
        theirs = [each for each in held if spans.during(np.array(each[0]), steps)]
        if server := _fading_server(related, fading, steps, theirs, config.belief):
            heirs.append((steps, theirs, server))
    owners = repertoire.related(signature)
    for steps, theirs, server in heirs:
        taken = [each for owner in owners for each in owner.recall(steps, config.belief.short_task)]
        first = sorted(taken + theirs, key=itemgetter(0))
        heir = repertoire.open(signature, None, first, Belief([server[0]], config.belief, server))
        # Concepts that changed up to now may hold any of the steps that go, so the heir is cleared of them too.
        heir.visited, heir.changed = first[-1][0], repertoire.ledger.step - 1
        held = [each for each in held if not spans.during(np.array(each[0]), steps)]
    for steps, _, _ in heirs:
        for owner in owners:
            if spans.overlap(owner.lived, steps):
                owner.give_up(steps)
    return held


def is_relied_on(
    context: LearningContext, related: list[LearningContext], tasks: Sequence[Ints], config: BeliefConfig
) -> bool:
    """Whether none has more of some task's steps, and it serves that task or tells how its actions are matched."""
    for steps in tasks:
        if 0 < spans.overlap(context.lived, steps) >= max(spans.overlap(each.lived, steps) for each in related):
            server = server_of(related, steps, [], config)
            if server and (server[0] is context or server[1]):
                return True
    return False


def _fading_server(
    related: list[LearningContext], fading: list[LearningContext], steps: Ints, held: Steps, config: BeliefConfig
) -> Hypothesis | None:
    """None too if that context has most of the steps and takes the actions as they are: it stays for them."""
    owners = [each for each in related if spans.overlap(each.lived, steps)]
    # Most tasks are better served by their own contexts, which shows without weighing all the others.
    for rivals in (list(dict.fromkeys(owners + fading)), related):
        if (server := server_of(rivals, steps, held, config)) is None or server[0] not in fading:
            return None
        if not server[1] and 2 * spans.overlap(server[0].lived, steps) >= spans.count(steps):
            return None
    return server if held or any(owner.recall(steps, 1) for owner in owners) else None
