"""The command `evaluate`: scores a checkpoint, and writes nothing."""

from lifelong.core.errors import LifelongError
from lifelong.store import Store
from lifelong.store.records import Evaluation, TaskRecord
from lifelong.tasks.task import Curriculum
from lifelong.training.admission import Admission
from lifelong.training.allowance import is_by_default
from lifelong.training.evaluator import Evaluator, Row, repeatable_row
from lifelong.training.loading import load_agent
from lifelong.training.loop import Effort, check_seed
from lifelong.training.meter import Meter
from lifelong.training.progress import Listener
from lifelong.training.task_records import Makers, check_agent_can_act


def score(
    store: Store,
    what: str | Curriculum | None,
    episodes: int | None,
    seed: int | None,
    checkpoint: int | None,
    makers: Makers,
    listen: Listener,
) -> list[tuple[Evaluation, TaskRecord]]:
    """On one task, a curriculum's tasks or the life's. By default, on the episodes of the checkpoint's own row."""
    if episodes is not None and episodes < 1:
        raise LifelongError(f"The number of episodes is {episodes}, but must be at least 1.")
    with store.consistent():  # A trainer may be replacing this checkpoint.
        life, known, stored = store.life(), store.tasks(), store.evaluations(checkpoint)
        scaled = store.scaled_tasks(checkpoint)
        check_seed(life.seed if seed is None else seed)
        repeatable = repeatable_row(store, store.checkpoint(checkpoint).id)
        if isinstance(what, str):
            store.task(what)
        agent = load_agent(store, checkpoint, listen)
    evaluator = Evaluator(life if seed is None else life._replace(seed=seed), Meter(listen))
    if isinstance(what, Curriculum):
        admission = Admission(what, known, {stage.task for stage in store.stages()})
        check_agent_can_act(life.agent, agent, admission.signatures())
        admission.survey(evaluator.meter, 0)
        admission.set_efforts(None)
        evaluator.add(admission)
        asked = {name for name, task in what.tasks.items() if name in admission.new or not is_by_default(task)}
        stored = {name: cell for name, cell in stored.items() if name not in asked}
    elif what is not None:
        evaluator.add_stored(store.task(what), store, makers)
    else:
        evaluator.add_remembered(store, makers)

    row: Row = {}
    for name in list(evaluator.records):
        count = episodes or (stored[name].episodes if name in stored else None)
        row |= evaluator.evaluate(agent, [name], Effort.of_episodes(count) if count else None)
    if known and not row:
        raise LifelongError("No task could be evaluated. Mend an environment, or name others with --curriculum.")
    results = []
    for name, cell in row.items():
        then, record = stored.get(name) if name in repeatable else None, evaluator.records[name]
        record = scaled[name] if name in known and record.score_range == known[name].score_range else record
        if (
            then
            and (then.episodes, life.seed) == (cell.episodes, evaluator.seed)
            and evaluator.has_changed(agent, then, cell)
        ):
            record = record._replace(score_range=None)  # Its scale may hold no longer.
        results.append((cell, record))
    return results
