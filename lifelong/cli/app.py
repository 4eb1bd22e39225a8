"""Registers the commands, and turns their errors into messages and exit statuses."""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any
lazy import traceback
lazy from importlib.metadata import version

import typer

from lifelong.cli import BAD_INPUT, INTERRUPTED, compare, export, history, knowledge, play, report, training
from lifelong.cli.common import notice, results_alone
from lifelong.core.errors import LifelongError
lazy from lifelong.life import Life

RESUMABLE = ("train", "compare")

DebugOption = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]
TrustOption = Annotated[bool, typer.Option("--trust", help="Allow, from now on, the imports that the store names.")]

app = typer.Typer(
    help="One agent learns Gymnasium tasks one after another, into a SQLite file that you can question.\n\n"
    "Start with: lifelong train --curriculum thesis",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        print("lifelong", version("lifelong"))
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    debug: DebugOption = False,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    context.obj = debug


def _register(command: Callable[..., None]) -> None:
    """Add a command, with the options `--trust` and `--debug`."""

    @functools.wraps(command)
    def guarded(*, _context: typer.Context, debug: bool, trust: bool, **options: Any) -> None:
        try:
            with results_alone():
                if trust and "store" in options:
                    Life(options["store"], notice, trust=True)
                command(**options)
        except BrokenPipeError:
            raise  # Typer ends quietly when a reader such as `head` has had enough.
        except (LifelongError, OSError, KeyboardInterrupt, SystemError) as error:
            raise typer.Exit(_explain(error, command.__name__, debug or _context.obj)) from error

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        *inspect.signature(command, eval_str=True).parameters.values(),
        inspect.Parameter("_context", keyword, annotation=typer.Context),
        inspect.Parameter("trust", keyword, annotation=TrustOption, default=False),
        inspect.Parameter("debug", keyword, annotation=DebugOption, default=False),
    ]
    guarded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    guarded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(command.__name__)(guarded)


def _explain(error: BaseException, command: str, debug: bool) -> int:
    """Say what went wrong, and give the exit status."""
    if debug:
        traceback.print_exception(error)
    if _is_interrupt(error):
        with suppress(OSError):  # After SIGHUP the terminal is gone.
            notice(
                "Interrupted." + (" The same command goes on from the last checkpoint." if command in RESUMABLE else "")
            )
        return INTERRUPTED
    if not isinstance(error, LifelongError | OSError):
        raise error
    notice(f"Error: {error}", "red")
    return BAD_INPUT


def _is_interrupt(error: BaseException | None) -> bool:
    """Ctrl-C inside a compiled kernel arrives as the cause of a SystemError."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _is_interrupt(error.__cause__))


COMMANDS: list[Callable[..., None]] = [
    training.train,
    training.evaluate,
    report.report,
    compare.compare,
    training.tasks,
    knowledge.concepts,
    knowledge.show,
    knowledge.explain,
    knowledge.rules,
    knowledge.sql,
    play.play,
    export.export,
    history.checkpoints,
    history.diff,
    history.rollback,
    history.forget,
]
for _command in COMMANDS:
    _register(_command)
