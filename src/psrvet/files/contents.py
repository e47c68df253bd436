"""The bytes of files that are not folds, found as folds are: in folders, lists and tar archives."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import IO

from psrvet.files.discovery import as_strings, walk, without_lists
from psrvet.files.locations import MEMBER_SEPARATOR, Member, Unreadable, split, unreadable
from psrvet.files.names import is_hidden, named_like_tar
from psrvet.files.tar_files import DAMAGE, MAX_MEMBER_BYTES, Tar, damage_of
from psrvet.formats.checks import MIB
from psrvet.formats.signatures import HEAD_BYTES
from psrvet.output import PathLike

Wanted = Callable[[str, bytes], bool]
"""Is given a file's name and its first bytes."""


def contents(paths: PathLike | Iterable[PathLike], wanted: Wanted) -> Iterator[Member | Unreadable]:
    """Each file that is wanted or was named, once, or why it cannot be read."""
    seen: set[str] = set()
    for path in without_lists(as_strings(paths)):
        found = walk(path, _unless_hidden) if os.path.isdir(path) else [path]
        for location in found:
            if (real := os.path.realpath(location)) not in seen:
                seen.add(real)
                yield from _of_file(location, _anything if location == path else wanted, wanted)


def _unless_hidden(path: str, name: str, hidden: bool) -> str | None:
    return None if hidden else path


def _anything(name: str, head: bytes) -> bool:
    return True


def _of_file(location: str, wanted: Wanted, in_tar: Wanted) -> Iterator[Member | Unreadable]:
    path, member = split(location)
    try:
        if isinstance(location, Unreadable):
            yield location
        elif member is not None:
            with closing(Tar(path)) as tar:
                yield _holding(location, tar.read(member))
        elif named_like_tar(path):
            yield from _of_archive(path, in_tar)
        else:
            with open(path, "rb") as file:
                yield from _of_stream(path, file, os.path.getsize(path), wanted)
    except LookupError as error:
        yield unreadable(location, error.args[0])
    except DAMAGE as error:
        yield unreadable(location, damage_of(error))


def _of_archive(path: str, wanted: Wanted) -> Iterator[Member | Unreadable]:
    with closing(Tar(path)) as tar:
        while (header := tar.next()) is not None:
            location = f"{path}{MEMBER_SEPARATOR}{header.name}"
            if not header.isfile() or any(map(is_hidden, header.name.split("/"))):
                continue
            if named_like_tar(header.name):
                yield unreadable(location, "an archive inside an archive; unpack the outer one")
            else:
                yield from _of_stream(location, tar.content(header), header.size, wanted)


def _of_stream(
    location: str, file: IO[bytes], size: int, wanted: Wanted
) -> Iterator[Member | Unreadable]:
    head = file.read(HEAD_BYTES)
    if not wanted(location, head):
        return
    if size > MAX_MEMBER_BYTES:
        yield unreadable(location, f"larger than {MAX_MEMBER_BYTES // MIB} MiB; split it")
    else:
        # A pipe has no size.
        yield _holding(location, head + file.read(size or MAX_MEMBER_BYTES))


def _holding(location: str, data: bytes) -> Member:
    member = Member(location)
    member.data = data
    return member
