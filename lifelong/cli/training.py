"""The commands `train`, `evaluate` and `tasks`."""

import shlex
from json import dumps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from lifelong.cli.common import (
    DEFAULT_STORE,
    JsonOption,
    StoreOption,
    count,
    parse_settings,
    print_json,
    say,
)
from lifelong.cli.tables import print_table
lazy from lifelong.cli.progress import working_on
lazy from lifelong.cli.report import print_report
lazy from lifelong.tasks.curriculum import curricula


def _count(help: str) -> Any:
    return Option(parser=count, metavar="N", help=help)


def train(
    curriculum: Annotated[str | None, Option(metavar="NAME|FILE", help="A bundled curriculum or a TOML file.")] = None,
    env: Annotated[str | None, Option(metavar="ID", help="One Gymnasium id, or package.module:Class, instead.")] = None,
    steps: Annotated[int | None, _count("How long to train on --env.")] = None,
    bins: Annotated[int | None, _count("Cut continuous actions into N values, for agents that need choices.")] = None,
    agent: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="concept (the default), dynamic, dqn, dqn-replay, dqn-ewc, dqn-per-task, cascade-online, "
            "cascade-cached, ppo, sac, random or package.module:Class.",
        ),
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The life's by default, and 0 in a new one.")] = None,
    no_labels: Annotated[
        bool, Option("--no-labels", help="Never tell the agent the task, or that it changes.")
    ] = False,
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="An agent's setting.")] = None,
    again: Annotated[bool, Option("--again", help="Make another pass through a finished run.")] = False,
    references: Annotated[
        bool, Option("--references", help="Also train each task from scratch, for forward transfer.")
    ] = False,
    eval_episodes: Annotated[int | None, _count("Episodes in each evaluation.")] = None,
    eval_every_steps: Annotated[int | None, _count("Steps between the points of a learning curve.")] = None,
    checkpoint_seconds: Annotated[float, Option(metavar="S", help="Time between checkpoints in a stage.")] = 10.0,
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Train the agent, going on with the life in the store.

    The same command resumes an interrupted run.
    """
    with working_on(store) as life:
        result = life.train(
            curriculum,
            env=env,
            steps=steps,
            bins=bins,
            agent=agent,
            seed=seed,
            labels=False if no_labels else None,
            settings=parse_settings(settings),
            again=again,
            references=references,
            eval_episodes=eval_episodes,
            eval_every_steps=eval_every_steps,
            checkpoint_seconds=checkpoint_seconds,
        )
    if json:
        print_json(result)
    elif references or not result["already_finished"]:
        print_report(store)
        _suggest(store, result["stages"][-1])


def _suggest(store: Path, last: dict[str, Any]) -> None:
    where = "" if store == DEFAULT_STORE else f" --store {shlex.quote(str(store))}"
    hints = {"report --html report.html": "curves, forgetting and transfer on one page", "evaluate": "score it again"}
    if last["concepts"]:
        hints = {f"concepts --task {shlex.quote(last['task'])} --sort importance --limit 10": "what it knows", **hints}
        del hints["evaluate"]
    lines = {f"lifelong {command}{where}": why for command, why in hints.items()}
    lines["lifelong tasks"] = "more curricula to add to this life"
    say("")
    say("Try next:", "bold")
    for command, why in lines.items():
        say(f"  # {why}", "dim")
        say(f"  {command}")


def evaluate(
    task: Annotated[str | None, Option(metavar="NAME", help="Only this task.")] = None,
    curriculum: Annotated[str | None, Option(metavar="NAME|FILE", help="These tasks, met or not.")] = None,
    episodes: Annotated[int | None, _count("Episodes for each task. By default as in training.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Chooses the episodes. By default the life's.")] = None,
    checkpoint: Annotated[int | None, Option(metavar="ID", help="Another checkpoint than the current one.")] = None,
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Score the greedy policy, changing nothing."""
    with working_on(store) as life:
        result = life.evaluate(task, curriculum=curriculum, episodes=episodes, seed=seed, checkpoint=checkpoint)
    if json:
        print_json(result)
        return
    rows = [[row[key] for key in ("task", "mean_return", "std_return", "score", "episodes")] for row in result["tasks"]]
    print_table(["task", "mean return", "deviation", "score", "episodes"], rows)


def tasks(
    curriculum: Annotated[str | None, Argument(metavar="[NAME|FILE]", help="Show this curriculum's stages.")] = None,
    json: JsonOption = False,
) -> None:
    """List the bundled curricula, or the stages of one."""
    found = curricula() if curriculum is None else curricula(curriculum)
    if json:
        print_json(found)
    elif curriculum is None:
        rows = [[one["name"], len(one["tasks"]), len(one["stages"]), one["description"]] for one in found]
        print_table(["curriculum", "tasks", "stages", "description"], rows)
    else:
        _print_stages(found[0])


def _print_stages(curriculum: dict[str, Any]) -> None:
    made = {
        task["name"]: [
            task["env"],
            ", ".join(f"{key} = {dumps(value, ensure_ascii=False)}" for key, value in task["kwargs"].items()),
        ]
        for task in curriculum["tasks"]
    }
    rows = [
        [number, stage["task"], f"{stage['steps']:,} steps" if stage["steps"] else f"{stage['episodes']:,} episodes"]
        for number, stage in enumerate(curriculum["stages"], 1)
    ]
    trained = {stage["task"] for stage in curriculum["stages"]}
    rows += [[None, name, "only evaluated"] for name in made if name not in trained]
    title = ": ".join(filter(None, [curriculum["name"], curriculum["description"]]))
    print_table(["stage", "task", "length", "environment", "arguments"], [row + made[row[1]] for row in rows], title)
