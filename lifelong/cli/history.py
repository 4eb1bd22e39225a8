"""The commands on a life's past: `checkpoints`, `diff`, `rollback` and `forget`."""

import sys
from datetime import datetime
from typing import Annotated, Any

from typer import Argument, Option, confirm

from lifelong.cli.common import DEFAULT_STORE, JsonOption, StoreOption, open_life, print_json, say
from lifelong.cli.tables import print_table
lazy from lifelong.report.formats import counted

MAX_IDS = 12


def _ids(ids: list[int]) -> str:
    return " ".join(map(str, ids[:MAX_IDS])) + (" ..." if len(ids) > MAX_IDS else "")


def _print_scores(change: dict[str, Any], before: int, after: int) -> None:
    header = ["task", *(f"{name} at {point}" for name in ("return", "score") for point in (before, after))]
    say("")
    print_table(header, [[task, *pair, *change["scores"][task]] for task, pair in change["returns"].items()])


def checkpoints(store: StoreOption = DEFAULT_STORE, json: JsonOption = False) -> None:
    """List the checkpoints, on every branch."""
    found = open_life(store).checkpoints()
    if json:
        print_json(found)
        return
    rows = [
        [
            "*" if point["current"] else "" if point["on_branch"] else "~",
            *(point[key] for key in ("id", "parent", "kind", "task", "stage", "life_step")),
            point["size"].get("concepts"),
            f"{datetime.fromisoformat(point['created']).astimezone():%Y-%m-%d %H:%M}",
        ]
        for point in found
    ]
    print_table(["", "id", "parent", "kind", "task", "stage", "step", "concepts", "saved"], rows)
    say("* current" + ("" if all(point["on_branch"] for point in found) else "   ~ on another branch"), "dim")


def diff(
    a: Annotated[int, Argument(metavar="A")],
    b: Annotated[int, Argument(metavar="B")],
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Show what changed from checkpoint A to checkpoint B."""
    change = open_life(store).diff(a, b)
    if json:
        print_json(change)
        return
    rows = [[what, len(change[what]), _ids(change[what])] for what in ("born", "changed", "merged", "removed")]
    print_table(["concepts", "count", "ids"], [*rows, ["unchanged", change["unchanged"], ""]])
    _print_scores(change, a, b)
    for task in change["erased"]:
        say(f"{task} was erased from these checkpoints: its concepts are gone, but the returns were measured before.")


def rollback(
    checkpoint: Annotated[int, Argument(metavar="ID")], store: StoreOption = DEFAULT_STORE, json: JsonOption = False
) -> None:
    """Make a checkpoint current. The later ones stay reachable."""
    result = open_life(store).rollback(checkpoint)
    if json:
        print_json(result)
    else:
        say(f"Checkpoint {checkpoint} is current. To undo this, roll back to {result['previous']}.")


def forget(
    task: Annotated[str, Option(metavar="NAME", help="The task to forget.")],
    erase: Annotated[bool, Option("--erase", help="Take it out of every checkpoint. This cannot be undone.")] = False,
    yes: Annotated[bool, Option("--yes", help="Erase without asking.")] = False,
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Remove what a task taught, as a new checkpoint."""
    ask = None if yes or not (sys.stdin and sys.stdin.isatty()) else lambda: confirm("Erase it?", err=True)
    result = open_life(store).forget(task, erase=erase, confirm=ask)
    if json:
        print_json(result)
        return
    went = f"{counted(len(result['removed']), 'concept')} and {counted(result['steps'], 'step')} of experience"
    say(f"{'Erased' if erase else 'Forgot'} {result['task']}: {went}. Concepts left: {result['concepts'][1]:,}.")
    exposed = "that may rest on its observations"
    if kept := result["kept"]:
        which = f"{counted(len(kept), 'concept')} {exposed}" if erase else f"{len(kept):,} of its concepts"
        say(f"Other tasks still need {which}: {_ids(kept)}")
    for heir, kept in result["heirs"].items():
        say(f"{heir} keeps {counted(len(kept), 'concept')} that it took over: {_ids(kept)}")
    if erase and result["kept_elsewhere"]:
        say(f"Other checkpoints keep {counted(result['kept_elsewhere'], 'concept')} {exposed}, for other tasks.")
    _print_scores(result, result["parent"], result["checkpoint"])
    say("")
    if not erase:
        say(
            f"Earlier checkpoints still hold it, unless you add --erase. To undo this, roll back to {result['parent']}."
        )
        return
    say(f"Rewrote {counted(result['rewritten'], 'checkpoint')}.")
    if result["copies"]:
        say(f"It may still be in {', '.join(result['copies'])}.")
