"""Tables on standard output, and messages on standard error."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO

from psrvet.output import PathLike, cannot_write, writing_text


class StandardOutput:
    """Stands in for `sys.stdout`, so that a full disk is our own error wherever we print."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            return self._stream.write(text)
        except OSError as error:
            raise self._given_up(error) from None

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            raise self._given_up(error) from None

    def _given_up(self, error: OSError) -> OSError:
        # Python would meet the same error again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        is_closed = isinstance(error, BrokenPipeError)
        return error if is_closed else cannot_write("standard output", error)


def print_table(write: Callable[[TextIO], None], output: PathLike | None = None) -> None:
    """Write to a file that `check_outputs` has passed, or else to standard output."""
    if output is not None:
        with writing_text(output) as file:
            return write(file)
    if hasattr(sys.stdout, "reconfigure"):
        # Unbuffered, as containers often make it, each row would cost a system call.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", write_through=False)
    with suppress(BrokenPipeError):  # `| head` has all that it wants.
        write(sys.stdout)
        sys.stdout.flush()


def say(message: str) -> None:
    # A file's name must not be able to send control codes to the terminal.
    if not message.isprintable():
        message = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
    print(f"psrvet: {message}", file=sys.stderr)
