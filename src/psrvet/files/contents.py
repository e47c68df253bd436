"""The bytes of files that are not folds, found as folds are: in folders, lists and tar archives."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from io import BytesIO
from typing import IO

from psrvet.errors import ReadError
from psrvet.files.discovery import as_strings, visible_files, without_lists
from psrvet.files.locations import MEMBER_SEPARATOR, Member, Unreadable, bytes_at, split
from psrvet.files.names import is_hidden_member, named_like_tar
from psrvet.files.tars import DAMAGE, MAX_MEMBER_BYTES, NESTED, Tar, damage_of
from psrvet.formats.checks import MIB
from psrvet.formats.signatures import HEAD_BYTES
from psrvet.output import PathLike

_TOO_LARGE = f"larger than {MAX_MEMBER_BYTES // MIB} MiB; split it"


def contents(
    paths: PathLike | Iterable[PathLike], wanted: Callable[[str, bytes], bool]
) -> Iterator[Member | Unreadable]:
    """Each file that was named, or is `wanted` for its name and first bytes; or why it fails."""
    named = dict.fromkeys(without_lists(as_strings(paths)))
    found = (visible_files(path) if os.path.isdir(path) else [path] for path in named)
    for file in {os.path.realpath(file): file for files in found for file in files}.values():
        try:
            for location, stream, size in _opened(file):
                head = stream.read(HEAD_BYTES)
                if named_like_tar(location):
                    yield Unreadable(location, cause=NESTED)
                elif location not in named and not wanted(location, head):
                    continue
                elif size > MAX_MEMBER_BYTES:
                    yield Unreadable(location, cause=_TOO_LARGE)
                else:  # A pipe has no size.
                    yield Member(location, data=head + stream.read(size or MAX_MEMBER_BYTES))
        except DAMAGE as error:
            cause = error.cause if isinstance(error, ReadError) else damage_of(error)
            yield Unreadable(file, cause=cause)


def _opened(location: str) -> Iterator[tuple[str, IO[bytes], int]]:
    """The file, or each member of an archive, with its size."""
    if isinstance(location, Unreadable) or split(location)[1] is not None:
        yield location, BytesIO(bytes_at(location)), 0
    elif named_like_tar(location):
        with closing(Tar(location)) as tar:
            for member in tar:
                if member.isfile() and not is_hidden_member(member.name):
                    name = f"{location}{MEMBER_SEPARATOR}{member.name}"
                    yield name, tar.content(member), member.size
    else:
        with open(location, "rb") as file:
            yield location, file, os.path.getsize(location)
