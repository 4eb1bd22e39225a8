"""Saving and loading, and the tree of checkpoints."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from store_support import LIFE, assert_same, concept, count, live_three_stages, point, progress, snapshot, task

from lifelong.core.errors import LifelongError
from lifelong.graph import Concept, Condition, Context, Edge, Event, Graph
from lifelong.snapshot import Snapshot
from lifelong.store import Evaluation, Rule, RuleSet, Store, Writer, connections

quick = settings(
    max_examples=25, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
numbers, names, ids = st.floats(allow_nan=False), st.text(max_size=4), st.integers(0, 5)


def tuples(elements):
    return st.lists(elements, max_size=3).map(tuple)


tests = st.sampled_from(["near", "is", "above"])
concepts = st.builds(
    Concept,
    ids,
    st.sampled_from(["smooth", "exact"]),
    tuples(ids),
    tuples(st.builds(Condition, names, tests, numbers, st.none() | numbers, numbers, st.none() | names)),
    st.dictionaries(names, numbers, max_size=3),
    numbers,
    tuples(st.builds(Edge, ids, st.just("inherits"), numbers, st.none() | names)),
    st.dictionaries(names, st.lists(numbers, max_size=2), max_size=2),
    st.none() | st.dictionaries(names, numbers, min_size=1, max_size=3),
    st.none() | numbers,
)
dtypes = arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.floating_dtypes()
snapshots = st.builds(
    Snapshot,
    ids,
    st.dictionaries(names, st.integers(0, 2**128) | numbers, max_size=2),
    st.dictionaries(
        names, arrays.arrays(dtypes, arrays.array_shapes(min_dims=0, min_side=0)).map(np.transpose), max_size=2
    ),
    graph=st.builds(
        Graph,
        st.lists(concepts, max_size=4, unique_by=lambda each: each.id).map(lambda found: tuple(sorted(found))),
        tuples(st.builds(Context, ids, st.none() | names)),
    ),
)


@quick
@given(st.lists(st.tuples(snapshots, st.booleans(), st.none() | ids), min_size=2, max_size=5))
def test_every_checkpoint_loads_as_saved_whatever_came_after(tmp_path_factory, history):
    expected = {0: Snapshot()}
    with Writer.create(tmp_path_factory.mktemp("life") / "life.db", LIFE, expected[0], {}) as writer:
        writer.put_task(task("a"))
        for state, complete, back in history:
            if not writer.runs():
                writer.begin_run("run", "a", {})
            expected[writer.save(state, [], progress("a", complete=complete))] = state
            if back in expected:
                writer.rollback(back)
            assert [known.concept for known in writer.concepts()] == list(writer.load().graph.concepts)
        for key, state in expected.items():
            assert_same(writer.load(key), state)


def test_large_arrays_and_sparse_experience_come_back(writer):
    rng = np.random.default_rng(0)
    writer.save(snapshot(), [], progress("a", 30_000))
    steps = np.flatnonzero(rng.random(50_000) < 0.3)
    table = {"obs": rng.random((len(steps), 2, 5)).astype("f4"), "step": steps, "none": np.empty((len(steps), 0))}
    state = Snapshot(arrays={"weights": rng.random((300, 301)).T}, experience={"replay": table})
    writer.save(state, [], progress("b", 20_000))
    assert_same(writer.load(), state)
    by_task = writer.sql("SELECT task, row_count FROM experience").rows
    assert by_task == [("a", (steps < 30_000).sum()), ("b", (steps >= 30_000).sum())]


def test_numpy_scalars_are_stored_as_numbers(writer):
    odd = concept(np.int64(1), left=np.float32(0.1), importance=np.float64(2), detail={"count": np.int32(3)})
    writer.save(snapshot(odd), [Event(np.int64(1), "born", np.int64(2), np.float32(0.5))], progress("a"))
    assert writer.load().graph.concepts == (odd,)
    assert writer.sql("SELECT typeof(id), born_step, surprise FROM concepts").rows == [("integer", 2, 0.5)]


def test_a_stage_that_changes_little_adds_little(writer):
    many, weights = [concept(key) for key in range(1000)], np.arange(200_000.0)
    writer.save(snapshot(*many, steps=20_000, weights=weights), [], progress("a", 20_000))
    writer.close()
    before = writer.path.stat().st_size
    with Writer(writer.path) as later:
        later.save(snapshot(concept(0, left=9.0), *many[1:], steps=20_010, weights=weights), [], progress("b"))
        assert count(later, "versions") == 1001
    assert writer.path.stat().st_size - before < before / 100


def test_rolling_checkpoints_leave_no_garbage(writer):
    writer.save(snapshot(concept(1), concept(2), steps=10), [], progress("a"))
    for step in range(1, 6):
        state = snapshot(concept(1, left=step / 7), concept(2), concept(10 + step), steps=10 + step, w=np.full(9, step))
        assert writer.save(state, [], progress("b", step, complete=False), {"episode": step}) == 2
    assert_same(writer.load(), state)
    assert [count(writer, table) for table in ("checkpoints", "versions", "version_q_values")] == [3, 4, 8]
    assert count(writer, "blobs") == 3 + 2 + 1, "three states, two tables of experience and an array"
    current = writer.checkpoint()
    assert (current.kind, current.life_step, current.trainer) == ("partial", 15, {"episode": 5})


@pytest.mark.parametrize("saves", [[30], [10, 30], [5, 10, 15, 20, 25, 30]])
def test_provenance_does_not_depend_on_how_often_it_saves(writer, saves):
    happened = [Event(1, "born", 1), Event(1, "used", 2), Event(2, "born", 7), Event(1, "used", 12)]
    happened += [Event(2, "changed", 13), Event(2, "changed", 17), Event(2, "merged", 22, other=1)]
    for start, stop in zip([0, *saves], saves, strict=False):
        alive = [concept(1), concept(2)] if 7 < stop <= 22 else [concept(1)]
        events = [event for event in happened if start <= event.step < stop]
        writer.save(snapshot(*alive), events, progress("a", stop, complete=stop == 30))
    writer.save(snapshot(concept(1)), [Event(1, "used", 31)], progress("b"))
    assert [(row.concept, row.event, row.task, row.step) for row in writer.provenance()] == [
        (1, "born", "a", 1),
        (1, "used", "a", 2),
        (2, "born", "a", 7),
        (2, "changed", "a", 13),
        (2, "merged", "a", 22),
        (1, "used", "b", 31),
    ]
    story = writer.show(2)
    assert (story.alive, story.known, len(story.history)) == (False, None, 3)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (snapshot(concept(1, left=np.nan)), "NaN"),
        (snapshot(concept(1), concept(1)), "same id"),
        (snapshot(names=np.array([{}])), "'names'.*not a numeric"),
        (Snapshot(values={"open": object()}), "JSON"),
        (Snapshot(experience={"replay": {"obs": np.zeros(3)}}), "'replay'.*step"),
    ],
)
def test_a_refused_save_leaves_the_last_checkpoint(writer, state, message):
    first = snapshot(concept(1), steps=5)
    writer.save(first, [], progress("a", 5, complete=False))
    with pytest.raises(LifelongError, match=message):
        writer.save(state, [Event(1, "used", 6)], progress("a"))
    assert_same(writer.load(), first)
    writer.save(snapshot(concept(1, left=2.0)), [], progress("a"))
    assert [known.concept.q["left"] for known in writer.concepts()] == [2.0]
    assert len(writer.provenance()) == 1


def test_the_life_and_its_results_are_there_in_a_later_process(writer):
    live_three_stages(writer)
    rules = RuleSet("a", (Rule("x > 0", "left", 1), Rule("otherwise", "right")), 8.0, 9.0, 20)
    writer.put_rules(3, rules)
    writer.put_reference("b", [point("b", 0, 0.0), point("b", 5, 9.0)])
    writer.put_reference("b", [point("b", 10, 1.0)])
    writer.close()
    with Store(writer.path) as store:
        assert store.life() == LIFE
        assert store.tasks() == {name: task(name) for name in "abc"}
        assert [(run.identity, run.tasks, run.status) for run in store.runs()] == [("first", tuple("abc"), "finished")]
        assert [(s.number, s.task, s.first_step) for s in store.stages()] == [(1, "a", 0), (2, "b", 10), (3, "c", 20)]
        assert [row["b"].mean_return for row in store.matrix()] == [0, 1, 2, 3]
        assert store.sql("SELECT score FROM evaluations WHERE stage = 2 AND task = 'a'").rows == [(0.2,)]
        assert store.curves()[2] == [point("b", 10, 2)]
        assert store.references() == {"b": [point("b", 10, 1.0)]}
        assert (store.rules(), store.rules(2)) == ({"a": rules}, {})
        assert store.sql("SELECT text, concept FROM rules").rows == [("x > 0", 1), ("otherwise", None)]


def test_another_run_closes_an_unfinished_one_at_its_checkpoint(writer):
    writer.save(snapshot(concept(1)), [], progress("a", 4, complete=False))
    writer.begin_run("second", "a", {})
    writer.save(snapshot(concept(2)), [], progress("a"))
    assert [run.status for run in writer.runs()] == ["closed", "open"]
    assert [(s.first_step, s.steps, s.complete) for s in writer.stages()] == [(0, 4, False), (4, 10, True)]
    assert writer.load(1).graph.concepts == (concept(1),)


def test_a_rollback_loses_nothing_and_everything_follows_the_new_branch(writer):
    live_three_stages(writer)
    old, history = writer.load(), writer.provenance()
    assert writer.rollback(1).life_step == 10
    assert [run.status for run in writer.runs()] == ["open"]
    writer.put_task(task("d"))
    writer.begin_run("other", "d", {})
    writer.add_evaluations(0, [Evaluation("d", 1.0, 5)])
    state = snapshot(*writer.load().graph.concepts, concept(3, left=7.0), steps=20)
    assert writer.save(state, [Event(3, "born", 14)], progress("d")) == 4
    assert [(known.concept.id, known.born_in) for known in writer.concepts()] == [(1, "a"), (2, "a"), (3, "d")]
    assert [(row.event, row.task, row.stage) for row in writer.provenance(3)] == [("born", "d", 2)]
    assert ([stage.task for stage in writer.stages()], len(writer.matrix()), list(writer.curves())) == (
        ["a", "d"],
        3,
        [1],
    )
    assert [each.on_branch for each in writer.checkpoints()] == [True, True, False, False, True]
    assert writer.diff(2, 4)[2:7] == ([3], [], [], [3, 4], 2)

    writer.rollback(3)
    assert_same(writer.load(), old)
    assert writer.provenance() == history
    assert list(writer.tasks()) == list(writer.matrix()[0]) == ["a", "b", "c"]
    assert [run.status for run in writer.runs()] == ["finished"]


def test_a_partial_checkpoint_with_children_is_never_replaced(writer):
    writer.save(snapshot(concept(1)), [Event(1, "used", 1)], progress("a", 4, complete=False))
    writer.begin_run("second", "b", {})
    writer.save(snapshot(concept(1), concept(2)), [], progress("b"))
    writer.rollback(1)
    assert writer.save(snapshot(concept(1, left=5.0)), [Event(1, "used", 6)], progress("a")) == 3
    assert [(s.number, s.first_step, s.steps, s.checkpoint) for s in writer.stages()] == [(1, 0, 10, 3)]
    assert [row.step for row in writer.provenance(1) if row.event == "used"] == [1]
    assert writer.load(2).graph.concepts == (concept(1), concept(2))


def test_mending_an_untrained_task_drops_its_evaluations(writer):
    writer.save(snapshot(), [], progress("a"), evaluations=[Evaluation("a", 1.0, 1), Evaluation("b", 1.0, 1)])
    writer.put_task(task("b")._replace(score_range=(0.0, 2.0)))
    assert list(writer.evaluations()) == ["a", "b"]
    writer.put_task(task("b")._replace(definition={"env": "mended"}), anew=True)
    assert (list(writer.evaluations()), writer.trained_tasks()) == (["a"], {"a"})


def test_an_event_belongs_to_the_stage_of_its_step_whichever_checkpoint_records_it(writer):
    writer.save(snapshot(concept(1)), [Event(1, "born", 0), Event(1, "used", 2)], progress("a"))
    late = [Event(2, "inherited", 8, other=1), Event(1, "used", 9), Event(1, "used", 10)]
    writer.save(snapshot(concept(1), concept(2)), late, progress("b"))
    writer.save_forgetting("a", snapshot(concept(2), concept(3)), [Event(3, "inherited", 19, other=1)], {})
    assert [(row.concept, row.event, row.task, row.stage) for row in writer.provenance()] == [
        (1, "born", "a", 1),
        (1, "used", "a", 1),
        (2, "inherited", "a", 1),
        (1, "used", "b", 2),
        (3, "inherited", "b", 2),
        (1, "removed", "a", 2),
    ]
    assert [known.born_in for known in writer.concepts()] == ["a", "b"]
    assert writer.taught("a")[1:] == ({2}, {"b": [3]})


@pytest.mark.parametrize("tasks", [False, True])
def test_a_late_stage_costs_what_an_early_one_does(writer, tasks):
    """In bytes and in SQLite's steps. Each adds rows to one table or, as a new task does, a table, array and values."""
    state, costs, work = snapshot(concept(1)), [], []
    with writer.atomic():
        connections.driver(writer._connection).set_progress_handler(lambda: work.append(None), 10)
        for stage in range(200):
            if stage % 50 == 0 or stage == 199:
                costs.append((writer.size_bytes(), len(work)))
            name, steps = (str(stage), np.arange(10 * stage, 10 * stage + 10)) if tasks else ("", np.arange(10 * stage))
            rows = {"step": steps, "obs": np.sin(np.outer(steps, np.arange(8)))}
            state = state.joined([Snapshot(1, {name: rows["obs"][-3:].tolist()}, {name: steps[-5:]}, {name: rows})])
            writer.save(state, [Event(1, "used", 10 * stage)], progress("ab"[stage % 2]))
    _, first, _, last = np.diff(costs, axis=0)
    assert (last < 1.5 * first).all(), (first, last)
    assert_same(writer.load(), state)


def test_the_experience_view_follows_drops_and_rollbacks(writer):
    live_three_stages(writer)
    later = {name: column[15:] for name, column in writer.load().experience["memory"].items()}
    writer.save_forgetting("a", Snapshot(experience={"memory": later}), [], {})
    assert writer.sql("SELECT * FROM experience").rows == [("memory", 2, "b", 5), ("memory", 3, "c", 10)]
    assert writer.sql("SELECT * FROM contexts").rows == []
    writer.rollback(1)
    assert writer.sql("SELECT * FROM experience, contexts").rows == [("memory", 1, "a", 10, 0, "a")]
