"""A task's policy as readable rules, with what they return alone."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from statistics import mean

import numpy as np

from lifelong.agents.protocol import Actor, Agent, Explainer, Inside, Introspector
from lifelong.core.compiled import announcing_compilation
from lifelong.core.errors import LifelongError
from lifelong.percepts import Floats, Percept, Signature
from lifelong.rules.additive import AdditivePolicy, summands
from lifelong.rules.distillation import Distiller, OutOfSteps, Watched, policy_of
from lifelong.rules.linear import fidelity
from lifelong.rules.rulebook import Premise, Tree, in_words
from lifelong.store import Store
from lifelong.store.records import Rule, RuleSet, Run, TaskRecord
from lifelong.tasks.environment import Environment, TaskFailure
from lifelong.training.allowance import FLOOR
from lifelong.training.evaluator import Evaluator, is_same
from lifelong.training.loading import life_steps, load_agent, named_policy
from lifelong.training.loop import Effort, play_within
from lifelong.training.meter import Meter
from lifelong.training.task_records import Makers, check_same, trusted_task

_BUILT_IN_STEPS = 300_000
_MOST_AFTER_RUN = 20_000
_COMPARED_STATES = 2_000
_TELLING, _MOST_NAMED = 0.1, 8
_MEASURING = 6
"""The agent and the rules are each measured with one part in this many of a search's steps."""
_FEWEST_EPISODES = 16
"""With steps for fewer of the agent's episodes, a search finds nothing worth reading."""


def search_rules(
    store: Store, record: TaskRecord, episodes: int, steps: int | None, exactly: bool, makers: Makers, meter: Meter
) -> RuleSet:
    """Rules measured on `episodes`; in a user's own environment on fewer if need be, unless `exactly` is set."""
    agent, task = load_agent(store, None, meter.listen), trusted_task(record, store.path, makers)
    with meter.open(task, "rules") as env:
        check_same(task, env.signature, record)
        trained = sum(map(len, life_steps(store.branch()).get(task.name, ())))
        budget = steps or (_BUILT_IN_STEPS if env.built_in else max(trained, FLOOR))
        whole = exactly or (env.built_in and not steps)
        try:
            return _find(agent, store, record, env, budget, episodes, whole, meter.listen, stretch=not steps)
        except OutOfSteps:
            raise LifelongError(
                f"{budget:,} steps are too few to find rules for {task.name!r}. Give more --steps."
            ) from None


def rules_after_run(
    agent: Agent, store: Store, evaluator: Evaluator, run: Run, start: int, budget: int
) -> list[RuleSet]:
    """The run's tasks share `budget` as they shared its steps. Others keep their rules if they score as they did."""
    steps: Counter[str] = Counter()
    for stage in store.stages():
        steps[stage.task] += stage.steps * (stage.run == run.id)
    then, now, earlier = store.evaluations(start), store.evaluations(), store.rules(start)
    found = []
    for name, record in evaluator.records.items():
        share = min(budget * steps[name] // steps.total(), _MOST_AFTER_RUN)
        if not steps[name] and name in earlier and is_same(then[name], now[name]):
            found.append(_with_living_concepts(earlier[name], store))
        elif steps[name] and share >= _FEWEST_EPISODES * evaluator.tasks[name].random_steps:
            try:
                with evaluator.meter.open(evaluator.tasks[name], "rules") as env:
                    found.append(
                        _find(agent, store, record, env, share, now[name].episodes, False, evaluator.meter.listen)
                    )
            except OutOfSteps:
                pass
            except (TaskFailure, _Unexplained) as error:
                evaluator.meter.listen(f"No rules were saved for {name!r}. {error}")
    return found


class _Unexplained(LifelongError):
    pass


def _with_living_concepts(rules: RuleSet, store: Store) -> RuleSet:
    alive = {known.concept.id for known in store.concepts(ids=[rule.concept for rule in rules.rules])}
    return rules._replace(rules=tuple(r if r.concept in alive else r._replace(concept=None) for r in rules.rules))


def _find(
    agent: Agent, store: Store, record: TaskRecord, env: Environment, budget: int, episodes: int, whole: bool,
    say: Callable[[str], None], stretch: bool = False,
) -> RuleSet:  # fmt: skip
    """Measured on the episodes that `evaluate` plays: all of them if `whole`, and else within `budget` too.

    With `stretch`, a budget that is too small for a search grows.
    """
    seed, signature = store.life().seed, env.signature
    record = record._replace(signature=signature)  # An edit may have moved the bounds.
    teacher = named_policy(agent, store, record)
    if not isinstance(teacher, Explainer):
        raise _Unexplained(
            f"Agent {store.life().agent!r} does not explain its actions, so they cannot be put as rules."
        )

    inside = teacher.inside() if isinstance(teacher, Introspector) else None
    if inside is None or (inside.signature == signature and not inside.holding):
        inside, player = Inside(teacher, signature, lambda policy: policy), named_policy(agent, store, record)
    else:
        player = inside.policy
    teacher, signature, embodied, holding = inside

    def play(policy: Actor, steps: int, episodes: int) -> list[float]:
        return play_within(Effort(steps, 1, episodes), embodied(policy), env, seed + 1)

    effort = Effort.of_episodes(episodes) if whole else Effort(budget // _MEASURING, 1, episodes)
    seen: list[Percept] = []
    full = play_within(effort, embodied(Watched(player, seen) if signature.continuous else player), env, seed)
    if holding is not None:
        play(Watched(teacher, seen), min(budget // _MEASURING, 2 * _COMPARED_STATES), sys.maxsize)
        sample = seen[:: len(seen) // _COMPARED_STATES + 1]
        q = np.array([list(teacher.explain(percept).q.values()) for percept in sample])
        weights = summands(list(map(holding, sample)), q - q.mean(1, keepdims=True))
        effort = effort if whole else Effort(budget // 2, 1, len(full))
        alone = play_within(effort, embodied(AdditivePolicy(weights, holding)), env, seed)
        return RuleSet(
            record.name, tuple(_sums(weights, signature, store)), mean(alone), mean(full[: len(alone)]), len(alone)
        )
    cost = env.steps
    least = _FEWEST_EPISODES * cost // len(full)
    if budget < least and not (stretch or whole):
        raise OutOfSteps
    budget = max(budget, least) if stretch else budget
    with announcing_compilation(lambda: say("Compiling the search for rules. This happens once.")):
        tree = Distiller(
            teacher, signature, play, seed + 1, budget if whole else budget - 2 * cost - cost // len(full)
        ).best()
    effort = effort if whole else Effort(budget - env.steps - cost // len(full), 1, len(full))
    policy = policy_of(tree, signature, seed)
    alone = play_within(effort, embodied(policy), env, seed)
    found = RuleSet(record.name, (), mean(alone), mean(full[: len(alone)]), len(alone))
    if not signature.continuous:
        return found._replace(rules=tuple(_choices(tree, record, store)))
    sample = seen[:: len(seen) // _COMPARED_STATES + 1]
    theirs, own = (np.array([actor.act(percept) for percept in sample]) for actor in (policy, teacher))
    return found._replace(rules=tuple(_formulas(tree, signature)), fidelity=fidelity(theirs, own, signature))


def _choices(tree: Tree, record: TaskRecord, store: Store) -> Iterator[Rule]:
    own = [known.concept for known in store.concepts(kind="abstract", task=record.name)]
    ids = {(concept.conditions, max(concept.q, key=concept.q.__getitem__, default="")): concept.id for concept in own}
    for premise, action in zip(tree.premises, (record.signature.actions[a] for a in tree.actions), strict=True):
        yield Rule(f"{_opening(premise)} {action}", action, ids.get((premise, action)))


def _sums(weights: dict[int, Floats], signature: Signature, store: Store) -> Iterator[Rule]:
    """Of each, the actions that it moves most."""
    conditions = {known.concept.id: known.concept.conditions for known in store.concepts(ids=list(weights))}
    for concept, added in weights.items():
        ranked = [a for a in np.argsort(-added) if abs(added[a]) >= _TELLING * np.abs(added).max()]
        opening = f"if {' and '.join(map(str, conditions[concept]))} then" if conditions[concept] else "always"
        parts = ", ".join(f"{signature.actions[a]} {added[a]:+.2g}" for a in ranked[:_MOST_NAMED])
        yield Rule(f"{opening} {parts}", signature.actions[added.argmax()], concept)


def _formulas(tree: Tree, signature: Signature) -> Iterator[Rule]:
    for premise, leaf in zip(tree.premises, tree.actions, strict=True):
        formulas = dict(zip(signature.actions, map(str, leaf), strict=True))
        action = "; ".join(f"{name} = {formula}" for name, formula in formulas.items())
        yield Rule(f"{_opening(premise)} {action}", action, None, formulas)


def _opening(premise: Premise) -> str:
    return f"if {in_words(premise)} then" if premise else "always"
