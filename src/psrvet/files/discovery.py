"""Turn what a user names (files, folders, archives, `@list`) into locations."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path

from psrvet import formats
from psrvet.errors import UsageError, cannot_read
from psrvet.files.locations import (
    Archive,
    Member,
    Picture,
    Span,
    Unreadable,
    base_name,
    exists,
    split,
    unreadable,
)
from psrvet.files.names import (
    deserves_a_row,
    is_hidden,
    may_be_a_plot,
    named_like_candidate,
    named_like_picture,
    named_like_sidecar,
    named_like_tar,
    starts_like_tar,
)
from psrvet.files.plots import Pictures
from psrvet.formats.signatures import HEAD_BYTES
from psrvet.output import PathLike

_NOT_A_FILE = "not a regular file (a pipe, socket or device)"


def find(paths: PathLike | Iterable[PathLike]) -> Iterator[str]:
    """The location of every fold, archives member by member. Failing any, that of every plot."""
    pictures = Pictures()
    any_fold = False
    for location in locations_in(scan(paths, pictures)):
        any_fold = any_fold or _is_a_fold(location)
        yield location
    yield from pictures.named if any_fold else pictures.to_read([])


def find_all(paths: Sequence[str]) -> list[str]:
    """All that `find` finds. Raises UsageError if that is nothing, or nothing that exists."""
    return _at_least_one(list(find(paths)), paths)


def _is_a_fold(location: str) -> bool:
    return named_like_candidate(base_name(location)) or not isinstance(location, Unreadable)


def locations_in(sources: Iterable[str]) -> Iterator[str]:
    """What a scan found, with each archive replaced by its members."""
    for source in sources:
        if isinstance(source, Archive):
            from psrvet.files.tars import members

            for member in members(source):
                yield str(member) if isinstance(member, Member | Span) else member
        else:
            yield source


def scan(paths: PathLike | Iterable[PathLike], pictures: Pictures | None = None) -> Iterator[str]:
    """The folds, and each archive as one item, which `map_candidates` then reads in one pass.

    Pictures go to `pictures`. Without that, only those that were named are given.
    """
    seen: set[str] = set()
    for path in without_lists(as_strings(paths)):
        for source in _named(path):
            if isinstance(source, Picture) and pictures is not None:
                pictures.add(source, named=source == path)
            elif source not in seen and (source == path or not isinstance(source, Picture)):
                seen.add(source)
                if pictures is not None and isinstance(source, Archive):
                    pictures.add(source)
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
    return _file(file, os.path.basename(file), hidden=False) is not None


def visible_files(folder: str) -> Iterator[str]:
    """The walk of `scan`, for files of any kind. Some may be `Unreadable`."""
    return _walk(folder, lambda path, _, hidden: None if hidden else path)


def list_file(path: str) -> str | None:
    """The file that an `@list` argument names."""
    return path[1:] if path.startswith("@") and not os.path.lexists(path) else None


def without_lists(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        name = list_file(path)
        yield from [path] if name is None else _listed(name)


def _listed(name: str) -> Iterator[str]:
    """One path a line, from the working directory or else from beside the list."""
    beside = os.path.dirname(name)
    source = sys.stdin.fileno() if name == "-" else name
    try:
        with open(
            source, encoding="utf-8-sig", errors="surrogateescape", closefd=name != "-"
        ) as lines:
            for line in lines:
                if "\0" in line:
                    raise UsageError(f"{name}: not a list of paths; save it as UTF-8 text")
                path = line.rstrip("\n")
                if path != path.rstrip() and exists(os.path.join(beside, path)):
                    path = path if exists(path) else os.path.join(beside, path)
                elif not os.path.lexists(path):
                    path = path.strip().strip('"')
                    if not path or path.startswith("#"):
                        continue
                    if beside and not _exists(path) and _exists(os.path.join(beside, path)):
                        path = os.path.join(beside, path)
                yield path
    except OSError as error:
        raise UsageError(f"{name}: the list {cannot_read(error)}") from None


def _exists(location: str) -> bool:
    return os.path.lexists(split(location)[0])


def _named(path: str) -> Iterable[str]:
    """A path that the user gave always yields something, unless it is a folder."""
    try:
        mode = os.stat(path).st_mode
    except (OSError, ValueError):
        # A tar member, or a failure that reading will name.
        return [Picture(path) if named_like_picture(path) and _exists(path) else path]
    if stat.S_ISDIR(mode):
        return _walk(path, _file)
    if not stat.S_ISREG(mode):
        return [unreadable(path, _NOT_A_FILE)]
    return [_file(path, os.path.basename(path), hidden=False) or path]


def _walk(root: str, judge: Callable[[str, str, bool], str | None]) -> Iterator[str]:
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
                yield unreadable(folder, f"the folder {cannot_read(error)}")
            continue
        below = []
        for entry in entries:
            unseen = hidden or is_hidden(entry.name)
            path = entry.name if folder == "." else entry.path
            try:
                is_file = entry.is_file()
                is_folder = not is_file and entry.is_dir()
            except OSError:
                is_file = is_folder = False
            if is_folder:
                target = os.path.realpath(path)
                if target not in above:
                    below.append((path, target, above, unseen))
            elif source := (judge if is_file else _oddity)(path, entry.name, unseen):
                yield source
        stack.extend(reversed(below))


def _file(path: str, name: str, hidden: bool) -> str | None:
    if not hidden and named_like_candidate(name):
        return path
    if not hidden and named_like_tar(name):
        return Archive(path)
    try:
        with open(path, "rb", buffering=0) as file:
            head = file.read(HEAD_BYTES)
    except OSError:
        return None if hidden or named_like_sidecar(name) else path
    if starts_like_tar(head):
        return None if hidden else Archive(path)
    if may_be_a_plot(name, head):
        return None if hidden else Picture(path)
    return path if deserves_a_row(name, hidden, head, partial(formats.read, path)) else None


def _oddity(path: str, name: str, hidden: bool) -> str | None:
    """A broken link, pipe or device. It is never opened, since a pipe would block for ever."""
    try:
        os.stat(path)
        cause, may_hide_data = _NOT_A_FILE, False
    except OSError as error:
        # A dangling link may be a whole beam on a disk that is not mounted.
        cause, may_hide_data = f"the link {cannot_read(error)}", error.errno != errno.ELOOP
    expected = named_like_candidate(name) or named_like_tar(name)
    if not hidden and (expected or (may_hide_data and not named_like_sidecar(name))):
        return unreadable(path, cause)
    return None
