"""The commands that question a life: `concepts`, `show`, `explain`, `rules` and `sql`."""

from collections.abc import Mapping
from statistics import fmean
from typing import Annotated, Any, Literal

from typer import Argument, Option

from lifelong.cli.common import (
    DEFAULT_STORE,
    JsonOption,
    StoreOption,
    count,
    notice,
    number,
    open_life,
    parse_json,
    print_json,
    results,
    say,
)
from lifelong.cli.explanation import best_first, print_explanation
from lifelong.cli.tables import MAX_LISTED, brief, print_in_blocks, print_table
from lifelong.core.errors import LifelongError
lazy from lifelong.cli.progress import working_on
lazy from lifelong.core.text import assignments, write_csv

_MOST_NUMBERS = 6


def _text(help: str) -> Any:
    return Option(metavar="NAME", help=help)


def concepts(
    task: Annotated[str | None, _text("Born in this task, or used by it.")] = None,
    born_in: Annotated[str | None, _text("Born in this task.")] = None,
    used_by: Annotated[str | None, _text("Used by this task.")] = None,
    action: Annotated[str | None, _text("With this best action, or this number in a continuous one.")] = None,
    sensor: Annotated[str | None, _text("With a condition on this sensor or channel.")] = None,
    kind: Annotated[str | None, _text("smooth, exact, abstract, conjunctive or dynamic.")] = None,
    context: Annotated[int | None, Option(metavar="ID", help="In this context.")] = None,
    min_importance: Annotated[float | None, Option(metavar="X", help="At least this important.")] = None,
    sort: Annotated[Literal["id", "importance", "value"], Option(help="The order.")] = "id",
    limit: Annotated[int | None, Option(metavar="N", min=0, help="Only the first N.")] = None,
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """List what the agent knows, and where it learned it."""
    found = open_life(store).concepts(
        task=task,
        born_in=born_in,
        used_by=used_by,
        action=action,
        sensor=sensor,
        kind=kind,
        context=context,
        min_importance=min_importance,
        sort=sort,
        limit=limit,
    )
    if json:
        print_json(found)
    elif not found:
        some = open_life(store).concepts(limit=1)
        notice("No concept matches." if some else "There is none. Only `concept` and `dynamic` grow concepts.")
    else:
        answer = ["action", "value"] if any("action" in row for row in found) else ["best action", "Q"]
        rows = [[row["id"], row["born_in"], row["kind"], row["importance"], *_answer_and_when(row)] for row in found]
        print_table(["id", "born in", "kind", "importance", *answer, "conditions"], rows)


def _answer_and_when(concept: Mapping[str, Any]) -> list[Any]:
    """Several numbers go without their names, which `show` gives. A conjunction may mainly warn of one action."""
    if (action := concept.get("action")) is None:
        q, when = concept["q"], brief(concept["conditions"]) or "always"
        ranked = best_first(q) or [""]
        if concept["kind"] == "conjunctive":
            q = {name: value - fmean(q.values()) for name, value in q.items()}
            if len(q) > 2 and q[ranked[-2]] - q[ranked[-1]] > q[ranked[0]] - q[ranked[-2]]:
                return [f"not {ranked[-1]}", q[ranked[-1]], when]
        return [ranked[0], q.get(ranked[0]), when]
    numbers = [number(value, 2) for value in action.values()]
    more = ", ..." * (len(numbers) > _MOST_NUMBERS)
    text = assignments(action)[0] if len(action) == 1 else f"[{', '.join(numbers[:_MOST_NUMBERS])}{more}]"
    return [text, concept["value"], brief(concept["conditions"], MAX_LISTED // 2)]


def show(
    concept: Annotated[int, Argument(metavar="CONCEPT_ID")],
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Show a concept's conditions, Q-values or action, edges and history."""
    story = open_life(store).show(concept)
    if json:
        print_json(story)
        return
    say(f"Concept {concept}" + ("" if story["alive"] else " (no longer in the graph)"), "bold")
    if "kind" in story:
        say(
            f"{story['kind'].capitalize()}, born in {story['born_in']} at life step {story['born_step']:,}; "
            f"importance {number(story['importance'])}; contexts {', '.join(map(str, story['contexts'])) or 'none'}."
        )
    if action := story.get("action"):
        say(f"At the centre of its conditions, it expects a return of {number(story['value'])}.")
        say("")
        slopes = [[f"+ per {sensor}", *map(row.get, action)] for sensor, row in story["slopes"].items()]
        print_in_blocks(["action", *action], [["at the centre", *action.values()], *slopes])
    q = story.get("q", {})
    edges = story["edges_out"] + story["edges_in"]
    tables: dict[tuple[str, ...], list[list[Any]]] = {
        ("condition", "weight"): [
            [text, test["weight"]]
            for text, test in zip(story.get("conditions", []), story.get("tests", []), strict=True)
        ],
        ("action", "Q"): [[action, q[action]] for action in best_first(q)],
        ("from", "edge", "to", "weight", "action"): [
            [edge["source"], edge["kind"], edge["target"], edge["weight"], edge["action"] or ""] for edge in edges
        ],
        ("event", "task", "stage", "life step", "surprise", "other concept", "note"): [
            [*(event[key] for key in ("event", "task", "stage", "step", "surprise", "other")), event["note"] or ""]
            for event in story["history"]
        ],
    }
    for header, rows in tables.items():
        if rows:
            say("")
            print_table(header, rows)


def explain(
    task: Annotated[str, _text("The task whose policy is meant.")],
    obs: Annotated[
        str, Option(metavar="JSON", help="As the environment gives it, as a flat list, or as an object by sensor name.")
    ],
    mask: Annotated[str, Option(metavar="JSON", show_default=False, help="Which actions are allowed.")] = "null",
    afterstates: Annotated[str, Option(metavar="JSON", show_default=False, help="One for each action.")] = "null",
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Say what the agent does in one situation, and why."""
    given = {"mask": parse_json(mask, "--mask"), "afterstates": parse_json(afterstates, "--afterstates")}
    why = open_life(store).explain(task, parse_json(obs, "--obs"), **given)
    if json:
        print_json(why)
    else:
        print_explanation(why)


def rules(
    task: Annotated[str, _text("The task whose policy is meant.")],
    episodes: Annotated[
        int | None, Option(metavar="N", help="Search afresh, and measure the rules on this many episodes.")
    ] = None,
    steps: Annotated[int | None, Option(parser=count, metavar="N", help="Search afresh, for so many steps.")] = None,
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Print a task's policy as a few rules, with the return of those rules alone."""
    with working_on(store) as life:
        found = life.rules(task, episodes=episodes, steps=steps)
    if json:
        print_json(found)
        return
    for place, rule in enumerate(found["rules"], 1):
        if len(rule["formulas"] or ()) > 1:
            say(f"{place}. {rule['text'].removesuffix(rule['action']).rstrip()}")
            for name, formula in rule["formulas"].items():
                say(f"     {name} = {formula}")
        else:
            say(f"{place}. {rule['text']}" + ("" if rule["concept"] is None else f"  (concept {rule['concept']})"))
    if any(not rule["text"].endswith(rule["action"]) for rule in found["rules"]):
        say("Add up the numbers of all rules that hold, and take the action with the highest sum.")
        say("They are fitted anew for so few, and so differ from the concepts' own.")
    if found["fidelity"] is not None:
        say(f"Each result is clipped to its bounds. Fidelity to the agent's actions: R² = {found['fidelity']:z.3f}.")
    say(
        f"Mean return: {number(found['mean_return'])} by these rules alone, {number(found['agent_return'])} by the "
        f"full agent, over {found['episodes']:,} episode{'s' * (found['episodes'] != 1)}.",
        "bold",
    )
    if found["steps"]:
        more = " A longer one, with --steps, may find better rules." * (found["mean_return"] < found["agent_return"])
        say(f"The search took {found['steps']:,} steps.{more}", "dim")


def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="Such as: SELECT born_in, count(*) FROM concepts GROUP BY 1")],
    csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Run a read-only SQL query.

    The main views are concepts, edges, q_values, actions and provenance.
    """
    if csv and json:
        raise LifelongError("Give either --csv or --json, not both.")
    answer = open_life(store).sql(query)
    if json:
        print_json(answer)
    elif csv:
        write_csv(results(), answer["columns"], answer["rows"])
    else:
        print_table(answer["columns"], answer["rows"], digits=10)
