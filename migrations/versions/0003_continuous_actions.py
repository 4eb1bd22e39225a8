"""Gives tasks the bounds of continuous actions, concepts such an action and a value, and rules their fidelity."""

from alembic import op

revision = "0003"
down_revision = "0002"

STATEMENTS = """
ALTER TABLE tasks ADD COLUMN bounds TEXT;
ALTER TABLE versions ADD COLUMN value REAL;
ALTER TABLE rule_sets ADD COLUMN fidelity REAL;

CREATE TABLE version_actions (
    version INTEGER NOT NULL,
    position INTEGER NOT NULL,
    action TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (version, position),
    FOREIGN KEY (version) REFERENCES versions (id) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

DROP VIEW rules;
CREATE VIEW rules AS
SELECT s.task, r.key AS position, json_extract(r.value, '$[0]') AS text, json_extract(r.value, '$[1]') AS action,
    json_extract(r.value, '$[2]') AS concept, s.mean_return, s.agent_return, s.fidelity
FROM life JOIN rule_sets s USING (checkpoint), json_each(s.rules) r;

CREATE VIEW task_actions AS
SELECT t.name AS task, a.key AS position, a.value AS action,
    json_extract(t.bounds, '$[' || a.key || '][0]') AS low, json_extract(t.bounds, '$[' || a.key || '][1]') AS high
FROM tasks t, json_each(t.actions) a;

CREATE VIEW actions AS
SELECT n.concept, a.action, a.value FROM current_versions n JOIN version_actions a USING (version);

CREATE VIEW action_slopes AS
SELECT n.concept, a.action, s.key AS sensor, json_extract(s.value, '$[' || a.position || ']') AS slope
FROM current_versions n JOIN version_actions a USING (version) JOIN version_details d USING (version),
    json_each(d.detail, '$.slopes') s
"""


def upgrade() -> None:
    for statement in STATEMENTS.split(";"):
        op.get_bind().exec_driver_sql(statement.strip())
