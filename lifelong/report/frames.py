"""Draws a moment of play: as lines of text, for the terminal, and as a frame of a GIF."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from rich.console import Group, RenderableType
from rich.text import Text
lazy from matplotlib import get_data_path

from lifelong.core.errors import LifelongError
from lifelong.core.text import assignments, plain, printable
from lifelong.report.formats import amount, counted
from lifelong.report.play import Moment, as_document
from lifelong.report.saving import saving
from lifelong.store.records import Json

MAX_GIF_STEPS = 2_000
_SHOWN = 4
"""Sensors come in twice this number, and actions and concepts in this."""
_BAR = 16
_PICTURE, _MARGIN, _LINE, _COLUMNS = (420, 340), 16, 17, 58
_INKS = {"": "#1c2530", "bold": "#0072b2", "dim": "#66717e"}
_SHORT_EPISODE = 60

Line = tuple[str, str]
"""Printable text, and its style: none, bold or dim."""


def _lines(task: str, step: Json) -> Iterator[Line]:
    yield f"{task}, episode {step['episode']}, step {step['step']}, return {amount(step['return'])}", "bold"
    sensors = [f"{name} = {amount(value)}" for name, value in islice(step["observation"].items(), 2 * _SHOWN)]
    yield from (("   ".join(sensors[start : start + 2]), "dim") for start in range(0, len(sensors), 2))
    yield "", ""
    if isinstance(step.get("action"), dict):
        expected = "" if step["value"] is None else f", expected return {amount(step['value'])}"
        yield f"Action, with reward {amount(step['reward'])}{expected}", "bold"
        yield from ((f"  {part}", "") for part in _numbers(step["action"]))
    elif "action" in step:
        yield f"Action: {step['action']}, reward {amount(step['reward'])}", "bold"
        best = sorted(step["q"], key=lambda action: -step["q"][action])[:_SHOWN]
        for action in (action for action in step["q"] if action in best):
            yield f"  {amount(step['q'][action]):>8}  {action}", "" if action == step["action"] else "dim"
    else:
        yield "The episode is over.", ""
    if focus := step["concepts"]:
        yield "", ""
        yield f"{counted(len(focus), 'concept')} in focus{'' if 'action' in step else ' during the episode'}", "bold"
    for share in focus[:_SHOWN]:
        bar = "█" * round(_BAR * min(1, max(0, share["weight"])))
        yield f"{bar:·<{_BAR}} {share['weight']:4.0%}  #{share['id']} from {share['born_in']}", ""
        yield f"  {', '.join(share['conditions'])}", "dim"


def _numbers(action: dict[str, float]) -> list[str]:
    """A line for each of a few; many go by their order."""
    if len(action) <= _SHOWN:
        return assignments(action, digits=3)
    return textwrap.wrap(" ".join(map(amount, action.values())), _COLUMNS - 2, max_lines=_SHOWN, placeholder=" …")


def screen(task: str, moment: Moment) -> RenderableType:
    """The environment's own text, with its colours but no other control codes, above the agent's view."""
    drawing = [*Text.from_ansi(moment.picture).split("\n"), Text()] if isinstance(moment.picture, str) else []
    rows = [row if row.plain.isprintable() else plain(row.plain) for row in drawing]
    rows += [plain(text, style) for text, style in _lines(task, moment.step)]
    for row in rows:
        row.no_wrap, row.overflow = True, "ellipsis"
    return Group(*rows)


def gif_document(task: str, moments: Iterable[Moment], max_steps: int, path: Path) -> Json:
    """Write an animation, and return what `play --json` prints."""
    if max_steps > MAX_GIF_STEPS:
        raise LifelongError(f"A GIF holds at most {MAX_GIF_STEPS:,} steps, not {max_steps:,}.")
    font = ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSansMono.ttf"), 13)
    with saving(path) as draft:
        drawn = [(_frame(task, moment, font), Moment(moment.step, None)) for moment in moments]
        frames = [frame for frame, _ in drawn]
        pause = 400 if len(frames) <= _SHORT_EPISODE else 50
        durations = [pause] * (len(frames) - 1) + [1_500]
        frames[0].save(
            draft, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0, optimize=False
        )
    return as_document(task, (moment for _, moment in drawn))


def _frame(task: str, moment: Moment, font: ImageFont.FreeTypeFont) -> Image.Image:
    picture = None if np.ndim(moment.picture) < 2 else Image.fromarray(np.asarray(moment.picture, np.uint8))
    picture = picture and ImageOps.contain(picture, _PICTURE)
    left = _MARGIN + (picture.width + _MARGIN if picture else 0)
    frame = Image.new("RGB", (left + 8 * _COLUMNS + _MARGIN, 22 * _LINE + 2 * _MARGIN), "white")
    if picture:
        frame.paste(picture, (_MARGIN, (frame.height - picture.height) // 2))
    pen = ImageDraw.Draw(frame)
    for row, (text, style) in enumerate(_lines(task, moment.step)):
        text = printable(text)
        text = text if len(text) <= _COLUMNS else f"{text[: _COLUMNS - 1]}…"
        pen.text((left, _MARGIN + row * _LINE), text, _INKS[style], font)
    return frame.quantize(method=Image.Quantize.FASTOCTREE)
