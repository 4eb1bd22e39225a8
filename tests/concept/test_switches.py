"""What each mechanism earns: a figure that is reached with it, and missed once its switch is off."""

import numpy as np
import pytest
import symbols  # noqa: F401  Registers its worlds.
from lives import returns
from pupils import BERRY, CATCH, POLE, Pupil, course, task, world

from lifelong import LifelongError
from lifelong.agents.concept import ConceptAgent, changed

SWITCHES = [name for name, field in ConceptAgent.Settings.model_fields.items() if field.annotation is bool]


def score(*stages, on=-1, episodes=10, **kwargs):
    """After these labelled stages: on one of them or, given `kwargs`, on a variant of it that it never met."""

    def figure(pupil):
        for k, (env, steps, own) in enumerate(stages):
            pupil.train(world(env, **own), steps, str(k))
        env, _, own = stages[on]
        return pupil.score(world(env, **own | kwargs), episodes, None if kwargs else str(on % len(stages)))

    return figure


def graph(env, steps, measure):
    def figure(pupil):
        pupil.train(world(env), steps, "task")
        return measure(pupil.agent.snapshot().graph.concepts)

    return figure


def reach(steps):
    """How much of its track the mountain car sees, where there is no reward to go by."""
    return lambda pupil: np.ptp([each.after.obs[0] for each in pupil.transitions(world("MountainCar-v0"), steps, "a")])


def worst_reward_on_a_return(pupil):
    pupil.train(world(BERRY), 150, "first")
    return min(each.reward for each in pupil.transitions(world(BERRY), 200, "twin"))


CASES = {
    "contexts": (score(("Room-v0", 400, {}), ("Room-v0", 500, {"goal": [-0.5, -0.5]}), on=0, episodes=5), -25, {}),
    "inheritance": (score((CATCH, 600, {}), (CATCH, 30, {"size": 12})), 0.7, {}),
    "warm_start": (score(("Room-v0", 500, {}), ("Room-v0", 25, {})), -22, {}),
    "action_matching": (score((BERRY, 100, {}), episodes=50, swapped=True), 0.8, {}),
    "rest": (worst_reward_on_a_return, 0.9, {}),
    "abstraction": (score((CATCH, 1000, {}), size=12), 0.7, {}),
    "exact_concepts": (score(("Cells-v0", 400, {"high": 40}), episodes=50), 0.9, {}),
    "smooth_concepts": (score(("Sign-v0", 300, {"sensors": 10}), episodes=50), 0.85, {}),
    "pruning": (
        graph("lifelong/NoisyBerry-v0", 1000, lambda found: -np.mean([len(c.conditions) for c in found])),
        -2.95,
        {},
    ),
    "merging": (graph("Room-v0", 1500, lambda concepts: -len(concepts)), -22, {}),
    "feature_relevance": (score(("Room-v0", 600, {"idle": 16})), -16, {}),
    "action_effects": (score(("MountainCar-v0", 1500, {}), episodes=2), -160, {}),
    "extended_epsilon_greedy": (reach(1000), 0.65, {"novelty_search": False}),
    "optimism": (score(("Cells-v0", 200, {"high": 40}), episodes=100), 0.8, {}),
    "novelty_search": (reach(800), 1.3, {}),
    "conjunctions": (score(("Bits-v0", 1500, {}), episodes=100), 0.95, {}),
    "recall": (score(("DelayedCue-v0", 500, {}), episodes=30), 0.9, {}),
}


def test_every_switch_has_a_case_here_or_among_the_dreamers_tests():
    assert set(SWITCHES) - set(CASES) == {"kept_policy", "imagination"}


@pytest.mark.parametrize("switch", CASES)
def test_a_mechanism_earns_its_place(switch):
    figure, bar, others = CASES[switch]
    seeds = range(7 if switch in ("merging", "extended_epsilon_greedy") else 3)
    on, off = ([figure(Pupil(seed, **others, **{switch: state})) for seed in seeds] for state in (True, False))
    assert np.mean(on) > bar > np.mean(off)


@pytest.mark.parametrize("labels", [True, False])
def test_every_switch_but_one_can_change_in_the_middle_of_a_life(labels):
    pupil, worlds = Pupil(), [world(POLE), world(CATCH), world(POLE, reversed=True)]
    pupil.train(worlds[0], 1000, "0" if labels else None)
    for k, switch in enumerate(name for name in SWITCHES if name != "contexts"):
        settings = ConceptAgent.Settings(**{switch: False})
        for number in (k % 3, (k + 1) % 3):
            pupil.agent.begin_episode(worlds[number].signature, str(number) if labels else None, settings)
            pupil.train(worlds[number], 40, str(number) if labels else None)
        pupil.restart()
    assert pupil.score(worlds[0], 2, "0" if labels else None) > 100


def test_a_context_wakes_when_rest_is_turned_off():
    pupil, berry = Pupil(), world(BERRY)
    pupil.train(berry, 150, "first")
    pupil.train(berry, 50, "twin")
    pupil.agent.begin_episode(berry.signature, "twin", ConceptAgent.Settings(rest=False))
    assert min(each.reward for each in pupil.transitions(berry, 300, "twin")) < 0


def test_switches_come_from_the_command_line_and_are_checked(cli, life):
    train = "train", "--env", BERRY, "--steps", 100
    refused = cli(*train, "--set", "exact_concepts=false", "--set", "smooth_concepts=false")
    assert refused.code and "cannot both be false" in refused.err
    assert not cli(*train, "--set", "contexts=false", "--set", "exact_concepts=false").code
    life.train(course(task("swapped", BERRY, 50, swapped=True)))
    assert life.agent().size()["contexts"] == 1 and {concept["kind"] for concept in life.concepts()} == {"smooth"}
    with pytest.raises(LifelongError, match="contexts = false, which cannot change"):
        life.train(course(task("third", BERRY, 50)), settings={"contexts": True})


def test_a_policy_from_the_store_matches_actions_as_its_last_stage_did(life):
    life.train(course(task("berry", BERRY, 100)), labels=False)
    swapped = course(task("swapped", BERRY, 0, swapped=True))
    assert returns(life, curriculum=swapped)["swapped"] > 0.8
    life.train(course({"name": "berry", "steps": 20}), settings={"action_matching": False})
    assert returns(life, curriculum=swapped)["swapped"] == -1


def test_an_experiment_reaches_a_constant():
    class Frugal(ConceptAgent):
        config = changed(ConceptAgent.config, {"learner.growth.most_concepts": 3})

    pupil = Pupil()
    pupil.agent = Frugal(ConceptAgent.Settings(), 0)
    pupil.train(world("Room-v0"), 400, "room")
    assert pupil.agent.size()["concepts"] == 3
