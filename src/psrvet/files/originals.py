"""The picture that the folding program drew of a candidate, ready to show."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from psrvet.files.locations import MEMBER_SEPARATOR, bytes_at, split
from psrvet.files.names import PLOT_FOLDERS, named_like_candidate
from psrvet.formats.checks import Refusal
from psrvet.formats.reader import recognised
from psrvet.formats.signatures import HEAD_BYTES, is_our_picture

_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".ps", ".ps.gz")


class Original(NamedTuple):
    location: str
    data: bytes
    media_type: str
    """image/png or image/jpeg."""
    width: int
    height: int


def original_picture(location: str, *, longest_side: int | None = None) -> Original | None:
    """The plot at `location`, or the one that lies beside the fold there, in a folder or a tar.

    A PNG or JPEG comes as it is, unless it must be shrunk or given a background. PostScript is
    drawn, which needs the plots extra. None if there is no picture that can be shown.
    """
    from psrvet.formats.plots.pictures import displayable

    file, member = split(location)
    for name in _places(file if member is None else member):
        place = name if member is None else f"{file}{MEMBER_SEPARATOR}{name}"
        with suppress(OSError, LookupError, ValueError, ArithmeticError, Refusal):
            kind, data = recognised(bytes_at(place))
            if kind == "plots" and not is_our_picture(name, bytes(data[:HEAD_BYTES])):
                return Original(place, *displayable(bytes(data), longest_side))
    return None


def _places(path: str) -> Iterator[str]:
    folder, name = os.path.split(path)
    if not named_like_candidate(name):
        yield path
    # PRESTO's plot is `x.pfd.png`, and PulsarX's is `x.png`.
    unpacked = name.removesuffix(".gz")
    stems = dict.fromkeys([name, unpacked, os.path.splitext(unpacked)[0]])
    for near in ("", *PLOT_FOLDERS, *(f"../{plots}" for plots in PLOT_FOLDERS)):
        for stem, suffix in product(stems, _SUFFIXES):
            yield posixpath.normpath(posixpath.join(folder, near, stem + suffix))
