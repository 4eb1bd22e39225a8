"""What a job needs that only the calling program has, and that no other process can import."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import cloudpickle
import gymnasium
from gymnasium.envs.registration import EnvSpec

from lifelong.core.fingerprints import Mentions, fingerprint, resolve_imports
from lifelong.tasks.task import Task
from lifelong.training.plan import Request

_MAIN = "__main__:"


class Parcel(NamedTuple):
    tasks: list[Task]
    """They may hold an environment, its class or a factory."""
    specs: list[EnvSpec]
    main: dict[str, Any]
    """What the job names in the caller's script or notebook."""

    @classmethod
    def of(cls, request: Request, specs: Sequence[EnvSpec]) -> Self:
        tasks = [replace(task, folder=None) for task in request.curriculum.tasks.values()]
        program, makers = vars(sys.modules["__main__"]), [task.maker for task in tasks]
        named = [request.agent, *([task.env, task.wrappers] for task in tasks)]
        ids, main = {spec.id for spec in specs}, dict[str, Any]()
        while True:  # A factory may make a registered environment, whose entry point lies in the script, and so on.
            specs = [gymnasium.spec(name) for name in sorted(ids)]
            fingerprint(named, makers, specs, main, mentions=(mentions := Mentions()))
            own = {path.removeprefix(_MAIN) for path in mentions.strings if path.startswith(_MAIN)}
            found = (own | mentions.strings - set(strings_in(named))) & gymnasium.registry.keys()
            if found <= ids and own & program.keys() <= main.keys():
                return cls(tasks, specs, main)
            resolve_imports(program, own)
            ids, main = ids | found, {name: program[name] for name in sorted(own & program.keys())}

    def can_travel(self) -> bool:
        try:
            cloudpickle.dumps(self)
        except Exception:
            return False
        return True

    def unpack(self) -> None:
        """In a worker."""
        gymnasium.registry.update({spec.id: spec for spec in self.specs})
        vars(sys.modules["__main__"]).update(self.main)


def strings_in(value: Any) -> Iterator[str]:
    """Those in nested lists and dicts."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)
