"""`forget` takes a task away, spares the others, and leaves none of its observations behind."""

import json
import lzma
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lives import returns, state
from pupils import BERRY, CATCH, LAKE, POLE, Pupil, course, mean_return, task, world

both_ways = pytest.mark.parametrize("labels", [True, False])


def cells(low, high, key=0):
    return world("Cells-v0", low=low, high=high, key=key)


def lived(stages, labels, seed=0, **settings):
    """Gives the pupil, and what scores it on a world."""
    pupil, names = Pupil(seed, **settings), {env: str(k) if labels else None for k, (env, _) in enumerate(stages)}
    for env, steps in stages:
        pupil.train(env, steps, names[env])
    return pupil, lambda env, episodes=100: pupil.score(env, episodes, names[env])


def known_cells(pupil):
    return {int(concept.conditions[0].value) for concept in pupil.agent.snapshot().graph.concepts}


@both_ways
@pytest.mark.parametrize("gone", [0, 1])
def test_of_a_small_task_and_a_big_one_each_goes_without_the_other(labels, gone):
    worlds = [cells(50, 55), cells(0, 10)]
    pupil, score = lived(list(zip(worlds, [100, 5500], strict=True)), labels)
    pupil.forget(worlds[gone])
    assert score(worlds[1 - gone]) == 1
    assert known_cells(pupil) == set([range(10), range(50, 55)][gone])


@both_ways
@pytest.mark.parametrize("seed", range(3))
def test_a_short_task_keeps_the_places_that_it_has_not_come_to_yet(labels, seed):
    long, short = cells(0, 20), cells(0, 20)
    pupil, score = lived([(long, 600), (short, 25)], labels, seed)
    pupil.forget(long)
    assert score(short) == 1
    assert pupil.agent.size()["experience"] == 25


@pytest.mark.parametrize("seed", range(3))
def test_a_task_left_with_very_few_steps_is_still_recognised(seed):
    tiny, big, other = cells(70, 71), cells(0, 10), cells(0, 10, key=1)
    pupil, score = lived([(tiny, 14), (big, 500), (other, 300)], False, seed)
    before = score(tiny)
    pupil.forget(big)
    assert score(tiny) >= before > 0.9


@pytest.mark.parametrize(("cell", "contexts"), [(11, [2]), (70, [1, 2])])
def test_a_few_steps_keep_a_context_only_if_no_other_knows_them(cell, contexts):
    first = cells(0, 10)
    pupil, _ = lived([(first, 200), (cells(cell, cell + 1, key=1), 3), (first, 100), (cells(0, 12, key=1), 500)], False)
    pupil.forget(first)
    assert list(pupil.contexts) == contexts


@both_ways
def test_tasks_that_share_their_concepts_keep_their_scores(labels):
    games = [world("lifelong/TicTacToe-v0", opponent=opponent) for opponent in ("random", "mixed")]
    pupil, score = lived([(games[0], 1200), (games[1], 100)], labels)
    before = score(games[1])
    pupil.forget(games[0])
    assert score(games[1]) == before


def test_a_task_that_was_thinned_out_of_memory_keeps_its_context():
    first, small, last = (world("Sign-v0") for _ in range(3))
    pupil, score = lived([(first, 700), (small, 1), (last, 1200)], False, memory=1000)
    lost = min(set(range(300, 1000)) - set(pupil.agent.snapshot().experience["1"]["step"].tolist()))
    before = score(small)
    pupil.agent.forget([range(lost), range(lost + 1, 1901)], set(range(1000)))
    assert (score(small), pupil.agent.size()["experience"]) == (before, 0)
    pupil.train(small, 300)
    assert score(small) > 0.9


@both_ways
@pytest.mark.parametrize("steps", [4, 15])
def test_steps_that_are_held_back_inherit_within_their_own_stage(labels, steps):
    usual, mirrored = world(POLE), world(POLE, reversed=True)
    pupil, score = lived([(usual, 1200), (mirrored, steps)], labels)
    before = mean_return(pupil.named(mirrored), mirrored, 2, observing=False)
    pupil.forget(usual)
    assert score(mirrored, 2) == before > 100
    births = {e.concept: e.step for e in pupil.events + pupil.agent.take_events() if e.kind == "inherited"}
    assert all(1200 <= births[concept.id] < 1200 + steps for concept in pupil.agent.snapshot().graph.concepts)


def test_a_context_that_opens_at_the_next_tasks_start_is_dated_within_its_own():
    pupil, _ = lived([(world(BERRY), 100), (world(BERRY, swapped=True), 15), (world(CATCH), 5)], True)
    assert {event.step for event in pupil.agent.take_events() if event.kind == "inherited"} == {114}


def test_what_it_does_not_concern_stays_as_it_is():
    plain, swapped, pole = world(BERRY), world(BERRY, swapped=True), world(POLE)
    pupil, _ = lived([(plain, 100), (swapped, 100)], False)
    pupil.train(pole, 300, ending=False)
    before = state(pupil.agent.snapshot())
    pupil.agent.forget([range(500, 600)], set())
    assert state(pupil.agent.snapshot()) == before
    pupil.forget(swapped)
    after = state(pupil.agent.snapshot())
    assert list(after["rows"]) == ["1", "3"]
    assert after["arrays"].items() <= before["arrays"].items() and after["rows"].items() <= before["rows"].items()


def test_a_draft_goes_but_the_proven_concepts_stay():
    pupil, usual, hard = Pupil(), world(POLE), world(POLE, length=2.0, force=5.0)
    pupil.train(usual, 1200, "usual")
    for _ in pupil.transitions(hard, 2500, "hard"):
        if pupil.step > 1300 and pupil.contexts[2].proven:
            break
    before = pupil.score(hard, 3, "hard")
    assert "2/draft" in pupil.agent.snapshot().arrays
    pupil.forget(usual)
    pupil.restart()
    assert "2/draft" not in pupil.agent.snapshot().arrays and pupil.score(hard, 3, "hard") == before


STAGES = [{}, {"length": 1.0}, {"reversed": True}, {"force": 9.9}]


@settings(max_examples=12)
@given(
    st.lists(st.tuples(st.sampled_from(STAGES), st.sampled_from([3, 12, 40, 300, 900])), min_size=2, max_size=3),
    st.booleans(),
    st.integers(0, 2),
)
def test_no_observation_survives_outside_the_concepts_and_life_goes_on(stages, labels, gone):
    pupil, worlds, seen = Pupil(), [world(POLE, **kwargs) for kwargs, _ in stages], []
    for k, (env, (_, steps)) in enumerate(zip(worlds, stages, strict=True)):
        transitions = pupil.transitions(env, steps, str(k) if labels else None, ending=k < len(stages) - 1)
        seen.append(np.array([(each.before.obs, each.after.obs) for each in transitions]).ravel())
    gone %= len(stages)
    twin = Pupil()
    twin.agent.restore(pupil.agent.snapshot())
    twin.events, twin.steps = pupil.events + pupil.agent.take_events(), pupil.steps
    pupil.events = list(twin.events)
    for each in (pupil, twin):
        each.forget(worlds[gone])
    snapshot = pupil.agent.snapshot()
    assert state(snapshot) == state(twin.agent.snapshot())

    secrets = np.setdiff1d(seen[gone], np.concatenate(seen[:gone] + seen[gone + 1 :]))
    arrays = [*snapshot.arrays.values(), *(table["obs"] for table in snapshot.experience.values())]
    assert not any(np.isin(array, secrets).any() for array in arrays)
    text = json.dumps(snapshot.values) + "".join(str(array.tobytes()) for array in snapshot.arrays.values())
    assert not any(repr(secret) in text for secret in secrets.tolist())
    for context in pupil.contexts.values():
        for estimate in filter(None, (context.learner.teacher.task_values, context.learner.teacher.novelty_values)):
            points = estimate.metric.points(np.concatenate(seen[:gone] + seen[gone + 1 :]).reshape(-1, 4))
            assert np.abs(points[:, :, None] - estimate.landmarks).max(1).min(0).max() < 1e-5
    pupil.restart()
    for k, env in enumerate(worlds):
        pupil.train(env, 30, str(k) if labels else None)


@pytest.mark.parametrize("labels", [True, False])
def test_forgetting_a_task_takes_its_inherited_experience_too(life, labels):
    other = LAKE | {"desc": ["SFFF", "FHFH", "FFFF", "HFHG"]}  # Every old way fails, but only at its end.
    lakes = task("lake", "FrozenLake-v1", 1000, **LAKE), task("other", "FrozenLake-v1", 150, **other)
    life.train(course(*lakes, task("berry", BERRY, 50)), labels=labels)
    assert life.agent().repertoire.contexts[2].inherited_rows > 0
    before = returns(life)
    life.forget("lake")
    assert min(table["step"].min() for table in life.agent().snapshot().experience.values()) >= 1000
    after = returns(life)
    assert (after["other"], after["berry"]) == (before["other"], before["berry"])
    assert list(life.agent().repertoire.contexts) == [2, 3]


def test_forgetting_one_of_two_tasks_in_a_context_keeps_what_the_other_uses(life):
    life.train(course(task("catch", CATCH, 600), task("shifted", CATCH, 200, origin=20)), labels=False)
    outcome = life.forget("catch")
    assert outcome["returns"]["shifted"] == [1, 1]
    assert {concept["kind"] for concept in life.concepts()} == {"abstract"}
    assert life.agent().size()["experience"] == 200
    life.train(course(task("large", CATCH, 300, size=12)))
    assert returns(life)["large"] == 1


@pytest.mark.parametrize("erase", [False, True])
def test_one_step_that_a_released_store_holds_back_keeps_the_concepts_that_serve_it(life, erase):
    life.path.write_bytes(
        lzma.decompress((Path(__file__).parents[1] / "fixtures/concept-suspecting.db.xz").read_bytes())
    )
    before, after = life.forget("berry", erase=erase)["returns"]["swapped-berry"]
    assert after >= before > 0.9


@pytest.mark.parametrize("erase", [False, True])
@pytest.mark.parametrize("steps", [1, 2, 5])
def test_a_short_task_between_others_inherits_under_its_matching_and_its_name(life, erase, steps):
    stages = task("berry", BERRY, 100), task("swapped", BERRY, steps, swapped=True), {"name": "berry", "steps": 100}
    life.train(course(*stages, task("catch", CATCH, 30)), labels=False, seed=2)
    before, after = life.forget("berry", erase=erase)["returns"]["swapped"]
    assert after >= before > 0.8
    assert {concept["born_in"] for concept in life.concepts()} == {"swapped", "catch"}
    assert {row[0] for row in life.sql("SELECT task FROM experience")["rows"]} == {"swapped", "catch"}
    for point in (2, 3, 4) if erase else ():
        assert returns(life, task="swapped", checkpoint=point)["swapped"] > 0.8
    life.train(course({"name": "swapped", "steps": 100}))
    assert returns(life)["swapped"] == 1


def test_short_tasks_that_share_a_context_each_keep_their_own_matching():
    usual, mirrored, long = world(POLE), world(POLE, reversed=True), world(POLE, length=1.0)
    pupil, score = lived([(usual, 1500), (mirrored, 15), (long, 40), (usual, 200)], False)
    assert len(pupil.contexts) == 1
    pupil.forget(usual)
    assert min(score(mirrored, 2), score(long, 2)) > 300


def test_steps_that_alone_tell_a_tasks_matching_are_no_strays():
    worlds = [world("Cells-v0", key=key) for key in range(4)]
    for seed in (19, 24):
        pupil, _ = lived(list(zip(worlds, [400, 30, 30, 30], strict=True)), False, seed)
        before = [mean_return(pupil.named(env), env, 30, observing=False) for env in worlds[1:3]]
        pupil.forget(worlds[3])
        assert sum(mean_return(pupil.named(env), env, 30, observing=False) for env in worlds[1:3]) >= sum(before)


def leave_only(context, steps):
    """As `forget` does where a change was noticed so many steps late. Left to itself, that number turns on rounding."""
    context.forget(np.array([0, context.own.step[context.own.acted[-steps]]]))
    assert len(context.own.acted) == steps


def test_the_few_steps_that_are_left_of_a_context_do_not_outbid_a_noisy_tasks_own():
    usual, mirrored = world(POLE, noise=0.05), world(POLE, noise=0.05, reversed=True)
    pupil, score = lived([(usual, 1500), (mirrored, 1500)], False)
    own = mean_return(pupil.named(mirrored), mirrored, 2, observing=False)
    for steps in (12, 8, 5, 4, 3):
        leave_only(pupil.contexts[1], steps)
        assert score(mirrored, 2) == own > 300


def test_the_few_steps_that_are_left_of_a_context_gain_nothing_where_none_has_been():
    pupil, _ = lived([(cells(0, 10), 200), (cells(0, 10, key=1), 200)], False)
    leave_only(pupil.contexts[1], 2)
    elsewhere = cells(50, 60)
    mean_return(belief := pupil.agent.policy(elsewhere.signature, None, 0), elsewhere, 10)
    assert belief.scores[:, 0] == pytest.approx([0, 0])
