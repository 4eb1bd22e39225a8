"""Lives of several tasks with continuous actions: contexts, resuming, forgetting and the commands."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from dreams import STILL, Brief, dreaming, puck
from lives import learned, returns, state
from pupils import BERRY, Pupil, course, mean_return, task, through_a_store, world

from lifelong import Life
from lifelong.agents.concept import changed

GOOD = STILL / 4
WORLDS = {"ahead": {}, "astern": {"gain": -1.0}}


def live(labels, after_step=lambda pupil, transition: None):
    pupil = dreaming()
    for name, steps in ("ahead", 205), ("astern", 150), ("ahead", 40):
        for transition in pupil.transitions(puck(**WORLDS[name]), steps, name if labels else None):
            after_step(pupil, transition)
    assert len(pupil.contexts) == 2 and pupil.agent.tracker.current.id == 1
    story = [event for event in pupil.events + pupil.agent.take_events() if event.kind not in ("used", "changed")]
    return state(pupil.agent.snapshot()), story


@pytest.mark.parametrize("labels", [True, False])
def test_it_goes_on_exactly_from_a_store_written_at_any_step(labels):
    def cut(pupil, transition):
        if pupil.step % 23 == 0 or pupil.step in (50, 205, 226, 371):
            pupil.restart(through_a_store if pupil.step % 3 == 1 else lambda snapshot: snapshot)
            if not transition.truncated:
                pupil.agent.resume_episode(*pupil.task)

    assert live(labels, cut) == live(labels)


def test_an_abandoned_episode_is_no_part_of_the_next_trial():
    pupil, env = dreaming(), puck()
    for _ in range(20):
        pupil.train(env, 17, "puck", ending=False)
    assert pupil.contexts[1].learner.dreamer.trials.longest == 10


@cache
def two_worlds(labels):
    pupil, worlds = dreaming(), {name: puck(**kwargs) for name, kwargs in WORLDS.items()} | {"berry": world(BERRY)}
    stages = ("ahead", 300), ("astern", 300), ("berry", 60), ("ahead", 60), ("astern", 60)
    return pupil, worlds, [pupil.train(worlds[name], steps, name if labels else None) for name, steps in stages]


@pytest.mark.parametrize("labels", [True, False])
def test_each_world_gets_one_context_which_an_evaluation_finds(labels):
    pupil, worlds, contexts = two_worlds(labels)
    assert contexts == [1, 2, 3, 1, 2]
    assert pupil.contexts[1].lived.tolist() == [0, 300, 660, 720]
    for name in WORLDS:
        assert pupil.score(worlds[name], 20, "never met") > GOOD
        assert mean_return(pupil.named(worlds[name]), worlds[name], 20, observing=False) > GOOD


def test_other_bounds_are_no_other_world():
    pupil = dreaming()
    assert [pupil.train(puck(reach=[reach, reach]), 150) for reach in (1, 0.5, 1.5)] == [1, 1, 1]


def test_where_nothing_is_known_it_acts_at_random_and_says_what_it_will_do():
    env = puck(reach=[2, 0])
    policy, percept = dreaming().agent.policy(env.signature, "puck", 0), env.reset(0)
    told, taken = np.transpose([(policy.explain(percept).action, policy.act(percept)) for _ in range(50)], (1, 0, 2))
    assert (told == taken).all() and np.ptp(taken[:, 0]) > 3 and not taken[:, 1].any()


def test_a_context_that_stays_keeps_no_trace_of_a_forgotten_task():
    pupil, kept, gone = dreaming(contexts=False), puck(), puck(wakes=0)
    pupil.train(kept, 200)
    pupil.train(gone, 100)
    before = pupil.score(kept, 20)
    pupil.forget(gone)
    pupil.restart(through_a_store)
    dreamer = pupil.contexts[1].learner.dreamer
    assert dreamer.model.scales.range[:, 2].tolist() == [5, 5] and dreamer.progress.steps == 200
    assert pupil.score(kept, 20) == before
    ids = set(pupil.contexts[1].knowledge.ids)
    pupil.train(kept, 30)
    assert pupil.score(kept, 20) > GOOD and ids & set(pupil.contexts[1].knowledge.ids)


def pucks(*names, steps=150):
    return course(*(task(name, "dreams:Puck", steps, **WORLDS[name]) | {"eval_episodes": 10} for name in names))


def test_a_life_through_the_commands(life, cli):
    life.train(pucks("ahead", "astern", steps=200), agent="dreams:Brief", references=True)
    before, (first, second) = returns(life), (point["id"] for point in life.checkpoints()[-2:])
    assert min(before.values()) > GOOD and life.agent().size()["experience"] == 400
    change, theirs = life.diff(first, second), {each["id"] for each in life.concepts() if each["born_in"] == "astern"}
    assert set(change["born"]) == theirs and not change["changed"]
    assert {"born", "changed", "used"} <= {event["event"] for event in life.show(min(theirs))["history"]}

    why = cli("explain", "--task", "astern", "--obs", "[2, 0, 5]", "--json").json
    forecasts = {each["choice"]: each for each in why["forecasts"]}
    assert list(forecasts) == ["chosen", "east=-1", "east=1", "north=-1", "north=1"]
    assert [forecasts[end]["readings"]["x"] for end in ("east=-1", "east=1")] == pytest.approx([3, 1], abs=0.2)
    assert forecasts["east=1"]["value"] > forecasts["east=-1"]["value"] and why["action"]["east"] > 0.5

    assert set(life.forget("astern")["removed"]) == theirs and returns(life)["ahead"] == before["ahead"]
    life.rollback(second)
    assert returns(life) == before
    life.forget("ahead", erase=True)
    assert returns(life)["astern"] == before["astern"]
    assert not any(name.startswith("1/") for name in life.agent(first).snapshot().arrays)


def test_another_process_trains_on_exactly(life):
    whole = Life("whole.db")
    whole.train(pucks("ahead", steps=70), agent="dreams:Brief")
    whole.train(pucks("ahead", steps=60))
    life.train(pucks("ahead", steps=70), agent="dreams:Brief")
    program = f"import sys; sys.path[:0] = [{str(Path(__file__).parent)!r}]; import lifelong\n"
    subprocess.run([sys.executable, "-c", f"{program}lifelong.Life().train({pucks('ahead', steps=60)})"], check=True)
    assert learned(life) == learned(whole)


def test_every_concept_is_accounted_for_as_they_settle():
    class Impatient(Brief):
        eager = {"patience": 100, "slowest": 0.5, "trials.progress": 0.5, "population.tolerance": 1.0}
        config = changed(Brief.config, {f"learner.dreamer.{path}": value for path, value in eager.items()})

    pupil = Pupil(0, Impatient)
    pupil.train(puck(wakes=0), 900, "puck")
    alive, events = set(), pupil.agent.take_events()
    for event in events:
        assert (event.concept in alive) != (event.kind == "born") and event.other in alive | {None}
        alive = alive - {event.concept} if event.kind in ("merged", "removed") else alive | {event.concept}
    assert alive == {concept.id for concept in pupil.agent.snapshot().graph.concepts}
    assert "merged" in {event.kind for event in events}
    assert "idle" in {event.note for event in events if event.kind == "pruned"}
