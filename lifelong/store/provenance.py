"""What happened to each concept. An event belongs to a checkpoint, which gives it its task, stage and branch."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection

from lifelong.graph import Event
from lifelong.store import schema
from lifelong.store.records import Happening, Service
from lifelong.store.statements import execute, insert

BIRTHS = ("born", "inherited")
ONCE_A_STAGE = ("changed", "used")
USES = ("inherited", "changed", "used")


def record(connection: Connection, checkpoint: int, stage: int, events: Sequence[Event], new: Iterable[Event]) -> None:
    """Add events so that the rows do not depend on how often the trainer saves.

    `new` holds a stand-in birth for each concept that joins the graph, used if the agent never told of one.
    """
    stand_ins = list(new)
    mentioned = list({event.concept for event in (*events, *stand_ins)})
    earlier = execute(
        connection,
        """SELECT concept, event, stage, birth FROM provenance
        WHERE concept IN (SELECT value FROM json_each(:mentioned)) AND (birth OR stage = :stage)""",
        mentioned=mentioned,
        stage=stage,
    ).all()
    born = {row.concept for row in earlier if row.birth}
    told = {(row.concept, row.event) for row in earlier if row.stage == stage}
    rows = []
    for concept, kind, *rest in events:
        if kind in ONCE_A_STAGE and (concept, kind) in told:
            continue
        told.add((concept, kind))
        if birth := kind in BIRTHS and concept not in born:
            born.add(concept)
        rows.append((None, concept, checkpoint, birth, kind, *rest))
    rows += [(None, concept, checkpoint, True, *rest) for concept, *rest in stand_ins if concept not in born]
    insert(connection, schema.events, rows)


def history(connection: Connection, concept: int | None) -> list[Happening]:
    statement = f"""SELECT {", ".join(Happening._fields)} FROM provenance
        {"" if concept is None else "WHERE concept = :concept"}
        ORDER BY stage, step, concept, instr('born inherited used changed pruned merged removed', event), other, note"""
    return list(map(Happening._make, execute(connection, statement, concept=concept)))


def event_counts(connection: Connection) -> dict[int, dict[str, int]]:
    counts: dict[int, dict[str, int]] = defaultdict(dict)
    statement = """SELECT stage, e.kind, sum(total)
        FROM (SELECT checkpoint, kind, count(*) AS total FROM events GROUP BY checkpoint, kind) e
        JOIN checkpoints c ON c.id = e.checkpoint WHERE on_branch AND c.kind != 'forget' GROUP BY 1, 2"""
    for stage, event, total in execute(connection, statement):
        counts[stage][event] = total
    return dict(counts)


# A living concept serves a task that used or changed it. An inherited one carries on its `other`, or else itself.
_SERVING = """SELECT DISTINCT p.concept, b.task AS born_in, p.task AS serves, p.event = 'inherited' AS inherited
    FROM current_versions n CROSS JOIN provenance p ON p.concept = n.concept
    CROSS JOIN provenance b
        ON b.concept = iif(p.event = 'inherited', coalesce(p.other, p.concept), p.concept) AND b.birth = 1
    WHERE p.event IN ('inherited', 'changed', 'used') AND b.task IS NOT NULL AND p.task IS NOT NULL"""


def services(connection: Connection) -> list[Service]:
    statement = f"SELECT born_in, serves, sum(NOT inherited), sum(inherited) FROM ({_SERVING}) GROUP BY 1, 2"
    return list(map(Service._make, execute(connection, statement)))


def heirs(connection: Connection, task: str) -> dict[str, list[int]]:
    found = defaultdict(list)
    statement = f"SELECT DISTINCT serves, concept FROM ({_SERVING} AND b.task = :task AND p.task != :task) ORDER BY 2"
    for heir, concept in execute(connection, statement, task=task):
        found[heir].append(concept)
    return dict(found)
