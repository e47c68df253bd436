"""The bytes of files that are not folds, found as folds are: in folders, lists and tar archives."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import IO

from psrvet.errors import ReadError
from psrvet.files.discovery import as_strings, visible_files, without_lists
from psrvet.files.locations import MEMBER_SEPARATOR, Member, Unreadable, bytes_at, split
from psrvet.files.names import is_hidden_member, named_like_tar
from psrvet.files.tars import DAMAGE, MAX_MEMBER_BYTES, NESTED, Tar, damage_of
from psrvet.formats.checks import MIB
from psrvet.formats.signatures import HEAD_BYTES
from psrvet.output import PathLike

Wanted = Callable[[str, bytes], bool]
"""Is given a file's name and its first bytes."""


def contents(paths: PathLike | Iterable[PathLike], wanted: Wanted) -> Iterator[Member | Unreadable]:
    """Each file that is wanted or was named, once, or why it cannot be read."""
    seen: set[str] = set()
    for path in without_lists(as_strings(paths)):
        for location in visible_files(path) if os.path.isdir(path) else [path]:
            if (real := os.path.realpath(location)) not in seen:
                seen.add(real)
                yield from _of_file(location, wanted, is_named=location == path)


def _of_file(location: str, wanted: Wanted, *, is_named: bool) -> Iterator[Member | Unreadable]:
    try:
        if isinstance(location, Unreadable) or split(location)[1] is not None:
            yield Member(location, data=bytes(bytes_at(location)))
        elif named_like_tar(location):
            yield from _of_archive(location, wanted)
        else:
            with open(location, "rb") as file:
                size = os.path.getsize(location)
                yield from _read(location, file, size, None if is_named else wanted)
    except ReadError as error:
        yield Unreadable(location, cause=error.cause)
    except DAMAGE as error:
        yield Unreadable(location, cause=damage_of(error))


def _of_archive(path: str, wanted: Wanted) -> Iterator[Member | Unreadable]:
    with closing(Tar(path)) as tar:
        for header in tar:
            location = f"{path}{MEMBER_SEPARATOR}{header.name}"
            if not header.isfile() or is_hidden_member(header.name):
                continue
            if named_like_tar(header.name):
                yield Unreadable(location, cause=NESTED)
            else:
                yield from _read(location, tar.content(header), header.size, wanted)


def _read(
    location: str, file: IO[bytes], size: int, wanted: Wanted | None
) -> Iterator[Member | Unreadable]:
    head = file.read(HEAD_BYTES)
    if wanted and not wanted(location, head):
        return
    if size > MAX_MEMBER_BYTES:
        yield Unreadable(location, cause=f"larger than {MAX_MEMBER_BYTES // MIB} MiB; split it")
    else:
        # A pipe has no size.
        yield Member(location, data=head + file.read(size or MAX_MEMBER_BYTES))
