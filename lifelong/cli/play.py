"""The command `play`."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option
lazy from rich.live import Live

from lifelong.cli.common import DEFAULT_STORE, JsonOption, StoreOption, open_life, out, print_json, say
lazy from lifelong.report.frames import screen
lazy from lifelong.report.play import Moment

SLOW_STEPS = 12
"""By default an episode begins slowly, so that a short one can be followed and a long one does not drag."""


def play(
    task: Annotated[str, Option(metavar="NAME", help="One of the life's tasks.")],
    gif: Annotated[Path | None, Option(metavar="FILE", help="Save an animation instead.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Chooses the episodes.")] = 0,
    episodes: Annotated[int, Option(metavar="N", help="How many to play.")] = 1,
    max_steps: Annotated[int, Option(metavar="N", help="Stop after so many steps in all.")] = 1_000,
    delay: Annotated[float | None, Option(min=0, max=60, metavar="S", help="Seconds between steps on screen.")] = None,
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Watch the agent play, with the concepts in focus."""
    life = open_life(store)
    if not (gif or json):
        _watch(task, life.moments(task, "ansi", seed, episodes, max_steps), delay)
        return
    result = life.play(task, gif=gif, seed=seed, episodes=episodes, max_steps=max_steps)
    if json:
        print_json(result)
    else:
        say(f"Wrote {gif}")


def _watch(task: str, moments: Iterable[Moment], delay: float | None) -> None:
    """In a terminal each step takes the place of the last; elsewhere they follow one another."""
    console = out()
    if not console.is_terminal:
        for moment in moments:
            console.print(screen(task, moment), "", sep="\n")
        return
    with Live(console=console, auto_refresh=False, redirect_stdout=False) as live:
        for moment in moments:
            live.update(screen(task, moment), refresh=True)
            time.sleep(delay if delay is not None else 0.5 if moment.step["step"] < SLOW_STEPS else 0.05)
