"""Gives tasks the bounds of continuous actions, and concepts such an action and a value."""

from alembic import op

revision = "0003"
down_revision = "0002"

STATEMENTS = """
ALTER TABLE tasks ADD COLUMN bounds TEXT;
ALTER TABLE versions ADD COLUMN value REAL;

CREATE TABLE version_actions (
    version INTEGER NOT NULL,
    position INTEGER NOT NULL,
    action TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (version, position),
    FOREIGN KEY (version) REFERENCES versions (id) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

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
