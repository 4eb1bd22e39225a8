"""Mirror images: which atoms are twins, and when conjunctions take a game for symmetric."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pupils import Pupil, through_a_store, world
from symbols import Rain

from lifelong.agents.concept import ConceptAgent, changed
from lifelong.agents.concept.concepts import atoms as kinds
from lifelong.agents.concept.concepts.atoms import Atom, Vocabulary
from lifelong.agents.concept.conjunctions.index import SparseRows, with_atoms
from lifelong.agents.concept.conjunctions.symmetry import Mirror, SymmetryConfig, likeliest, steered
from lifelong.percepts import Image, Sensor, Signature


def vocabulary_of(pictures):
    """And the atoms of each. The second channel is an anchor."""
    sensors = tuple(Sensor(f"s{j}") for j in range(pictures[0].size))
    vocabulary = Vocabulary(
        Signature(sensors, ("a", "b"), images=(Image(0, pictures[0].shape, 0, ("x", "y"), True),)), 2_000
    )
    vocabulary.learn([Atom(kinds.OFFSET, 0, 1.0, 1, 1.0)], numbered=False)
    entries, starts = with_atoms(SparseRows.empty(), np.array([each.ravel() for each in pictures]), vocabulary)
    return vocabulary, np.split(entries, starts[1:])[:-1]


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(0, 1))
def test_the_twins_of_a_pictures_atoms_are_those_of_its_mirror_image(seed, axis):
    rng, picture = np.random.default_rng(seed), np.zeros((5, 8, 2))
    picture[..., 0], picture[rng.integers(5), rng.integers(8), 1] = rng.random((5, 8)) < 0.2, 1
    vocabulary, (own, image) = vocabulary_of([picture, np.flip(picture, axis)])
    assert set(vocabulary.reflected(axis)[own]) == set(image)


def test_a_mirror_needs_atoms_that_say_the_opposite_of_their_twins():
    picture = np.zeros((3, 3, 2))
    picture[0, 0, 0] = picture[1, 1, 1] = 1
    vocabulary, _ = vocabulary_of([picture, np.flip(picture, 1)])
    twins, own, mirror = vocabulary.reflected(1), np.arange(len(vocabulary)), Mirror(1, [1, 0])
    q, held = np.column_stack([twins > own, twins < own]).astype(float), np.ones(len(own))
    assert likeliest([mirror], vocabulary, q, held, SymmetryConfig()) == mirror
    assert likeliest([mirror], vocabulary, q + [2, 0], held, SymmetryConfig()) is None


def test_only_actions_that_push_an_anchor_opposite_ways_are_twins():
    pupil = Pupil()
    pupil.train(world("Perch-v0"), 1_500, "game")
    learner = pupil.agent.tracker.current.learner
    found = steered(learner.replay.transitions, learner.conjunctions.vocabulary, SymmetryConfig())
    assert found == [Mirror(0, [0, 1, 2, 4, 3, 5]), Mirror(1, [0, 2, 1, 3, 4, 5])]


class Lopsided(Rain):
    """Only the right wall pays."""

    def step(self, action):
        picture, _, over, *rest = super().step(action)
        return picture, float(over and self.bucket == self.side - 1), over, *rest


gym.register("Lopsided-v0", Lopsided)


class Hasty(ConceptAgent):
    config = changed(ConceptAgent.config, {"learner.conjunctions.symmetry.fewest_rows": 1_000})


@pytest.mark.parametrize(("env", "mirror"), [("Rain-v0", Mirror(1, [2, 1, 0])), ("Lopsided-v0", None)])
def test_a_mirror_is_taken_where_the_game_has_one_and_is_saved(env, mirror):
    whole, pieces = Pupil(kind=Hasty), Pupil(kind=Hasty)
    for pupil in (whole, pieces):
        pupil.train(world(env, specks=0), 3_000, "game")
    assert whole.agent.tracker.current.learner.conjunctions.mirror == mirror
    snapshot, pieces.agent = through_a_store(pieces.agent.snapshot()), Hasty(pieces.agent.settings, 1)
    pieces.agent.restore(snapshot)
    for pupil in (whole, pieces):
        pupil.train(world(env, specks=0), 800, "game")
    assert whole.agent.snapshot().graph == pieces.agent.snapshot().graph
    assert whole.score(world(env, specks=0), 50, "game") == 1
