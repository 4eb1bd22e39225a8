"""Stores with results that the tests choose, so that every figure in a report has a known right value."""

from lifelong.graph import Concept, Condition, Context, Edge, Event, Graph
from lifelong.percepts import Sensor, Signature
from lifelong.snapshot import Snapshot
from lifelong.store import CurvePoint, Evaluation, LifeRecord, Progress, TaskRecord, Writer
from lifelong.store.records import Rule, RuleSet

WORKED = [[0.1, 0.1, 0.1], [0.8, 0.3, 0.1], [0.9, 0.7, 0.2], [0.5, 0.6, 1.0]]
AWKWARD = ['=1+"é" [red]x', "</script><img src=x>", "$a_b$ &amp; \x1b[2J\\"]
STEPS = 100


def make_store(
    path,
    scores=WORKED,
    tasks=("a", "b", "c"),
    stages=None,
    *,
    unscored=(),
    references=None,
    concepts=2,
    sensor=None,
    actions=("left", "right"),
    agent="concept",
    labels=True,
    seed=0,
):
    """Returns are 100 times `scores`. A stage's curve runs straight, and so does a reference, between its two scores.

    Each stage adds `concepts` concepts, each built on the one before, and uses concept 0.
    """
    stages = stages or tasks
    signatures = {task: Signature((Sensor(sensor or f"{task}.x"),), tuple(actions)) for task in tasks}

    def row(number):
        return [Evaluation(task, 100 * value, 10) for task, value in zip(tasks, scores[number], strict=True)]

    def curve(task, start, end, size):
        return [CurvePoint(task, STEPS * k // 2, 100 * (start + (end - start) * k / 2), k, size) for k in range(3)]

    life, graph = LifeRecord(agent, {"discount": 0.9}, seed, labels, {"numpy": "2.0"}), []
    with Writer.create(path, life, Snapshot(), {"concepts": 0}) as writer, writer.atomic():
        for task in tasks:
            scale = (None, None) if task in unscored else ((0, 100), "the curriculum")
            writer.put_task(TaskRecord(task, {"env": "Gone-v0", "random_return": 0.0}, signatures[task], *scale))
        writer.begin_run(
            "made up", [*stages, *(task for task in tasks if task not in stages)], {"curriculum": tasks[0]}
        )
        writer.add_evaluations(0, row(0))
        for number, task in enumerate(stages, start=1):
            new, column = range(len(graph), len(graph) + concepts), tasks.index(task)
            for key in new:
                condition = Condition(signatures[task].sensors[0].name, "near", float(key), 0.5)
                q = dict(zip(actions, (1.0 + key, -0.5), strict=True))
                edges = (Edge(key - 1, "built on", -0.25),) if key else ()
                graph.append(Concept(key, "smooth", (0,), (condition,), q, float(key), edges, {}))
            step, size = STEPS * (number - 1), {"concepts": len(graph)}
            writer.save(
                Snapshot(graph=Graph(tuple(graph), (Context(0, None),))),
                [Event(key, "born", step, 1.0) for key in new] + [Event(0, "used", step)] * bool(graph),
                Progress(task, STEPS, 10, 2.0, size, True),
                curve=curve(task, scores[number - 1][column], scores[number][column], size),
                evaluations=row(number),
                rules=[RuleSet(task, (Rule(f"if {sensor} > 0", actions[0]),), 42.0, 43.0, 10)],
            )
        for task, (start, end) in (references or {}).items():
            writer.put_reference(task, curve(task, start, end, {}))
        writer.finish_run()
    return path


def make_awkward_store(path):
    """Every name in it is one that a careless report would run, hide or break on."""
    return make_store(path, tasks=AWKWARD, sensor=AWKWARD[1], actions=(AWKWARD[0], AWKWARD[2]))
