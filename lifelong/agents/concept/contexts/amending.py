"""Gives a learner a past that is not its own, or takes part of its past away."""

from copy import deepcopy

import numpy as np

from lifelong.agents.concept import spans
from lifelong.agents.concept.conjunctions.teacher import ConjunctionTeacher
from lifelong.agents.concept.imagination import revision
from lifelong.agents.concept.imagination.succession import (
    critic_leads,
)
from lifelong.agents.concept.learner import ConceptLearner
from lifelong.agents.concept.replay import Transitions
from lifelong.agents.parts.threads import one_thread
from lifelong.percepts import Bools, Ints


def take_over(learner: ConceptLearner, parent: ConceptLearner, experience: Transitions, seniority: float) -> None:
    """Take over another's values and some `experience`, of which a share counts as steps lived."""
    learner.schedule.steps += int(seniority * len(experience.step))
    learner.replay.replace(
        Transitions._make(map(np.concatenate, zip(experience, learner.replay.transitions, strict=True)))
    )
    if learner.conjunctions is not None:
        learner.conjunctions.widen(learner.memory)
    learner.teacher.relevance, learner.teacher.task_values = (
        deepcopy(parent.teacher.relevance),
        parent.teacher.task_values,
    )
    if not parent.schedule.flat:
        learner.schedule.flat = learner.schedule.searching = False
    learner.schedule.has_terminated |= parent.schedule.has_terminated


def drop(learner: ConceptLearner, gone: Bools) -> None:
    """Forget the transitions that start at these rows."""
    learner.replay.replace(learner.replay.transitions.without(gone))
    learner.planner = None


def retract(learner: ConceptLearner, step: int, learned: bool) -> None:
    """Take back the transitions from this life step on, and what was `learned` from them."""
    learner.schedule.episode_return = 0.0
    if learner.dreamer is not None:
        seen = learner.replay.transitions
        revision.retract(learner.dreamer, int(np.count_nonzero(seen.step[seen.acted] >= step)))
    if learner.replay.disown(spans.since(step)):
        learner.planner = None
        if learned and learner.replay.size and learner.dreamer is None:
            learner.consolidate()


def forget(learner: ConceptLearner, steps: Ints, lived: int) -> None:
    """Keep no observation of these life steps outside the concepts, and be younger by those that it `lived`."""
    if learner.replay.disown(steps):
        learner.planner = None
    if learner.conjunctions is not None:  # The next consolidation starts from the concepts that are left.
        learner.conjunctions = ConjunctionTeacher(learner.memory, learner.rng, learner.config.conjunctions)
    else:
        with one_thread():
            learner.teacher.redraw(learner.replay.transitions, learner.config.teacher)
    if lived:
        schedule, share = learner.schedule, 1 - lived / max(learner.steps, lived)
        schedule.steps, schedule.searched_steps = int(share * schedule.steps), int(share * schedule.searched_steps)
        learner.due, learner.critic_due = int(share * learner.due), int(share * learner.critic_due)
        learner.review_due = int(share * learner.review_due)


def renew_dreamer(learner: ConceptLearner) -> None:
    """Its weights and scales hold all that it was ever fitted to. A new one knows the buffer and the concepts.

    The critic's concepts may not fit into a dreamer, and would lose their probation: the succession starts over.
    """
    if learner.dreamer is not None and critic_leads(learner.dreamer):
        learner.dreamer = None
    elif learner.dreamer is not None:
        with one_thread():
            learner.dreamer = revision.reborn(
                learner.dreamer, learner.replay, learner.knowledge.smooth, learner.config.discount
            )
