"""The plain values that go into a store and come out of it."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from lifelong.graph import Concept, EdgeKind, Event, EventKind
from lifelong.percepts import Signature
from lifelong.snapshot import Snapshot

Json = dict[str, Any]
Size = dict[str, int]


class LifeRecord(NamedTuple):
    """What is fixed when a life begins."""

    agent: str
    settings: Json
    seed: int
    labels: bool
    versions: dict[str, str]
    """Package versions by name."""


class TaskRecord(NamedTuple):
    name: str
    definition: Json
    """Whatever it takes to make the environment again. The store does not look inside."""
    signature: Signature
    score_range: tuple[float, float] | None = None
    score_source: str | None = None

    def score(self, mean_return: float) -> float | None:
        """The return on the task's scale from 0 to 1, if it has one."""
        if self.score_range is None or self.score_range[0] == self.score_range[1]:
            return None
        low, high = self.score_range
        return (mean_return - low) / (high - low)


class Run(NamedTuple):
    """One `train` command. Its status is that on the current branch: a rollback into a run opens it again."""

    id: int
    identity: str
    """Equal for commands that are the same."""
    tasks: tuple[str, ...]
    """The task of each planned stage, then the tasks that are only evaluated."""
    details: Json
    status: Literal["open", "finished", "closed"]


class Progress(NamedTuple):
    """How far the stage in training has come. The counts are the stage's own, from its start."""

    task: str
    steps: int
    episodes: int
    train_seconds: float
    size: Size
    complete: bool


class StageRecord(NamedTuple):
    number: int
    """Its place in the life, from 1, which is also its row in the matrix."""
    task: str
    run: int
    first_step: int
    """The life step at which it began."""
    steps: int
    episodes: int
    train_seconds: float
    size: Size
    complete: bool
    checkpoint: int


class Checkpoint(NamedTuple):
    id: int
    parent: int | None
    kind: Literal["untrained", "stage", "partial", "forget"]
    """`partial` lies inside a stage. It rolls: saves replace it for as long as its run goes on."""
    run: int | None
    stage: int
    """How many stages the life had begun."""
    task: str | None
    """The task trained, or forgotten."""
    life_step: int
    size: Size
    trainer: Json
    created: str
    on_branch: bool
    """Whether it is the current checkpoint or one of its ancestors."""
    current: bool


def lineage(points: Mapping[int, Checkpoint], last: Checkpoint) -> list[Checkpoint]:
    """The branch from checkpoint 0 to `last`. `points` are all checkpoints, by id."""
    branch = [last]
    while (parent := branch[-1].parent) is not None:
        branch.append(points[parent])
    return branch[::-1]


class Evaluation(NamedTuple):
    """The greedy return of a checkpoint on a task."""

    task: str
    mean_return: float
    episodes: int
    std_return: float | None = None
    baseline: float | None = None
    """What the task's previous cell comes to when measured as this one was, if not what it once came to."""
    changed: Literal["environment", "measurement"] | None = None
    """Why there is a baseline: the task itself has changed, or the number or length of the episodes that score it."""


Purpose = Literal["evaluation", "chance", "rules", "reference", "replay"]
"""What steps outside the life's training were taken for. `chance` is the random policy that gives a task its scale,
`reference` is training from scratch with its evaluations, and `replay` brings a resumed episode back to its place."""
ExtraSteps = dict[tuple[str, Purpose], int]
"""By task and purpose."""


class CurvePoint(NamedTuple):
    """The greedy return on `task`, measured `step` steps and `train_seconds` into a stage on any task."""

    task: str
    step: int
    mean_return: float
    train_seconds: float
    size: Size
    std_return: float | None = None


class UnfinishedReference(NamedTuple):
    """An agent that is being trained from scratch, with all that it takes to go on."""

    snapshot: Snapshot
    progress: Progress
    trainer: Json
    curve: list[CurvePoint]


class Rule(NamedTuple):
    text: str
    action: str
    concept: int | None = None
    formulas: dict[str, str] | None = None
    """A continuous action, number by number."""


class RuleSet(NamedTuple):
    """A task's policy as rules, with the measured return of those rules alone and of the full agent."""

    task: str
    rules: tuple[Rule, ...]
    mean_return: float
    agent_return: float
    episodes: int
    fidelity: float | None = None
    """With continuous actions, the share of the variance of the agent's that the rules reproduce."""


class KnownConcept(NamedTuple):
    """A concept with the circumstances of its birth."""

    concept: Concept
    born_in: str | None
    born_stage: int
    born_step: int
    surprise: float | None


class Happening(NamedTuple):
    """One row of provenance."""

    concept: int
    event: EventKind
    task: str | None
    stage: int
    step: int
    surprise: float | None
    other: int | None
    note: str | None


class Link(NamedTuple):
    source: int
    target: int
    kind: EdgeKind
    weight: float
    action: str | None


class ConceptStory(NamedTuple):
    """All that is known of one concept."""

    id: int
    alive: bool
    known: KnownConcept | None
    """Its latest stored version; None if it came and went between two checkpoints."""
    edges_in: list[Link]
    edges_out: list[Link]
    history: list[Happening]


class Service(NamedTuple):
    """How many living concepts that were born in one task serve another, or the same."""

    born_in: str
    serves: str
    used: int
    """Those that it used or changed in training."""
    inherited: int
    """Those from which it inherited a concept."""


class Diff(NamedTuple):
    """What tells checkpoint `b` from checkpoint `a`, as concept ids."""

    a: int
    b: int
    born: list[int]
    changed: list[int]
    merged: list[int]
    removed: list[int]
    unchanged: int
    returns: dict[str, tuple[float | None, float | None]]
    scores: dict[str, tuple[float | None, float | None]]
    erased: list[str]
    """The tasks that were erased from either checkpoint after its returns were measured."""


class Taught(NamedTuple):
    """What one task taught: the arguments of an agent's `forget`."""

    steps: list[range]
    """The life steps of its stages since it was last forgotten."""
    born: set[int]
    """The living concepts born in it."""
    heirs: dict[str, list[int]]
    """For each other task, the living concepts that it took over from this one: used, changed or inherited."""


class Revision(NamedTuple):
    """A checkpoint's content, as an erasure finds it or leaves it."""

    snapshot: Snapshot
    events: list[Event]
    """Those that taking the task out has caused."""
    size: Size
    trainer: Json


class Erasure(NamedTuple):
    rewritten: int
    """The checkpoints that the task had come before, on all branches."""
    kept: list[int]
    """The current concepts that may rest on its observations, whichever task bore them."""
    kept_elsewhere: int
    """Such concepts that only other checkpoints hold."""


class Rows(NamedTuple):
    """The answer to a user's query. Values are None, int, float or str; a blob comes as hexadecimal text."""

    columns: list[str]
    rows: list[tuple[Any, ...]]
