"""The tables as the newest migration leaves them; a test holds the two together. docs/store.md explains them."""

from typing import Any

from sqlalchemy import BLOB, INTEGER, REAL, TEXT, Column, ForeignKey, Index, MetaData, Table

metadata = MetaData()


def _key(name: str, *definition: Any) -> Column[Any]:
    return Column(name, *definition, primary_key=True)


def _required(name: str, *definition: Any) -> Column[Any]:
    return Column(name, *definition, nullable=False)


def _checkpoint() -> ForeignKey:
    return ForeignKey("checkpoints.id")


def _task() -> ForeignKey:
    return ForeignKey("tasks.name")


def _version_list(name: str, *columns: Any) -> Table:
    """A table that holds one of a version's ordered lists."""
    version = _key("version", ForeignKey("versions.id", ondelete="CASCADE"))
    return Table(name, metadata, version, _key("position", INTEGER), *columns)


tasks = Table(
    "tasks",
    metadata,
    _key("name", TEXT),
    _required("definition", TEXT),
    _required("sensors", TEXT),
    _required("actions", TEXT),
    Column("score_low", REAL),
    Column("score_high", REAL),
    Column("score_source", TEXT),
    Column("bounds", TEXT),
    _required("checksum", INTEGER),
)
runs = Table(
    "runs",
    metadata,
    _key("id", INTEGER),
    _required("identity", TEXT),
    _required("details", TEXT),
    _required("checksum", INTEGER),
)
run_tasks = Table(
    "run_tasks", metadata, _key("run", ForeignKey("runs.id")), _key("position", INTEGER), _required("task", TEXT)
)
checkpoints = Table(
    "checkpoints",
    metadata,
    _key("id", INTEGER),
    Column("parent", _checkpoint()),
    _required("kind", TEXT),
    _required("on_branch", INTEGER),
    Column("run", ForeignKey("runs.id")),
    _required("ends_run", INTEGER),
    _required("stage", INTEGER),
    Column("task", _task()),
    _required("life_step", INTEGER),
    _required("steps", INTEGER),
    _required("episodes", INTEGER),
    _required("train_seconds", REAL),
    _required("size", TEXT),
    _required("created", TEXT),
    _required("trainer", TEXT),
)
life = Table(
    "life",
    metadata,
    _key("id", INTEGER),
    _required("agent", TEXT),
    _required("settings", TEXT),
    _required("seed", INTEGER),
    _required("labels", INTEGER),
    _required("versions", TEXT),
    _required("checksum", INTEGER),
    _required("checkpoint", _checkpoint()),
    Column("run", ForeignKey("runs.id")),
    Column("tally", INTEGER),
)
states = Table(
    "states",
    metadata,
    _key("checkpoint", _checkpoint()),
    _required("checksum", INTEGER),
    _required("root", TEXT),
    # No earlier checkpoint uses a blob with a higher id.
    _required("earlier_blobs", INTEGER),
)
blobs = Table(
    "blobs",
    metadata,
    _key("id", INTEGER),
    _required("digest", BLOB),
    _required("data", BLOB),
    Index("blobs_by_digest", "digest", unique=True),
)
versions = Table(
    "versions",
    metadata,
    _key("id", INTEGER),
    _required("concept", INTEGER),
    _required("checkpoint", _checkpoint()),
    _required("checksum", INTEGER),
    _required("kind", TEXT),
    _required("importance", REAL),
    Column("best_action", TEXT),
    Column("best_value", REAL),
    Column("value", REAL),
    Index("versions_by_concept", "concept"),
)
version_details = Table(
    "version_details",
    metadata,
    _key("version", ForeignKey("versions.id", ondelete="CASCADE")),
    _required("detail", TEXT),
)
version_contexts = _version_list("version_contexts", _required("context", INTEGER))
version_conditions = _version_list(
    "version_conditions",
    _required("sensor", TEXT),
    _required("test", TEXT),
    _required("value", REAL),
    Column("width", REAL),
    _required("weight", REAL),
    Column("minus", TEXT),
)
version_q_values = _version_list("version_q_values", _required("action", TEXT), _required("value", REAL))
version_actions = _version_list("version_actions", _required("action", TEXT), _required("value", REAL))
version_edges = _version_list(
    "version_edges",
    _required("target", INTEGER),
    _required("kind", TEXT),
    _required("weight", REAL),
    Column("action", TEXT),
    Index("version_edges_by_target", "target"),
)
retirements = Table(
    "retirements", metadata, _key("version", ForeignKey("versions.id")), _key("checkpoint", _checkpoint())
)
current_versions = Table(
    "current_versions",
    metadata,
    _key("version", ForeignKey("versions.id")),
    _required("concept", INTEGER),
    Index("current_versions_by_concept", "concept", unique=True),
)
current_contexts = Table(
    "current_contexts", metadata, _key("position", INTEGER), _required("context", INTEGER), Column("label", TEXT)
)
current_experience = Table(
    "current_experience", metadata, _key("name", TEXT), _key("stage", INTEGER), _required("row_count", INTEGER)
)
events = Table(
    "events",
    metadata,
    _key("id", INTEGER),
    _required("concept", INTEGER),
    _required("checkpoint", _checkpoint()),
    _required("birth", INTEGER),
    _required("kind", TEXT),
    _required("step", INTEGER),
    Column("surprise", REAL),
    Column("other", INTEGER),
    Column("note", TEXT),
    # The checkpoint whose task and stage are the event's.
    _required("during", _checkpoint()),
    Index("events_by_concept", "concept", "birth", "checkpoint", "kind", "during"),
)
checkpoint_evaluations = Table(
    "checkpoint_evaluations",
    metadata,
    _key("checkpoint", _checkpoint()),
    _key("task", _task()),
    _required("mean_return", REAL),
    _required("episodes", INTEGER),
    Column("std_return", REAL),
    Column("baseline", REAL),
    Column("changed", TEXT),
)
checkpoint_steps = Table(
    "checkpoint_steps",
    metadata,
    _key("checkpoint", _checkpoint()),
    _key("task", _task()),
    _key("purpose", TEXT),
    _required("steps", INTEGER),
)
curve_points = Table(
    "curve_points",
    metadata,
    _key("checkpoint", _checkpoint()),
    _key("reference", INTEGER),
    _key("task", _task()),
    _key("step", INTEGER),
    _required("mean_return", REAL),
    _required("train_seconds", REAL),
    _required("size", TEXT),
    Column("std_return", REAL),
)
reference_state = Table(
    "reference_state",
    metadata,
    _key("id", INTEGER),
    # The one that ends the stage whose reference this is.
    _required("checkpoint", _checkpoint()),
    _required("state", TEXT),
    _required("checksum", INTEGER),
)
reference_chunks = Table("reference_chunks", metadata, _key("digest", TEXT), _required("data", BLOB))
rule_sets = Table(
    "rule_sets",
    metadata,
    _key("checkpoint", _checkpoint()),
    _key("task", _task()),
    _required("rules", TEXT),
    _required("mean_return", REAL),
    _required("agent_return", REAL),
    _required("episodes", INTEGER),
    Column("fidelity", REAL),
)
