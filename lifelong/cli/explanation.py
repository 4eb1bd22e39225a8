"""Prints what `explain` has found."""

from collections.abc import Mapping
from typing import Any

from lifelong.cli.common import number, say
from lifelong.cli.tables import MAX_LISTED, brief, print_in_blocks, print_table
lazy from lifelong.core.text import assignments

Why = Mapping[str, Any]

_MOST_CHOICES = 13
_MOST_CONCEPTS = 20
_MOST_READINGS = 3


def best_first(values: Mapping[str, float]) -> list[str]:
    return sorted(values, key=values.__getitem__, reverse=True)


def print_explanation(why: Why) -> None:
    continuous = not isinstance(why["action"], str)
    parts = assignments(why["action"], MAX_LISTED if why["concepts"] else None) if continuous else [why["action"]]
    say(f"Action: {', '.join(parts)}", "bold")
    if why["value"] is not None:
        say(f"Expected return: {number(why['value'])}")
    if why["context"] is not None:
        _print_context(why, continuous)
    if not why["concepts"]:
        say("No concept is in focus: the agent knows nothing of this situation.")
    elif continuous:
        _print_sums(why)
    else:
        _print_q_values(why)
    if why["forecasts"]:
        _print_forecasts(why)


def _print_context(why: Why, continuous: bool) -> None:
    belief = why["belief"]
    others = [f"{key} at {belief[key]:.0%}" for key in best_first(belief)[1:] if belief[key] >= 0.005]
    own = belief[str(why["context"])]
    say(f"Context: {why['context']}, believed at {own:.0%}" + (f" (then {brief(others)})" if others else ""))
    theirs = f"the concepts' own {'actions' if continuous else 'Q-vectors'}"
    if swaps := [f"{action} as {known}" for action, known in why["matching"].items() if action != known]:
        say(f"Actions: matched otherwise than in {theirs}: {brief(swaps)}")
    elif not continuous:
        say(f"Actions: as in {theirs}")


def _print_q_values(why: Why) -> None:
    shown, faint = why["concepts"][:_MOST_CONCEPTS], why["concepts"][_MOST_CONCEPTS:]
    actions = list(dict.fromkeys([why["action"], *best_first(why["q"])]))[:MAX_LISTED]
    rows = [
        [
            share["id"],
            share["born_in"],
            share["weight"],
            *map(share["contribution"].get, actions),
            brief(share["conditions"]) or "always",
        ]
        for share in shown
    ]
    if faint:
        sums = [sum(share["contribution"].get(action, 0.0) for share in faint) for action in actions]
        rows.append([None, f"{len(faint)} more", sum(share["weight"] for share in faint), *sums, ""])
    total = [None, "Q, their sum", 1.0, *map(why["q"].get, actions), ""]
    print_table(["concept", "taught by", "weight", *actions, "conditions"], [*rows, total])


def _print_sums(why: Why) -> None:
    """The faint concepts share a row, so that the columns still add up."""
    names, shown, faint = list(why["action"]), why["concepts"][:MAX_LISTED], why["concepts"][MAX_LISTED:]
    focus = [[str(s["id"]), s["born_in"], s["weight"], brief(s["conditions"], MAX_LISTED // 2)] for s in shown]
    parts = [[str(share["id"]), *map(share["contribution"].get, names)] for share in shown]
    if faint:
        label = f"{len(faint)} more"
        focus.append([label, "", sum(share["weight"] for share in faint), ""])
        parts.append([label, *(sum(share["contribution"].get(name, 0.0) for share in faint) for name in names)])
    parts.append(["their sum", *why["sum"].values()])
    if why["clipped"]:
        parts.append(["clipped", *why["action"].values()])
    say("")
    print_table(["concept", "taught by", "weight", "conditions"], focus)
    say("")
    print_in_blocks(["concept", *names], parts, "What each adds to the action")
    if why["clipped"]:
        ends = [f"{name} to {number(why['action'][name])}" for name in why["clipped"]]
        say(f"The sum lies beyond the bounds, and was clipped: {brief(ends)}.")


def _print_forecasts(why: Why) -> None:
    """The choice that is taken, then the best others; and the sensors in which they differ most, for their spread."""
    forecasts = sorted(
        why["forecasts"],
        key=lambda each: (
            each["choice"] not in ("chosen", why["action"]),
            each["value"] is None,
            -(each["value"] or 0),
        ),
    )
    shown = forecasts[:_MOST_CHOICES]

    def contrast(sensor: str) -> float:
        means, spreads = ([each[key].get(sensor) or 0.0 for each in shown] for key in ("readings", "spreads"))
        return (max(means) - min(means)) / (max(spreads) or 1e-9)

    def reading(forecast: Why, sensor: str) -> str:
        return f"{number(forecast['readings'].get(sensor))} ± {number(forecast['spreads'].get(sensor), 2)}"

    every = list(shown[0]["readings"])
    telling = sorted(every, key=contrast, reverse=True)[:_MOST_READINGS]
    sensors = [sensor for sensor in every if sensor in telling]
    rows = [
        [*(each[key] for key in ("choice", "value", "reward", "ending")), *(reading(each, name) for name in sensors)]
        for each in shown
    ]
    header = ["choice", "return", "reward", "P(ending)", *(f"next {sensor}" for sensor in sensors)]
    say("")
    print_in_blocks(header, rows, "What the model expects from each choice")
    if len(forecasts) > len(shown) or len(every) > len(sensors):
        say(f"--json has all {len(forecasts):,} choices and {len(every):,} sensors.", "dim")
