"""The first schema: a tree of checkpoints, and views of the branch that ends in the current one."""

from alembic import op

revision = "0001"
down_revision = None

TABLES = """
CREATE TABLE tasks (
    name TEXT NOT NULL PRIMARY KEY,
    definition TEXT NOT NULL,
    sensors TEXT NOT NULL,
    actions TEXT NOT NULL,
    score_low REAL,
    score_high REAL,
    score_source TEXT,
    checksum INTEGER NOT NULL
) STRICT;

CREATE TABLE runs (
    id INTEGER NOT NULL PRIMARY KEY,
    identity TEXT NOT NULL,
    details TEXT NOT NULL,
    checksum INTEGER NOT NULL
) STRICT;

CREATE TABLE run_tasks (
    run INTEGER NOT NULL REFERENCES runs (id),
    position INTEGER NOT NULL,
    task TEXT NOT NULL,
    PRIMARY KEY (run, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE checkpoints (
    id INTEGER NOT NULL PRIMARY KEY,
    parent INTEGER REFERENCES checkpoints (id),
    kind TEXT NOT NULL,
    on_branch INTEGER NOT NULL,
    run INTEGER REFERENCES runs (id),
    ends_run INTEGER NOT NULL,
    stage INTEGER NOT NULL,
    task TEXT REFERENCES tasks (name),
    life_step INTEGER NOT NULL,
    steps INTEGER NOT NULL,
    episodes INTEGER NOT NULL,
    train_seconds REAL NOT NULL,
    size TEXT NOT NULL,
    created TEXT NOT NULL,
    trainer TEXT NOT NULL
) STRICT;

CREATE TABLE life (
    id INTEGER NOT NULL PRIMARY KEY,
    agent TEXT NOT NULL,
    settings TEXT NOT NULL,
    seed INTEGER NOT NULL,
    labels INTEGER NOT NULL,
    versions TEXT NOT NULL,
    checksum INTEGER NOT NULL,
    checkpoint INTEGER NOT NULL REFERENCES checkpoints (id),
    run INTEGER REFERENCES runs (id)
) STRICT;

CREATE TABLE states (
    checkpoint INTEGER NOT NULL PRIMARY KEY REFERENCES checkpoints (id),
    checksum INTEGER NOT NULL,
    state TEXT NOT NULL
) STRICT;

CREATE TABLE blobs (
    id INTEGER NOT NULL PRIMARY KEY,
    digest BLOB NOT NULL,
    data BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX blobs_by_digest ON blobs (digest);

CREATE TABLE chunks (
    checkpoint INTEGER NOT NULL REFERENCES checkpoints (id),
    position INTEGER NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    stage INTEGER,
    length INTEGER NOT NULL,
    blob INTEGER NOT NULL REFERENCES blobs (id),
    PRIMARY KEY (checkpoint, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX chunks_by_blob ON chunks (blob);

CREATE TABLE versions (
    id INTEGER NOT NULL PRIMARY KEY,
    concept INTEGER NOT NULL,
    checkpoint INTEGER NOT NULL REFERENCES checkpoints (id),
    checksum INTEGER NOT NULL,
    kind TEXT NOT NULL,
    importance REAL NOT NULL,
    best_action TEXT,
    best_value REAL
) STRICT;
CREATE INDEX versions_by_concept ON versions (concept);

CREATE TABLE version_details (
    version INTEGER NOT NULL PRIMARY KEY,
    detail TEXT NOT NULL,
    FOREIGN KEY (version) REFERENCES versions (id) ON DELETE CASCADE
) STRICT;

CREATE TABLE version_contexts (
    version INTEGER NOT NULL,
    position INTEGER NOT NULL,
    context INTEGER NOT NULL,
    PRIMARY KEY (version, position),
    FOREIGN KEY (version) REFERENCES versions (id) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

CREATE TABLE version_conditions (
    version INTEGER NOT NULL,
    position INTEGER NOT NULL,
    sensor TEXT NOT NULL,
    test TEXT NOT NULL,
    value REAL NOT NULL,
    width REAL,
    weight REAL NOT NULL,
    minus TEXT,
    PRIMARY KEY (version, position),
    FOREIGN KEY (version) REFERENCES versions (id) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

CREATE TABLE version_q_values (
    version INTEGER NOT NULL,
    position INTEGER NOT NULL,
    action TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (version, position),
    FOREIGN KEY (version) REFERENCES versions (id) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

CREATE TABLE version_edges (
    version INTEGER NOT NULL,
    position INTEGER NOT NULL,
    target INTEGER NOT NULL,
    kind TEXT NOT NULL,
    weight REAL NOT NULL,
    action TEXT,
    PRIMARY KEY (version, position),
    FOREIGN KEY (version) REFERENCES versions (id) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
CREATE INDEX version_edges_by_target ON version_edges (target);

CREATE TABLE retirements (
    version INTEGER NOT NULL REFERENCES versions (id),
    checkpoint INTEGER NOT NULL REFERENCES checkpoints (id),
    PRIMARY KEY (version, checkpoint)
) STRICT, WITHOUT ROWID;

CREATE TABLE current_versions (
    version INTEGER NOT NULL PRIMARY KEY REFERENCES versions (id),
    concept INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX current_versions_by_concept ON current_versions (concept);

CREATE TABLE checkpoint_contexts (
    checkpoint INTEGER NOT NULL REFERENCES checkpoints (id),
    position INTEGER NOT NULL,
    context INTEGER NOT NULL,
    label TEXT,
    PRIMARY KEY (checkpoint, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE events (
    id INTEGER NOT NULL PRIMARY KEY,
    concept INTEGER NOT NULL,
    checkpoint INTEGER NOT NULL REFERENCES checkpoints (id),
    birth INTEGER NOT NULL,
    kind TEXT NOT NULL,
    step INTEGER NOT NULL,
    surprise REAL,
    other INTEGER,
    note TEXT
) STRICT;
CREATE INDEX events_by_concept ON events (concept, birth, checkpoint, kind);

CREATE TABLE checkpoint_evaluations (
    checkpoint INTEGER NOT NULL REFERENCES checkpoints (id),
    task TEXT NOT NULL REFERENCES tasks (name),
    mean_return REAL NOT NULL,
    episodes INTEGER NOT NULL,
    std_return REAL,
    PRIMARY KEY (checkpoint, task)
) STRICT, WITHOUT ROWID;

CREATE TABLE curve_points (
    checkpoint INTEGER NOT NULL REFERENCES checkpoints (id),
    reference INTEGER NOT NULL,
    task TEXT NOT NULL REFERENCES tasks (name),
    step INTEGER NOT NULL,
    mean_return REAL NOT NULL,
    train_seconds REAL NOT NULL,
    size TEXT NOT NULL,
    std_return REAL,
    PRIMARY KEY (checkpoint, reference, task, step)
) STRICT, WITHOUT ROWID;

CREATE TABLE rule_sets (
    checkpoint INTEGER NOT NULL REFERENCES checkpoints (id),
    task TEXT NOT NULL REFERENCES tasks (name),
    rules TEXT NOT NULL,
    mean_return REAL NOT NULL,
    agent_return REAL NOT NULL,
    episodes INTEGER NOT NULL,
    PRIMARY KEY (checkpoint, task)
) STRICT, WITHOUT ROWID
"""

VIEWS = """
CREATE VIEW provenance AS
SELECT e.concept, e.kind AS event, c.task, c.stage, e.step, e.surprise, e.other, e.note, e.birth, e.checkpoint
FROM events e CROSS JOIN checkpoints c ON c.id = e.checkpoint
WHERE c.on_branch;

CREATE VIEW conditions AS
SELECT n.concept, c.position, c.sensor, c.minus, c.test, c.value, c.width, c.weight
FROM current_versions n JOIN version_conditions c USING (version);

CREATE VIEW concepts AS
SELECT n.concept AS id, c.task AS born_in, c.stage AS born_stage, e.step AS born_step, e.surprise,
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
WHERE c.on_branch;

CREATE VIEW q_values AS
SELECT n.concept, q.action, q.value FROM current_versions n JOIN version_q_values q USING (version);

CREATE VIEW edges AS
SELECT n.concept AS source, e.target, e.kind, e.weight, e.action, e.position
FROM current_versions n JOIN version_edges e USING (version);

CREATE VIEW contexts AS
SELECT c.context AS id, c.label FROM life JOIN checkpoint_contexts c USING (checkpoint);

CREATE VIEW concept_contexts AS
SELECT n.concept, c.context FROM current_versions n JOIN version_contexts c USING (version);

CREATE VIEW stages AS
SELECT stage, task, run, life_step - steps AS first_step, steps, episodes, train_seconds, size,
    kind = 'stage' AS complete, id AS checkpoint
FROM checkpoints
WHERE id IN (SELECT max(id) FROM checkpoints WHERE on_branch AND kind IN ('stage', 'partial') GROUP BY stage);

CREATE VIEW evaluations AS
SELECT s.stage, s.task AS after_task, e.task, e.mean_return,
    (e.mean_return - t.score_low) / (t.score_high - t.score_low) AS score, e.std_return, e.episodes, e.checkpoint
FROM (SELECT stage, task, checkpoint FROM stages UNION ALL SELECT 0, NULL, 0) s
    JOIN checkpoint_evaluations e USING (checkpoint)
    JOIN tasks t ON t.name = e.task
WHERE e.task IN (
    SELECT task FROM run_tasks WHERE run IN (SELECT run FROM checkpoints WHERE on_branch UNION SELECT run FROM life));

CREATE VIEW curves AS
SELECT c.stage, p.task, p.step, c.life_step - c.steps + p.step AS life_step, p.mean_return,
    (p.mean_return - t.score_low) / (t.score_high - t.score_low) AS score, p.std_return, p.train_seconds, p.size
FROM checkpoints c JOIN curve_points p ON p.checkpoint = c.id JOIN tasks t ON t.name = p.task
WHERE c.on_branch AND NOT p.reference;

CREATE VIEW reference_curves AS
SELECT p.task, p.step, p.mean_return,
    (p.mean_return - t.score_low) / (t.score_high - t.score_low) AS score, p.std_return, p.train_seconds, p.size
FROM (SELECT p.task, max(c.id) AS checkpoint
        FROM checkpoints c JOIN curve_points p ON p.checkpoint = c.id AND p.reference = 1
        WHERE c.on_branch GROUP BY p.task) latest
    JOIN curve_points p ON p.checkpoint = latest.checkpoint AND p.reference = 1 AND p.task = latest.task
    JOIN tasks t ON t.name = p.task;

CREATE VIEW rules AS
SELECT s.task, r.key AS position, json_extract(r.value, '$[0]') AS text, json_extract(r.value, '$[1]') AS action,
    json_extract(r.value, '$[2]') AS concept, s.mean_return, s.agent_return
FROM life JOIN rule_sets s USING (checkpoint), json_each(s.rules) r;

CREATE VIEW experience AS
SELECT c.name, c.stage, s.task, sum(c.length) AS row_count
FROM life JOIN chunks c USING (checkpoint) LEFT JOIN stages s ON s.stage = c.stage
WHERE c.kind = 'experience'
GROUP BY c.name, c.stage
"""


def upgrade() -> None:
    connection = op.get_bind()
    for statement in f"{TABLES};{VIEWS}".split(";"):
        connection.exec_driver_sql(statement.strip())
