"""Reads curricula: bundled ones by name, and TOML files as people type them."""

import re
import tomllib
import unicodedata
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import fields, replace
from datetime import date, time
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from lifelong.core.errors import LifelongError, unknown
from lifelong.core.files import exists
from lifelong.core.resources import data_folder
from lifelong.core.validation import validate
from lifelong.tasks.task import IDENTITY, WRAPPER_EXAMPLE, AgentTables, Curriculum, Stage, Task
lazy from lifelong.tasks.objects import entry_for

MAX_FILE_BYTES = 1_000_000
MAX_STAGES = 1_000
MAX_STEPS = 10**9
_TYPED = (str, int, float, list, dict, date, time, type(None))
"""What a file can hold. Any other `env` is an object of a Python program."""


def tidy(name: str) -> str:
    """A name without stray spaces, and with one spelling for each accent and space."""
    return unicodedata.normalize("NFC", name.strip().replace("\N{NO-BREAK SPACE}", " "))


def _number(value: Any) -> Any:
    """Takes a number in quotes too, but not `"10.000"`, which is ten to some and ten thousand to others."""
    if isinstance(value, bool) or (
        isinstance(value, str) and not re.fullmatch(r"\d+(_\d+)*(e\d+)?", value.strip(), re.I)
    ):
        raise ValueError("it should be a number, written like 10000 or 1e4")
    return float(value) if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(tidy)]
Names = Annotated[list[Name], BeforeValidator(_listed)]
Count = Annotated[int, Field(ge=0, le=MAX_STEPS), BeforeValidator(_number)]
Positive = Annotated[Count, Field(ge=1)]


class _Measuring(BaseModel):
    """What a file can set for all its tasks, and each task for itself."""

    model_config = ConfigDict(str_strip_whitespace=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    eval_episodes: Positive | None = None
    eval_steps: Positive | None = None
    eval_every_steps: Positive | None = None
    eval_all_every_steps: Positive | None = None
    agent: AgentTables = {}


class _File(_Measuring):
    name: Name | None = None
    description: str = ""
    task: Annotated[list[dict[str, Any]], Field(max_length=MAX_STAGES), BeforeValidator(_listed)] = []


class _Wrapper(BaseModel):
    name: Name
    kwargs: dict[str, JsonValue] = {}


def _wrapper(value: Any) -> Any:
    """A name alone where there are no arguments, so that both spellings are the same task."""
    if not isinstance(value, str | dict) or (isinstance(value, dict) and not value.keys() <= {"name", "kwargs"}):
        raise ValueError(f"each should be a name, or a table like {WRAPPER_EXAMPLE}")
    wrapper = _Wrapper.model_validate({"name": value} if isinstance(value, str) else value)
    return wrapper.model_dump() if wrapper.kwargs else wrapper.name


class _Entry(_Measuring):
    name: Name | None = None
    env: Name | None = None
    steps: Count | None = None
    episodes: Count | None = None
    kwargs: dict[str, JsonValue] = {}
    wrappers: Annotated[list[Annotated[Any, AfterValidator(_wrapper)]], BeforeValidator(_listed)] = []
    max_episode_steps: Positive | None = None
    bins: Annotated[Count, Field(ge=2)] | None = None
    sensors: Names | None = None
    actions: Names | None = None
    channels: Names | None = None
    score_range: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _take_limit_from_kwargs(cls, values: dict[str, Any]) -> dict[str, Any]:
        """That is where `gymnasium.make` takes it."""
        key, kwargs = "max_episode_steps", values.get("kwargs")
        if not isinstance(kwargs, dict) or key not in kwargs:
            return values
        if values.get(key, kwargs[key]) != kwargs[key]:
            raise ValueError(f"`{key}` is given twice, beside `kwargs` and in them. Keep one")
        return values | {key: kwargs[key], "kwargs": {name: kwargs[name] for name in kwargs if name != key}}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name is None and self.env is None:
            raise ValueError("give it a `name` and an `env`")
        if (self.steps is None) == (self.episodes is None):
            raise ValueError("give either `steps` or `episodes` (steps = 0 for a task that is only evaluated)")
        if self.eval_episodes and self.eval_steps:
            raise ValueError("give `eval_episodes` or `eval_steps`, not both")
        if self.score_range and self.score_range[0] >= self.score_range[1]:
            raise ValueError(f"score_range = {self.score_range} must rise, from the return that scores 0 to that for 1")
        return self


def bundled() -> dict[str, Path]:
    """The files of the bundled curricula, by name."""
    return {path.stem: path for path in sorted(data_folder("tasks").glob("*.toml"), key=lambda path: path.stem)}


def curricula(*sources: str | PathLike[str]) -> list[dict[str, Any]]:
    """What these curricula hold, or all the bundled ones."""
    return [
        {
            "name": curriculum.name,
            "description": curriculum.description,
            "tasks": [
                {"name": task.name, "env": task.env, "kwargs": task.kwargs} for task in curriculum.tasks.values()
            ],
            "stages": [{"task": s.task, "steps": s.steps, "episodes": s.episodes} for s in curriculum.stages],
        }
        for curriculum in map(load_curriculum, sources or bundled())
    ]


def load_curriculum(source: str | PathLike[str] | dict[str, Any], known: dict[str, Task] | None = None) -> Curriculum:
    """The curriculum in a file, the bundled one of that name, or one given as a dict with the keys of a file.

    Entries without `env` may name `known` tasks.
    """
    if isinstance(source, dict):
        return _parse(source, "curriculum", str(Path.cwd()), known)
    path = Path(source).expanduser()
    if not exists(path) or not path.is_file():
        if (name := str(source).strip().casefold()) not in bundled():
            if path.suffix or len(path.parts) > 1:
                raise LifelongError(f"There is no curriculum file {str(path)!r}.")
            raise unknown("curriculum", str(source), bundled())
        return _parse(_read(bundled()[name]), name, None, known)
    return _parse(_read(path), path.name, str(path.resolve().parent), known)


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise LifelongError(f"{path} is too large for a curriculum: the limit is {MAX_FILE_BYTES:,} bytes.")
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise LifelongError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        raise LifelongError(f"{path} is not valid TOML: {error}: {line!r:.120}") from error
    except OSError as error:
        raise LifelongError(f"Cannot read {path}: {error.strerror}.") from error


def single_task(env: Any, steps: int, **keys: Any) -> Curriculum:
    """One stage on one environment, by default named after it. `keys` are those of a `[[task]]` entry."""
    curriculum = _parse({"task": [{"env": env, "steps": steps, **keys}]}, "--env", str(Path.cwd()))
    return replace(curriculum, name=curriculum.stages[0].task)


def measured(curriculum: Curriculum, eval_episodes: int | None, eval_every_steps: int | None) -> Curriculum:
    """The curriculum with all its tasks evaluated on so many episodes, and so often, where these are given."""
    given = validate(_Measuring, {"eval_episodes": eval_episodes, "eval_every_steps": eval_every_steps}, "Options")
    tasks = {n: replace(t, eval_episodes=given.eval_episodes or t.eval_episodes) for n, t in curriculum.tasks.items()}
    stages = [replace(s, eval_every_steps=given.eval_every_steps or s.eval_every_steps) for s in curriculum.stages]
    return replace(curriculum, tasks=tasks, stages=stages)


def _parse(data: dict[str, Any], where: str, folder: str | None, known: dict[str, Task] | None = None) -> Curriculum:
    """The curriculum that `data`, the contents of a TOML file, describes. `where` names it in messages."""
    file = validate(_File, data, where)
    if not file.task:
        raise LifelongError(f"{where} has no task. Add a [[task]] entry with `name`, `env` and `steps`.")
    tasks: dict[str, Task] = {}
    stages = []
    for number, values in enumerate(file.task, 1):
        place = f"{where}, task {number}" + (f" ({values['name']!r})" if "name" in values else "")
        maker, home = None, folder
        if not isinstance(values.get("env"), _TYPED):
            values, home, maker = entry_for(values, place, folder)
        entry = validate(_Entry, values, place)
        earlier = tasks.get(entry.name or entry.env or "")
        task = _task(entry, file, home, ChainMap(tasks, known or {}), place, again=earlier is not None)
        if maker is not None and earlier is None:
            task = replace(task, maker=maker)
        elif maker is not None and maker is not task.maker:
            raise LifelongError(f"{place}: another object is named {task.name!r} too. Give each its own `name`.")
        tasks[task.name] = task
        if entry.steps or entry.episodes:
            every = entry.eval_every_steps or file.eval_every_steps
            all_every = entry.eval_all_every_steps or file.eval_all_every_steps
            stages.append(Stage(task.name, entry.steps, entry.episodes, every, all_every, entry.agent))
    return Curriculum(file.name or Path(where).stem, tasks, stages, file.description, file.agent, folder)


def _task(entry: _Entry, file: _File, folder: str | None, known: Mapping[str, Task], place: str, again: bool) -> Task:
    given = entry.model_dump(include={field.name for field in fields(Task)} - {"name"}, exclude_unset=True)
    name = entry.name or entry.env or ""
    if entry.env is not None and not again:
        imports = ":" in entry.env or entry.wrappers
        effort = {} if entry.eval_steps else file.model_dump(include={"eval_episodes", "eval_steps"})
        return Task(name, **(effort | given), folder=folder if imports else None)
    if name not in known:
        raise LifelongError(f"{place} has no `env`, so it must name an earlier task. {unknown('task', name, known)}")
    for key in [*given, *(IDENTITY if entry.env else ())]:
        if getattr(entry, key) != getattr(known[name], key):
            raise LifelongError(
                f"{place}: `{key}` differs from that of the earlier task {name!r}. A name always means the same task: "
                "give this one a new name, or only `name` and `steps` to train the earlier one again."
            )
    return known[name]
