"""How a run talks to whoever started it: records go out, and Ctrl-C comes in."""

import signal
import threading
from collections.abc import Callable
from typing import NamedTuple, Self


class Tick(NamedTuple):
    """Where training stands. It comes at most ten times a second, and at the start and end of each stage."""

    stage: int
    stages: int
    """The stage's place in this run, from 1, and how many there are. References are counted apart."""
    task: str
    done: int
    budget: int
    unit: str
    mean_return: float | None
    """The latest evaluation of this task."""
    size: dict[str, int]
    finished: bool = False
    reference: bool = False


Listener = Callable[[Tick | str], None]
"""Is given ticks, and notices for the user."""


class Interrupt:
    """Turns the first Ctrl-C into a flag, so that the run can stop where its state is whole. A second stops at once."""

    def __init__(self) -> None:
        self.asked = False
        self._owns = False

    def check(self) -> None:
        if self.asked:
            raise KeyboardInterrupt

    def _handle(self, *_: object) -> None:
        self.check()
        self.asked = True

    def __enter__(self) -> Self:
        in_main = threading.current_thread() is threading.main_thread()
        self._owns = in_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if self._owns:
            signal.signal(signal.SIGINT, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        if self._owns:
            signal.signal(signal.SIGINT, signal.default_int_handler)
