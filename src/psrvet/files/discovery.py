"""Turn what a user names (files, folders, archives, `@list`) into locations."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path

from psrvet.errors import UsageError, cannot_read
from psrvet.files import names
from psrvet.files.locations import (
    Archive,
    Ending,
    Picture,
    Unreadable,
    absence,
    base_name,
    bytes_at,
    kind_by_content,
    kind_by_name,
    split,
)
from psrvet.files.plots import Pictures
from psrvet.formats.signatures import HEAD_BYTES
from psrvet.output import PathLike

_NOT_A_FILE = "not a regular file (a pipe, socket or device)"


def find(paths: PathLike | Iterable[PathLike]) -> Iterator[str]:
    """The location of every fold, archives member by member. Failing any, that of every plot."""
    pictures, any_fold = Pictures(), False
    for location in locations_in(scan(paths, pictures), pictures):
        any_fold = any_fold or not isinstance(location, Unreadable)
        any_fold = any_fold or names.named_like_candidate(base_name(location))
        yield location
    yield from pictures.named if any_fold else pictures.to_read([])


def find_all(paths: Sequence[str]) -> list[str]:
    """All that `find` finds. Raises UsageError if that is nothing, or nothing that exists."""
    return _at_least_one(list(find(paths)), paths)


def locations_in(sources: Iterable[str], pictures: Pictures | None = None) -> Iterator[str]:
    """What a scan found, with each archive replaced by its members."""
    for source in sources:
        if not isinstance(source, Archive):
            yield source
            continue
        from psrvet.files.members import members

        for member in members(source, ending := Ending({}, [])):
            yield member if isinstance(member, Unreadable) else str(member)
        if pictures is not None:
            pictures.add_members({source: ending})


def scan(paths: PathLike | Iterable[PathLike], pictures: Pictures | None = None) -> Iterator[str]:
    """The folds, and each archive as one item, which `map_candidates` then reads in one pass.

    Pictures go to `pictures`. Without that, only those that were named are given.
    """
    seen: set[str] = set()
    for path in without_lists(as_strings(paths)):
        for source in _named(path):
            if isinstance(source, Picture) and pictures is not None:
                (pictures.named if source == path else pictures.found)[source] = None
            elif source not in seen and (source == path or not isinstance(source, Picture)):
                seen.add(source)
                yield source


def as_strings(paths: PathLike | Iterable[PathLike]) -> Iterator[str]:
    """One path or many. A location keeps its kind."""
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        yield os.fspath(path)


def scan_all(paths: Sequence[str], pictures: Pictures | None = None) -> list[str]:
    """All that `scan` finds. Raises UsageError if that is nothing, or nothing that exists."""
    sources = list(scan(paths, pictures))
    return sources if pictures else _at_least_one(sources, paths)


def _at_least_one(sources: list[str], paths: Sequence[str]) -> list[str]:
    if not sources:
        raise nothing_found(paths)
    if not any(map(_exists, sources)):
        raise nothing_found(sources, "no such file or folder")
    return sources


def nothing_found(paths: Sequence[str], cause: str = "no candidates found") -> UsageError:
    return UsageError(f"{', '.join(paths[:3])}{', ...' if len(paths) > 3 else ''}: {cause}")


def holds_candidates(file: str) -> bool:
    """Whether a scan would take this file for a candidate or an archive."""
    return _source(file, hidden=False) is not None


def visible_files(folder: str) -> Iterator[str]:
    """The walk of `scan`, for files of any kind. Some may be `Unreadable`."""
    return _walk(folder, lambda path, hidden: None if hidden else path)


def list_file(path: str) -> str | None:
    """The file that an `@list` argument names."""
    return path[1:] if path.startswith("@") and not os.path.lexists(path) else None


def without_lists(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        name = list_file(path)
        yield from [path] if name is None else _listed(name)


def _listed(name: str) -> Iterator[str]:
    source = sys.stdin.fileno() if name == "-" else name
    try:
        with open(
            source, encoding="utf-8-sig", errors="surrogateescape", closefd=name != "-"
        ) as lines:
            for line in lines:
                if "\0" in line:
                    raise UsageError(f"{name}: not a list of paths; save it as UTF-8 text")
                if path := _path_on(line.rstrip("\n"), os.path.dirname(name)):
                    yield path
    except OSError as error:
        raise UsageError(f"{name}: the list {cannot_read(error)}") from None


def _path_on(line: str, beside: str) -> str:
    """From the working directory, or else from beside the list. Empty for a comment."""
    bare = line.strip().strip('"')
    spellings = (line, os.path.join(beside, line), bare, os.path.join(beside, bare))
    for path in spellings if bare else ():
        file, member = split(path)
        # An archive is opened only to tell whether a space at the end belongs to the name.
        if os.path.lexists(file) and not (member and path[-1].isspace() and absence(file, member)):
            return path
    return "" if bare.startswith("#") else bare


def _exists(location: str) -> bool:
    return os.path.lexists(split(location)[0])


def _named(path: str) -> Iterable[str]:
    """A path that the user gave always yields something, unless it is a folder."""
    try:
        mode = os.stat(path).st_mode
    except (OSError, ValueError):
        # A tar member, or a failure that reading will name.
        return [Picture(path) if names.named_like_picture(path) and _exists(path) else path]
    if stat.S_ISDIR(mode):
        return _walk(path, _source)
    if not stat.S_ISREG(mode):
        return [Unreadable(path, cause=_NOT_A_FILE)]
    return [_source(path, hidden=False) or path]


def _walk(root: str, judge: Callable[[str, bool], str | None]) -> Iterator[str]:
    """Files in order of name, then sub-folders. Links are followed unless they lead back up."""
    stack = [(root, os.path.realpath(root), frozenset[str](), False)]
    while stack:
        folder, real, above, hidden = stack.pop()
        above = above | {real, *map(str, Path(real).parents)}
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            if not hidden and os.path.basename(folder) != "lost+found":
                yield Unreadable(folder, cause=f"the folder {cannot_read(error)}")
            continue
        below = []
        for entry in entries:
            unseen = hidden or names.is_hidden(entry.name)
            path = entry.name if folder == "." else entry.path
            if entry.is_file(follow_symlinks=False) or os.path.isfile(path):
                if source := judge(path, unseen):
                    yield source
            elif not os.path.isdir(path):
                yield from () if unseen else _oddity(path)
            elif (target := os.path.realpath(path)) not in above:
                below.append((path, target, above, unseen))
        stack.extend(reversed(below))


def _source(path: str, hidden: bool) -> str | None:
    kind = None if hidden else kind_by_name(path)
    if kind is None:
        try:
            with open(path, "rb", buffering=0) as file:
                kind = kind_by_content(path, hidden, file.read(HEAD_BYTES), partial(bytes_at, path))
        except OSError:
            kind = None if hidden or names.named_like_sidecar(path) else str
    return kind(path) if kind else None


def _oddity(path: str) -> Iterator[Unreadable]:
    """A broken link, pipe or device. It is never opened, since a pipe would block for ever."""
    try:
        os.stat(path)
        if kind_by_name(path):
            yield Unreadable(path, cause=_NOT_A_FILE)
    except OSError as error:
        # A dangling link may be a whole beam on a disk that is not mounted.
        if kind_by_name(path) or not (error.errno == errno.ELOOP or names.named_like_sidecar(path)):
            yield Unreadable(path, cause=f"the link {cannot_read(error)}")
