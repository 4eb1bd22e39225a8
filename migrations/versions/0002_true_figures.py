"""Counts the steps taken outside training, tells a change of task from a change of policy, gives each event the stage
of its life step, lets checkpoints share the pieces of their states, and keeps an unfinished reference."""

import json
from hashlib import sha256

from alembic import op
from sqlalchemy import Connection

revision = "0002"
down_revision = "0001"

STATEMENTS = """
ALTER TABLE checkpoint_evaluations ADD COLUMN baseline REAL;
ALTER TABLE checkpoint_evaluations ADD COLUMN changed TEXT;

CREATE TABLE checkpoint_steps (
    checkpoint INTEGER NOT NULL REFERENCES checkpoints (id),
    task TEXT NOT NULL REFERENCES tasks (name),
    purpose TEXT NOT NULL,
    steps INTEGER NOT NULL,
    PRIMARY KEY (checkpoint, task, purpose)
) STRICT, WITHOUT ROWID;

CREATE TABLE reference_state (
    id INTEGER NOT NULL PRIMARY KEY,
    checkpoint INTEGER NOT NULL REFERENCES checkpoints (id),
    state TEXT NOT NULL,
    checksum INTEGER NOT NULL
) STRICT;

CREATE TABLE reference_chunks (digest TEXT NOT NULL PRIMARY KEY, data BLOB NOT NULL) STRICT;

CREATE VIEW extra_steps AS
SELECT s.task, s.purpose, sum(s.steps) AS steps
FROM checkpoints c JOIN checkpoint_steps s ON s.checkpoint = c.id
WHERE c.on_branch GROUP BY s.task, s.purpose;

DROP VIEW evaluations;
DROP VIEW curves;
DROP VIEW reference_curves
"""

# After an edit of the environment a range holds again once the task trains with a stated one. A range that was stated
# for the edit is not for any result from before it, on whichever branch.
SCORES = """
CREATE VIEW unscaled AS
WITH RECURSIVE edits AS (
    SELECT c.id, e.task, c.task = e.task AND c.kind != 'forget' AS trained,
        json_extract(t.definition, '$.score_range') IS NOT NULL AS stated,
        json_extract(t.definition, '$.range_since')
            >= coalesce((SELECT min(parent) FROM checkpoints WHERE run = c.run AND stage = c.stage), c.parent) AS anew
    FROM checkpoint_evaluations e CROSS JOIN checkpoints c ON c.id = e.checkpoint CROSS JOIN tasks t ON t.name = e.task
    WHERE e.changed = 'environment'
), since AS (
    SELECT id, task, stated FROM edits WHERE NOT (stated AND trained)
    UNION SELECT c.id, s.task, s.stated FROM since s JOIN checkpoints c ON c.id > s.id AND c.parent = s.id
    WHERE NOT (s.stated AND c.task = s.task AND c.kind != 'forget')
)
SELECT id AS checkpoint, task FROM since
UNION SELECT c.id, e.task FROM edits e JOIN checkpoints c ON c.id < e.id WHERE e.anew;

CREATE VIEW evaluations AS
SELECT s.stage, s.task AS after_task, e.task, e.mean_return,
    CASE WHEN (e.checkpoint, e.task) IN unscaled THEN NULL
        ELSE (e.mean_return - t.score_low) / (t.score_high - t.score_low) END AS score,
    e.std_return, e.episodes, e.checkpoint, e.baseline, e.changed
FROM (SELECT stage, task, checkpoint FROM stages UNION ALL SELECT 0, NULL, 0) s
    JOIN checkpoint_evaluations e USING (checkpoint)
    JOIN tasks t ON t.name = e.task
WHERE e.task IN (
    SELECT task FROM run_tasks WHERE run IN (SELECT run FROM checkpoints WHERE on_branch UNION SELECT run FROM life));

CREATE VIEW curves AS
SELECT c.stage, p.task, p.step, c.life_step - c.steps + p.step AS life_step, p.mean_return,
    CASE WHEN (CASE p.step WHEN 0 THEN c.parent ELSE c.id END, p.task) IN unscaled THEN NULL
        ELSE (p.mean_return - t.score_low) / (t.score_high - t.score_low) END AS score,
    p.std_return, p.train_seconds, p.size
FROM checkpoints c JOIN curve_points p ON p.checkpoint = c.id JOIN tasks t ON t.name = p.task
WHERE c.on_branch AND NOT p.reference;

CREATE VIEW reference_curves AS
SELECT p.task, p.step, p.mean_return,
    CASE WHEN (p.checkpoint, p.task) IN unscaled THEN NULL
        ELSE (p.mean_return - t.score_low) / (t.score_high - t.score_low) END AS score,
    p.std_return, p.train_seconds, p.size
FROM (SELECT p.task, max(c.id) AS checkpoint
        FROM checkpoints c JOIN curve_points p ON p.checkpoint = c.id AND p.reference = 1
        WHERE c.on_branch GROUP BY p.task) latest
    JOIN curve_points p ON p.checkpoint = latest.checkpoint AND p.reference = 1 AND p.task = latest.task
    JOIN tasks t ON t.name = p.task
"""

NEW_TABLES = """
ALTER TABLE life ADD COLUMN tally INTEGER;

CREATE TABLE new_states (
    checkpoint INTEGER NOT NULL PRIMARY KEY REFERENCES checkpoints (id),
    checksum INTEGER NOT NULL,
    root TEXT NOT NULL,
    earlier_blobs INTEGER NOT NULL
) STRICT;

CREATE TABLE current_contexts (position INTEGER NOT NULL PRIMARY KEY, context INTEGER NOT NULL, label TEXT) STRICT;
INSERT INTO current_contexts SELECT position, context, label FROM life JOIN checkpoint_contexts USING (checkpoint);

CREATE TABLE current_experience (
    name TEXT NOT NULL,
    stage INTEGER NOT NULL,
    row_count INTEGER NOT NULL,
    PRIMARY KEY (name, stage)
) STRICT, WITHOUT ROWID;
INSERT INTO current_experience SELECT name, stage, row_count FROM experience;

CREATE TABLE new_events (
    id INTEGER NOT NULL PRIMARY KEY,
    concept INTEGER NOT NULL,
    checkpoint INTEGER NOT NULL REFERENCES checkpoints (id),
    birth INTEGER NOT NULL,
    kind TEXT NOT NULL,
    step INTEGER NOT NULL,
    surprise REAL,
    other INTEGER,
    note TEXT,
    during INTEGER NOT NULL REFERENCES checkpoints (id)
) STRICT;
INSERT INTO new_events SELECT *, checkpoint FROM events
"""

# The agent dated what it had held back by the moment when it dealt with it: at a `forget`, or as the next stage began.
# The latter shows as a context with the label of the stage before, which that stage's checkpoint lacks.
LATE_EVENTS = """
UPDATE new_events SET step = step - 1
WHERE kind != 'removed' AND (checkpoint, step) IN (SELECT id, life_step FROM checkpoints WHERE kind = 'forget');

UPDATE new_events SET step = step - 1
WHERE kind = 'inherited' AND (checkpoint, step) IN (
    SELECT c.id, p.life_step FROM checkpoints c JOIN checkpoints p ON p.id = c.parent
    WHERE c.stage > p.stage AND p.kind != 'forget'
        AND p.task IN (SELECT label FROM checkpoint_contexts WHERE checkpoint = c.id)
        AND NOT EXISTS (SELECT 1 FROM checkpoint_contexts WHERE checkpoint = p.id AND label = p.task))
"""

NEW_VIEWS = """
DROP VIEW provenance;
DROP VIEW concepts;
DROP VIEW contexts;
DROP VIEW experience;
DROP TABLE states;
DROP TABLE chunks;
DROP TABLE checkpoint_contexts;
DROP TABLE events;
ALTER TABLE new_states RENAME TO states;
ALTER TABLE new_events RENAME TO events;
CREATE INDEX events_by_concept ON events (concept, birth, checkpoint, kind, during);

CREATE VIEW provenance AS
SELECT e.concept, e.kind AS event, d.task, d.stage, e.step, e.surprise, e.other, e.note, e.birth, e.checkpoint
FROM events e CROSS JOIN checkpoints c ON c.id = e.checkpoint CROSS JOIN checkpoints d ON d.id = e.during
WHERE c.on_branch;

CREATE VIEW concepts AS
SELECT n.concept AS id, d.task AS born_in, d.stage AS born_stage, e.step AS born_step, e.surprise,
    v.kind, v.importance, v.best_action, v.best_value,
    (SELECT group_concat(sensor || coalesce(' - ' || minus, '') || CASE test
            WHEN 'near' THEN printf(' ≈ %.3g ± %.2g', value, width)
            WHEN 'is' THEN printf(' = %.10g', value)
            WHEN 'above' THEN printf(' > %.4g', value)
            ELSE printf(' ≤ %.4g', value) END, ' and ')
        FROM version_conditions WHERE version = n.version) AS conditions,
    (SELECT detail FROM version_details WHERE version = n.version) AS detail,
    n.version
FROM current_versions n
    CROSS JOIN versions v ON v.id = n.version
    CROSS JOIN events e ON e.concept = n.concept AND e.birth = 1
    CROSS JOIN checkpoints c ON c.id = e.checkpoint
    CROSS JOIN checkpoints d ON d.id = e.during
WHERE c.on_branch;

CREATE VIEW contexts AS SELECT context AS id, label FROM current_contexts;

CREATE VIEW experience AS
SELECT e.name, e.stage, s.task, e.row_count
FROM current_experience e LEFT JOIN (SELECT stage, task FROM stages GROUP BY stage) s ON s.stage = e.stage
WHERE e.row_count
"""


def upgrade() -> None:
    connection = op.get_bind()
    _run(connection, f"{STATEMENTS};{NEW_TABLES};{LATE_EVENTS}")
    _move_states(connection)
    _place_events(connection)
    _run(connection, f"{NEW_VIEWS};{SCORES}")


def _run(connection: Connection, script: str) -> None:
    for statement in script.split(";"):
        connection.exec_driver_sql(statement.strip())


def _move_states(connection: Connection) -> None:
    """Each state becomes a text of one piece, under its old checksum. Negative ids keep the others in their order."""
    run, earlier_blobs = connection.exec_driver_sql, 0
    for (key,) in run("SELECT checkpoint FROM states ORDER BY checkpoint").all():
        checksum, state = run("SELECT checksum, state FROM states WHERE checkpoint = ?", (key,)).one()
        contexts, chunks = (
            list(map(tuple, run(f"SELECT {source} WHERE checkpoint = ? ORDER BY position", (key,))))
            for source in ("context, label FROM checkpoint_contexts", "kind, name, length, blob FROM chunks")
        )
        text = "\n".join([state, *(json.dumps(rows, separators=(",", ":")) for rows in (contexts, chunks))]).encode()
        digest = sha256(text).digest()
        run("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", (-1 - key, digest, text))
        blob = run("SELECT id FROM blobs WHERE digest = ?", (digest,)).scalar_one()
        run("INSERT INTO new_states VALUES (?, ?, ?, ?)", (key, checksum, f"[0,[{blob}]]", earlier_blobs))
        earlier_blobs = max([earlier_blobs, *(chunk[-1] for chunk in chunks)])


def _place_events(connection: Connection) -> None:
    """Give each event the first checkpoint of the stage in which its step lies. A removal by `forget` keeps its own."""
    run = connection.exec_driver_sql
    points = {row.id: row for row in run("SELECT id, parent, kind, stage, life_step - steps AS start FROM checkpoints")}
    places = []
    for key, step in run("SELECT DISTINCT checkpoint, step FROM new_events"):
        point = points[key]
        while point.parent and (
            point.kind == "forget" or point.start > step or points[point.parent].stage == point.stage
        ):
            point = points[point.parent]
        if point.id != key:
            places.append((point.id, key, step, points[key].kind))
    if places:
        run("CREATE INDEX new_events_by_step ON new_events (checkpoint, step)")
        run(
            """UPDATE new_events SET during = ? WHERE checkpoint = ? AND step = ?
            AND NOT (? = 'forget' AND kind = 'removed')""",
            places,
        )
        run("DROP INDEX new_events_by_step")
