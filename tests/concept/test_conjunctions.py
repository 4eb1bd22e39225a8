"""Conjunctive concepts: which atoms hold, what they learn, and how a life holds them."""

import json
from itertools import pairwise, product

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lives import returns, state
from pupils import Pupil, course, mostly, task, through_a_store, world
from symbols import Rain

from lifelong import Life, LifelongError
from lifelong.agents.concept import ConceptAgent, changed
from lifelong.agents.concept.concepts import atoms as kinds
from lifelong.agents.concept.concepts.atoms import Atom, Vocabulary
from lifelong.agents.concept.concepts.conjunctive import Conjunctive
from lifelong.agents.concept.concepts.wording import condition_of
from lifelong.agents.concept.conjunctions.curiosity import CuriosityConfig, detours
from lifelong.agents.concept.conjunctions.index import Index
from lifelong.agents.concept.memory.traces import Memory
from lifelong.agents.concept.packing import packed, unpacked
from lifelong.agents.concept.replay import ReplayBuffer
from lifelong.percepts import Image, Percept, Sensor, Signature, Transition
from lifelong.tasks.spaces import images_of, sensors_of


def picture(shape, axis):
    sensors = tuple(Sensor(f"s{j}") for j in range(np.prod(shape) + 2))
    return Signature(sensors, ("a", "b"), images=(Image(2, shape, axis, ("ball", "bat"), True),))


def plainly(numbers, planes):
    """The atoms that hold, with the bat as the anchor."""
    found = {
        Atom(kinds.IS, 0, numbers[0]),
        Atom(kinds.ABOVE if numbers[0] - numbers[1] > 0.5 else kinds.AT_MOST, 0, 0.5, 1),
    }
    balls, bats = (np.argwhere(plane).tolist() for plane in planes)
    for p, cells in enumerate((balls, bats)):
        found.add(Atom(kinds.COUNT, p, 1.0, down=len(cells)))
        for y, x in cells:
            places = (kinds.CELL, y, x), (kinds.ROW, y, 0), (kinds.COLUMN, 0, x)
            found |= {Atom(kind, p, 1.0, -1, 0.0, *place) for kind, *place in places}
    for (y, x), (bat_y, bat_x) in product(balls, bats if len(bats) == 1 else ()):
        y, x = y - bat_y, x - bat_x
        zone = (int(np.sign(d)) * (2 if abs(d) > 3 else 1) for d in (y, x))
        places = (kinds.OFFSET, y, x), (kinds.ROWS_OFF, y, 0), (kinds.COLUMNS_OFF, 0, x), (kinds.ZONE, *zone)
        found |= {Atom(kind, 0, 1.0, 1, 1.0, *place) for kind, *place in places}
    return found


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.booleans())
def test_the_concepts_that_answer_are_those_whose_atoms_all_hold(seed, planes_first):
    rng, signature = np.random.default_rng(seed), picture(*(((2, 6, 7), 1) if planes_first else ((6, 7, 2), 0)))
    scenes = [(rng.integers(3, size=2).astype(float), rng.random((2, 6, 7)) < [[[0.1]], [[0.03]]]) for _ in range(6)]
    truths = [plainly(*scene) for scene in scenes]
    drawn = (
        tuple(sorted({atoms[k] for k in rng.integers(len(atoms), size=4)[:n]}))
        for atoms in map(sorted, truths)
        for n in (0, 1, 1, 1, 2, 3, 4)
    )
    conjunctions = list(dict.fromkeys(drawn))
    q = rng.normal(size=(len(conjunctions), 2))
    concepts = Conjunctive(signature, np.arange(len(q)), conjunctions, q, np.ones(len(q)))
    for (numbers, planes), truth in zip(scenes, truths, strict=True):
        obs = np.append(numbers, planes if planes_first else planes.transpose(1, 2, 0))
        holding = [k for k, atoms in enumerate(conjunctions) if truth.issuperset(atoms)]
        assert sorted(concept for concept, *_ in concepts.parts(obs)) == holding
        assert concepts.answer(obs)[0] == pytest.approx(q[holding].sum(0))


def test_a_vocabulary_gives_back_the_atoms_that_it_numbers():
    atoms = [
        Atom(kinds.AT_MOST, 1, -0.25, 0),
        Atom(kinds.OFFSET, 0, 1.0, 1, 1.0, -5, 6),
        Atom(kinds.ROW, 1, 1.0, down=4),
    ]
    vocabulary, copy = (Vocabulary(picture((6, 7, 2), 0), 3) for _ in range(2))
    assert vocabulary.learn(atoms).tolist() == [1, 2, 3]
    assert vocabulary.learn([Atom(kinds.IS, 0, 7.0), atoms[1]]).tolist() == [0, 2]
    copy.load(vocabulary.state())
    assert copy.atoms([1, 2, 3]) == atoms


@pytest.mark.parametrize(
    ("atom", "words"),
    [
        (Atom(kinds.ZONE, 0, 1.0, 1, 1.0, -1, -2), "ball just above, far left of bat"),
        (Atom(kinds.OFFSET, 0, 1.0, 1, 1.0, 2, 0), "ball straight 2 below bat"),
        (Atom(kinds.COLUMNS_OFF, 0, 1.0, 1, 1.0, 0, 1), "ball in the column 1 right of bat"),
        (Atom(kinds.CELL, 1, 1.0, down=3, right=4), "bat at row 3, column 4"),
        (Atom(kinds.COUNT, 0, 1.0, down=2), "number of ball = 2"),
        (Atom(kinds.ABOVE, 0, 0.5, 1), "s0 - s1 > 0.5"),
    ],
)
def test_an_atom_in_words(atom, words):
    assert str(condition_of(atom, Memory(picture((6, 7, 2), 0)))) == words


@given(st.integers(0, 10**6), st.sampled_from([np.uint8, float]))
def test_packing_loses_nothing(seed, kind):
    rng = np.random.default_rng(seed)
    highs = rng.choice([2, 2, 2, 9], rng.integers(1, 30))
    obs = rng.integers(highs, size=(5, len(highs))).astype(kind)
    again = unpacked(*packed(obs))
    assert again.dtype == obs.dtype and np.array_equal(again, obs)


@pytest.mark.parametrize(
    ("shape", "named", "axis"),
    [
        ((10, 10, 4), 0, 0),
        ((4, 10, 10), 0, 1),
        ((10, 10, 10), 0, 0),
        ((6, 9), 0, 0),
        ((6, 8, 9), 9, 0),
        ((2, 7, 7, 3), 0, 1),
    ],
)
def test_the_axes_of_an_image(shape, named, axis):
    assert images_of(gym.spaces.MultiBinary(shape), named)[0].axis == axis


def test_small_images_are_taken_and_a_camera_is_refused_with_the_limit():
    assert not images_of(gym.spaces.Box(0, 1, (4, 4)), 0)
    assert len(sensors_of(gym.spaces.MultiBinary((32, 32, 16)), "game")) == 16_384
    for shape in ((84, 84, 3), (64, 64), (480, 640, 3)):
        with pytest.raises(LifelongError, match="images of up to 1,600 cells"):
            sensors_of(gym.spaces.Box(0, 255, shape, np.uint8), "camera")


@pytest.mark.parametrize("form", ["last", "first", "grid", "halves"])
def test_it_learns_a_game_in_any_form_of_image(form):
    def learns(seed):
        pupil, env = Pupil(seed), world("Rain-v0", form=form)
        pupil.train(env, 3_000, "rain")
        assert {concept.kind for concept in pupil.concepts(1)} == {"conjunctive"}
        return pupil.score(env, 50, "rain") > 0.9

    assert mostly(learns)


def test_many_symbols_get_conjunctions_by_evidence():
    pupil, env = Pupil(), world("Bits-v0")
    pupil.train(env, 2_500, "bits")
    best = max(pupil.concepts(1), key=lambda concept: concept.importance)
    assert pupil.score(env, 200, "bits") == 1
    assert {condition.sensor for condition in best.conditions} <= {"Bits[0]", "Bits[1]"}


def test_it_waits_for_rare_rewards_and_does_not_end_the_episode_out_of_boredom():
    """A bird comes four times an episode."""

    def learns(seed):
        pupil, env = Pupil(seed), world("Perch-v0")
        pupil.train(env, 12_000, "perch")
        return pupil.score(env, 15, "perch") > 2

    assert mostly(learns)


def test_a_step_back_to_a_recent_observation_costs_a_share_of_what_it_misses():
    replay, mask = ReplayBuffer(Signature((Sensor("x"),), ("a",))), np.ones(1, bool)
    episodes = [[0, 0, 1, 0, 2, 2, 3, 4, 0], [0, 5]]
    steps = [(a, b, k == len(walk)) for walk in episodes for k, (a, b) in enumerate(pairwise(walk), 2)]
    for step, (a, b, over) in enumerate(steps):
        now, then = (Percept(np.array([x], float), mask) for x in (a, b))
        replay.add(step, Transition(now, 0, float(a == b == 2), then, over, False))
    seen, index = replay.transitions, Index(0, 1)
    index.prints = seen.obs[:, 0].astype(int)
    costs = detours(index, seen, seen.reward, CuriosityConfig(circling=0.5, circle=4, restless=1))
    assert not detours(index, seen, seen.reward, CuriosityConfig()).any()  # Its one action does not always stay.
    assert costs.tolist() == [0.5, 0, 0.5] + [0] * 8


def test_a_table_of_many_flags_is_saved_as_bits():
    pupil, env = Pupil(), world("Lamps-v0")
    pupil.train(env, 300, "lamps")
    table, restored = pupil.agent.snapshot().experience["1"], ConceptAgent(ConceptAgent.Settings(), 0)
    restored.restore(pupil.agent.snapshot())
    before, after = (agent.repertoire.contexts[1].replay.transitions.obs for agent in (pupil.agent, restored))
    assert pupil.concepts(1)[0].kind == "exact" and table["bits"].shape[1] == 10 and not table["obs"].size
    assert after.dtype == float and np.array_equal(before, after)


class Cramped(ConceptAgent):
    config = changed(
        ConceptAgent.config, {"learner.conjunctions.most_bytes": 300_000, "learner.conjunctions.abridging.most": 40}
    )


def test_experience_and_concepts_stay_within_their_bounds():
    pupil = Pupil(kind=Cramped)
    pupil.train(world("Rain-v0"), 4_000, "rain")
    size, table = pupil.agent.size(), pupil.agent.snapshot().experience["1"]
    assert size["concepts"] <= 40 and 300 < size["experience"] < 1_700
    assert table["bits"].nbytes + table["obs"].nbytes < 25 * len(table["step"])


@pytest.mark.parametrize("labels", [True, False])
def test_it_goes_on_exactly_from_a_store(labels):
    def live(cuts):
        pupil = Pupil(kind=Cramped)
        for mirrored, steps in ((False, 1_500), (True, 500)):
            for last in pupil.transitions(
                world("Rain-v0", mirrored=mirrored), steps, str(mirrored) if labels else None
            ):
                if pupil.step in cuts:
                    pupil.restart(through_a_store)
                    if not last.terminated:
                        pupil.agent.resume_episode(*pupil.task)
        return state(pupil.agent.snapshot())

    assert live({7, 10, 333, 1_200, 1_499, 1_510, 1_521, 1_800}) == live(())


@pytest.fixture(scope="module")
def rain(tmp_path_factory):
    life = Life(tmp_path_factory.mktemp("rain") / "life.db")
    life.train(course(task("rain", "Rain-v0", 3_000) | {"channels": ["pail", "drop", "dust"]}))
    return life


def test_the_most_important_concepts_say_how_to_play(rain):
    told = rain.concepts(sort="importance", limit=20)
    advice = {(each["conditions"][0], max(each["q"], key=each["q"].get)) for each in told if each["conditions"]}
    assert any("left of pail" in words and words.startswith("drop") and best == "left" for words, best in advice)
    assert any("right of pail" in words and words.startswith("drop") and best == "right" for words, best in advice)
    (words,) = rain.sql(f"SELECT conditions FROM concepts WHERE id = {told[0]['id']}")["rows"][0]
    assert words == " and ".join(told[0]["conditions"])
    dusty = rain.concepts(sensor="dust")
    assert dusty and all("dust" in " ".join(each["conditions"]) for each in dusty)


def test_the_list_keeps_atoms_apart_and_gives_what_each_concept_changes(rain, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    lines = {
        line.split()[0]: line
        for line in cli("concepts", "--store", rain.path, "--limit", 2000).out.splitlines()
        if line
    }
    concepts = rain.concepts()
    (empty,) = (each for each in concepts if not each["conditions"])
    long = next(each for each in concepts if len(each["conditions"]) == 2 and ", " in each["conditions"][0])
    assert lines[str(empty["id"])].rstrip().endswith("always")
    assert "; ".join(long["conditions"]) in lines[str(long["id"])]
    assert abs(float(lines[str(empty["id"])].split()[-2])) < np.ptp(list(empty["q"].values())) + 1e-3


def test_a_concept_is_built_on_its_parts(rain):
    conditions = {each["id"]: set(each["conditions"]) for each in rain.concepts()}
    edges = rain.sql("SELECT source, target FROM edges WHERE kind = 'built on'")["rows"]
    assert edges and all(set() < conditions[target] < conditions[source] for source, target in edges)


def test_contributions_add_up(rain):
    obs = Rain().reset(seed=1)[0]
    why = json.loads(json.dumps(rain.explain("rain", obs)))
    assert sum(share["weight"] for share in why["concepts"]) == pytest.approx(1)
    for action, value in why["q"].items():
        assert sum(share["contribution"][action] for share in why["concepts"]) == pytest.approx(value)
    assert why["action"] == max(why["q"], key=why["q"].get) == Rain.action_names[rain.policy("rain").predict(obs)]
    assert 0.5 < max(why["q"].values()) < 1.3


def test_a_wrong_observation_is_told_how_many_sensors_are_not_listed(rain):
    with pytest.raises(LifelongError, match=r"\[11\] and 135 more\.$"):
        rain.explain("rain", [1, 2])


def test_rules_are_a_few_concepts_that_play_alone(rain):
    found = rain.rules("rain", episodes=50)
    assert len(found["rules"]) <= 20 and found["mean_return"] > 0.7
    assert {rule["concept"] for rule in found["rules"]} <= {each["id"] for each in rain.concepts()}


@pytest.mark.parametrize("erase", [False, True])
def test_a_child_starts_from_its_parent_and_outlives_it(life, erase):
    life.train(course(task("rain", "Rain-v0", 2_500), task("dusty", "Rain-v0", 300, specks=3)))
    before = returns(life)["dusty"]
    life.forget("rain", erase=erase)
    assert returns(life)["dusty"] == before > 0.8
    life.train(course(task("dusty", "Rain-v0", 1_500, specks=3)))
    assert returns(life)["dusty"] > 0.8
