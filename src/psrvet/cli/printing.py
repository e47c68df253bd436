"""Tables on standard output, and messages on standard error."""

import io
import os
import sys
from collections.abc import Callable
from typing import TextIO

from psrvet.errors import OutputError

STANDARD_OUTPUT = ("-", "/dev/stdout")
"""Values of -o that mean the same as leaving it out."""


def print_table(write: Callable[[TextIO], None]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Unbuffered, as containers often make it, each row would cost a system call.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", write_through=False)
    try:
        write(sys.stdout)
        sys.stdout.flush()
    except OSError as error:
        # Python would meet the same error again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # `| head` has all that it wants.
            raise OutputError(f"standard output: cannot be written ({error.strerror})") from None


def say(message: str) -> None:
    # A file's name must not be able to send control codes to the terminal.
    if not message.isprintable():
        message = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
    print(f"psrvet: {message}", file=sys.stderr)
