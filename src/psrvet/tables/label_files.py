"""Finding the candidate files that the paths in a label file mean."""

import os
import posixpath
from collections.abc import Iterable
from functools import cached_property

from psrvet.files.discovery import locations_in, scan
from psrvet.files.locations import MEMBER_SEPARATOR, Archive, Unreadable, absence, base_name, split
from psrvet.files.namesakes import PICTURE_SUFFIX, namesakes


class FileFinder:
    """Turns the paths in one label file into locations that hold from any working directory."""

    def __init__(self, folder: str, written: Iterable[str] = ()) -> None:
        """`written` is every path of the file, labelled or not: they tell its beams apart."""
        self.folder = os.path.realpath(folder)
        self._written = list(written)
        self._found: dict[bool, dict[str, list[str]]] = {}

    def locate(self, written: str, *, search: bool = False) -> str:
        """The location, or LookupError. With `search`, a bare name may lie in any sub-folder."""
        typed = written.strip()
        if not typed:
            raise LookupError("a label without a path")
        if PICTURE_SUFFIX.search(typed):
            return self._fold_of(typed, search)
        try:
            return self.file(written)
        except LookupError:
            if search and "/" not in typed and (found := self._only_namesake(typed)):
                return found
            raise

    def file(self, written: str) -> str:
        """The very file or tar member that is named, or LookupError."""
        typed = written.strip()
        if found := self._existing(written, typed, typed.replace("\\", "/")):
            return found
        file, member = split(self._absolute(typed))
        cause = absence(file, member) if member else f"paths are relative to {self.folder}"
        raise LookupError(f"{typed} does not exist ({cause})")

    def _fold_of(self, written: str, search: bool) -> str:
        """CandyJar names only the plot. Its fold has the same stem, and is usually beside it.

        Where the fold is gone, the plot stands in for it.
        """
        with_slashes = written.replace("\\", "/")
        named = PICTURE_SUFFIX.sub("", with_slashes)
        if found := self._existing(named, f"{named}.ar", f"{named}.pfd"):
            return found
        plot = self._existing(written, with_slashes)
        if plot and not search:
            folds = (m for m in self._search(written, packed=False) if not PICTURE_SUFFIX.search(m))
            return next((m for m in folds if posixpath.dirname(m) == posixpath.dirname(plot)), plot)
        if found := self._only_namesake(written) or plot:
            return found
        stem = base_name(named)
        raise LookupError(
            f"no fold named {stem} (such as {stem}.ar) under {self.folder} fits {written}"
        )

    def _absolute(self, written: str) -> str:
        path = posixpath.join(self.folder, posixpath.expanduser(written))
        if ".." not in path:
            return posixpath.normpath(path)
        # After a link, ".." leads to the parent of the link's target.
        parent, name = posixpath.split(path)
        return posixpath.join(os.path.realpath(parent), name)

    def _existing(self, *spellings: str) -> str | None:
        for written in spellings:
            if os.path.isfile(path := self._absolute(written)):
                return path
            archive, _, member = written.partition(MEMBER_SEPARATOR)
            if member and not absence(archive := self._absolute(archive), member):
                return f"{archive}{MEMBER_SEPARATOR}{posixpath.normpath(member)}"
        return None

    def _only_namesake(self, written: str) -> str | None:
        """Archives are opened only if a fold is not among the files."""
        folds = self._search(written, packed=False) or self._search(written, packed=True)
        if len(folds) > 1:
            raise LookupError(f"{written} could be {folds[0]} or {folds[1]}; give its full path")
        return folds[0] if folds else None

    def _search(self, written: str, *, packed: bool) -> list[str]:
        if written not in self._found.get(packed, ()):
            sources = locations_in(self._sources) if packed else self._sources
            folds = [fold for fold in sources if not isinstance(fold, Archive | Unreadable)]
            found = namesakes([*self._written, written], folds)
            self._found[packed] = {path: [folds[at] for at in found[path]] for path in found}
        return self._found[packed][written]

    @cached_property
    def _sources(self) -> list[str]:
        return list(scan(self.folder))
