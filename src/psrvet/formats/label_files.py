"""Finding the candidate files that a label file or a labelled folder means."""

import os
import posixpath
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from psrvet.errors import TableError

MEMBER_SEPARATOR = "::"

_FOLD_SUFFIX = re.compile(
    r"\.(pfd|phcx|npz|ar\d?|fits|rf|cf|sm|json|timer|[FTp]{1,3}|zap)(\.gz)?$", re.IGNORECASE
)
_PICTURE_SUFFIX = re.compile(r"(\.(png|ps|pdf|jpe?g))+$", re.IGNORECASE)


class FileFinder:
    """Turns the paths in one label file into locations that hold from any working directory."""

    def __init__(self, folder: str) -> None:
        self.folder = os.path.realpath(folder)
        self._members: dict[str, dict[str, str]] = {}

    def locate(self, written: str, *, search: bool = False) -> str:
        """The location, or LookupError. With `search`, a bare name may lie in any sub-folder."""
        if _PICTURE_SUFFIX.search(written):
            return self._fold_of_picture(written)
        for spelling in (written, written.replace("\\", "/")):
            if found := self._existing(spelling):
                return found
        if search and "/" not in written:
            namesakes = self._by_stem.get(_FOLD_SUFFIX.sub("", written), [])
            if matches := [path for path in namesakes if path.endswith(f"/{written}")]:
                return _only(written, matches)
        raise LookupError(f"{written} does not exist (paths are relative to {self.folder})")

    def _absolute(self, written: str) -> str:
        path = posixpath.join(self.folder, posixpath.expanduser(written))
        if ".." not in path:
            return posixpath.normpath(path)
        # After a link, ".." leads to the parent of the link's target.
        parent, name = posixpath.split(path)
        return posixpath.join(os.path.realpath(parent), name)

    def _existing(self, written: str) -> str | None:
        path = self._absolute(written)
        if _is_file(path):
            return path
        archive, _, member = written.partition(MEMBER_SEPARATOR)
        archive = self._absolute(archive)
        if not member or not _is_file(archive):
            return None
        if archive not in self._members:
            self._members[archive] = {posixpath.normpath(m): m for m in tar_members(archive)}
        stored = self._members[archive].get(posixpath.normpath(member))
        return stored and f"{archive}{MEMBER_SEPARATOR}{stored}"

    def _fold_of_picture(self, written: str) -> str:
        """CandyJar names only the plot. Its fold has the same stem, and is usually beside it."""
        bare = _FOLD_SUFFIX.sub("", _PICTURE_SUFFIX.sub("", written.replace("\\", "/")))
        parent, stem = posixpath.split(self._absolute(bare))
        for suffix in (".ar", ".pfd"):
            if _is_file(f"{parent}/{stem}{suffix}"):
                return f"{parent}/{stem}{suffix}"
        matches = self._by_stem.get(stem, [])
        if not matches:
            raise LookupError(f"no fold named {stem} (such as {stem}.ar) is under {self.folder}")
        return _only(written, [m for m in matches if posixpath.dirname(m) == parent] or matches)

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in files_under(self.folder):
            found[_FOLD_SUFFIX.sub("", posixpath.basename(path))].append(path)
        return found


def folds_in(container: str) -> Iterator[str]:
    """Locations of the folds in a folder or a tar archive, told by their names."""
    if Path(container).is_dir():
        locations = list(files_under(container))
    else:
        locations = [f"{container}{MEMBER_SEPARATOR}{name}" for name in tar_members(container)]
    for location in locations:
        if _FOLD_SUFFIX.search(location) and not posixpath.basename(location).startswith("."):
            yield location


def files_under(folder: str) -> Iterator[str]:
    """Folds at any depth. Links to folders are followed, but never round a loop."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if any(os.path.realpath(above) == real for above in Path(parent).parents):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (f"{parent}/{name}" for name in sorted(names) if _FOLD_SUFFIX.search(name))


def tar_members(archive: str) -> list[str]:
    try:
        with tarfile.open(archive) as tar:
            return [member.name for member in tar if not member.isdir()]
    except (tarfile.TarError, OSError, EOFError) as error:
        cause = str(error).splitlines()[0]
        raise TableError(f"{archive}: not a readable tar archive ({cause})") from None


def _is_file(path: str) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on an over-long name)


def _only(written: str, matches: list[str]) -> str:
    if len(matches) > 1:
        raise LookupError(f"{written} could be {matches[0]} or {matches[1]}; give its full path")
    return matches[0]
