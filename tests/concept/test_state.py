"""The layout of the saved state. Stores hold it, so it changes only together with its version."""

from dataclasses import replace

import pytest
from pupils import CATCH, Pupil, world

from lifelong import LifelongError

VALUES = "starting under_way refuted step next_concept next_context rng settings current task detector"
CONTEXT = """opened visited changed parent next_eviction tested streak passes record excused ideal due critic_due steps
episodes episode_return flat only_reward has_terminated best_return worst_return good_episodes stale_episodes searching
succession_due review_due
searched_steps random_action repeats_left next_step settled_rows sensors actions permutation proven
task_values backup"""
ARRAYS = """relevance.proven relevance.columns relevance.outer_product planner.prior planner.optimistic_q
planner.optimistic_values task_values.landmarks task_values.weights task_values.columns task_values.origin
task_values.spread task_values.matrix"""
DETECTOR = "size released episode patience turn familiar gross hard soft soft_before early late leads alarm"
PENDING = "step episode obs mask action reward next_obs next_mask terminated truncated errors pay novel weight"


@pytest.fixture(scope="module")
def snapshot():
    pupil = Pupil(novelty_search=False)
    pupil.train(world(CATCH), 300)
    return pupil.agent.snapshot()


def test_the_keys_of_version_2(snapshot):
    assert snapshot.version == 2
    assert set(snapshot.values) == {*VALUES.split(), "context 1"}
    assert set(snapshot.values["context 1"]) == set(CONTEXT.split())
    assert set(snapshot.values["detector"]) == set(DETECTOR.split())
    assert set(snapshot.arrays) == {f"1/{key}" for key in ARRAYS.split()} | {f"pending/{k}" for k in PENDING.split()}
    assert list(snapshot.experience["1"]) == ["step", "obs", "mask", "action", "reward", "terminated"]


def test_a_newer_version_is_refused(snapshot):
    with pytest.raises(LifelongError, match="version 3.*Upgrade lifelong"):
        Pupil().agent.restore(replace(snapshot, version=3))
