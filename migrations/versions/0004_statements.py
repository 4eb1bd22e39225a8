"""Shows a condition whose test is `holds` as the statement that it is."""

from alembic import op

revision = "0004"
down_revision = "0003"

VIEW = """
CREATE VIEW concepts AS
SELECT n.concept AS id, d.task AS born_in, d.stage AS born_stage, e.step AS born_step, e.surprise,
    v.kind, v.importance, v.best_action, v.best_value,
    (SELECT group_concat(sensor || coalesce(' - ' || minus, '') || CASE test
            WHEN 'holds' THEN ''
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
WHERE c.on_branch
"""


def upgrade() -> None:
    for statement in ("DROP VIEW concepts", VIEW):
        op.get_bind().exec_driver_sql(statement.strip())
