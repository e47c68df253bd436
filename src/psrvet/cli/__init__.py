"""The `psrvet` command. Each sub-command has a module of its name, imported only if run."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import import_module
from typing import Annotated, Any

import typer

from psrvet import __version__
from psrvet.cli.printing import StandardOutput
from psrvet.errors import PsrvetError, needs_extra

COMMAND_GROUPS = {
    "From a search to a pulsar": ("pick", "score", "sift", "review", "followup", "confirm"),
    "Looking at results": ("demo", "report", "plot", "info"),
    "Tables and catalogues": ("merge", "catalogue"),
    "Models": ("adapt", "evaluate", "completeness", "simulate", "train"),
    "The two papers": ("features", "generate", "reproduce"),
}
COMMANDS = {command: group for group, commands in COMMAND_GROUPS.items() for command in commands}
_COMMANDS_THAT_TRAIN = {"train", "adapt", "generate", "reproduce"}

_EXTRA_OF_MODULE = {
    **dict.fromkeys(
        ["torch", "sklearn", "imblearn", "onnx", "onnxscript", "safetensors", "scipy"], "train"),
    **dict.fromkeys(["fastapi", "starlette", "pydantic", "uvicorn"], "review"),
    **dict.fromkeys(["cv2", "pyspng"], "plots"),
    **dict.fromkeys(["dask", "distributed"], "cluster"),
}  # fmt: skip


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"psrvet {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Find the pulsars among the folded candidates of a radio survey."""


def build_app(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in commands:
        module = import_module(f"psrvet.cli.{command}")
        if hasattr(module, "app"):  # It has sub-commands of its own.
            app.add_typer(module.app, rich_help_panel=COMMANDS[command])
        else:
            app.command(rich_help_panel=COMMANDS[command])(getattr(module, command))
    return app


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    command = arguments[0] if arguments else ""
    if command in _COMMANDS_THAT_TRAIN:
        import_module("psrvet.cli.training_options").narrate()
    else:
        # Parallel work is done by processes; idle BLAS threads would spin on a shared node.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Taking every module apart at exit would be a quarter of a small job's time.
    atexit.register(gc.freeze)
    try:
        app = build_app((command,) if command in COMMANDS else COMMANDS)
        with _stopping_tidily(), _checked_standard_output():
            app(arguments, prog_name="psrvet")
    except PsrvetError as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        extra = _EXTRA_OF_MODULE.get(str(error.name).partition(".")[0])
        if extra is None:
            raise
        _fail(needs_extra(extra))


@contextmanager
def _stopping_tidily() -> Iterator[None]:
    """A batch system ends a job with SIGTERM. As an exception, it clears up on its way out."""

    def stop(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    fatal = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def _checked_standard_output() -> Iterator[None]:
    checked: Any = sys.stdout and StandardOutput(sys.stdout)
    with redirect_stdout(checked):
        try:
            yield
        finally:
            with suppress(BrokenPipeError):
                print(end="", flush=True)


def _fail(message: str) -> None:
    print(f"psrvet: {message}", file=sys.stderr)
    raise SystemExit(2)
