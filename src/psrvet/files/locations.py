"""The kinds of location, and reading one. Each is a `str`, so that callers need not tell."""

import os
import posixpath
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

from psrvet.candidate import Candidate
from psrvet.errors import ReadError, cannot_read
from psrvet.files import names
from psrvet.formats import sidecars
from psrvet.formats.checks import Buffer, Refusal
from psrvet.formats.reader import file_bytes, parse
from psrvet.formats.signatures import gunzipped_head, identify, is_our_picture

MEMBER_SEPARATOR = "::"


class Ending(NamedTuple):
    """What is known of an archive's members, by name, only once it has all been read."""

    snrs: dict[str, tuple[float | None, float | None, str]]
    """The S/N, period and telescope that a sidecar gives, which may come long after its fold."""
    pictures: list[str]


class _Location(str):
    def __new__(cls, location: str, **facts: Any) -> Self:
        self = super().__new__(cls, location)
        vars(self).update(facts)
        return self


class Archive(_Location):
    """A tar archive that has not been opened yet; it stands for all the candidates in it."""

    done: frozenset[str] = frozenset()
    """Names of members to pass over."""


class Member(_Location):
    """A member of a compressed archive with its bytes, taken as the archive streamed past."""

    data: bytes


class Span(_Location):
    """A member of an uncompressed archive, which any process can read in place."""

    archive: str
    offset: int
    size: int


class Picture(_Location):
    """A picture, which may be a fold's plot."""

    sidecar: sidecars.Sidecar | None = None
    """Its numbers, if they are not to be looked for beside it."""


class Unreadable(_Location):
    """Something that is already known to fail."""

    cause: str


def base_name(location: str) -> str:
    return location.rpartition("/")[2].rpartition(MEMBER_SEPARATOR)[2]


def split(location: str) -> tuple[str, str | None]:
    """The file on disk, and the member's name if the location is inside an archive."""
    at = location.find(MEMBER_SEPARATOR)
    if at >= 0 and not os.path.lexists(location):
        while at >= 0:
            if os.path.isfile(location[:at]):
                return location[:at], location[at + len(MEMBER_SEPARATOR) :]
            at = location.find(MEMBER_SEPARATOR, at + 1)
    return location, None


def kind_by_name(path: str) -> type[str] | None:
    """`str` for a fold, or `Archive`. None if only the file's content can tell."""
    if names.named_like_candidate(path.rpartition("/")[2]):
        return str
    return Archive if names.named_like_tar(path) else None


def kind_by_content(
    path: str, hidden: bool, head: bytes, whole: Callable[[], Buffer]
) -> type[str] | None:
    """`str` for a fold, whole or damaged; `Archive`; `Picture`; or None to pass it over.

    Content decides whether a file is scored. Its name decides only whether a failure is reported.
    """
    head = gunzipped_head(head)
    kind = identify(head)
    if head[257:262] == b"ustar":
        return None if hidden else Archive
    if kind == "plots" or (kind is None and names.named_like_picture(path)):
        return None if hidden or (kind and is_our_picture(path, head)) else Picture
    if kind and (hidden or names.named_like_sidecar(path)):
        try:
            parse(whole(), path)
        except (ReadError, Refusal):
            return None
    return str if kind else None


def load(path: str | os.PathLike[str], *, recipe: str | None = None, folder: str = "") -> Candidate:
    """`read` for any kind of location. A relative one is taken from `folder`, if given.

    A `Member` or `Span` comes without its sidecar, which the `Ending` of its archive brings.
    """
    location = os.fspath(path)
    if isinstance(location, Member | Span | Unreadable):
        return parse(bytes_at(location), str(location), recipe=recipe)
    place = os.path.join(folder, location) if folder else location
    data = bytes_at(place)
    name, member = split(place)
    small_file: sidecars.ReadSmall = sidecars.small_file
    if member is not None:
        from psrvet.files.tars import small_member

        name, small_file = posixpath.normpath(member), partial(small_member, name)
    sidecar = getattr(location, "sidecar", None) or sidecars.beside(name, small_file)
    if not sidecar and names.named_like_picture(name):
        from psrvet.formats.candyjar import row_for

        sidecar = row_for(name if member else os.path.abspath(name), small_file)
    fold = parse(data, str(location), recipe=recipe, sidecar=sidecar)
    return sidecars.with_whole_band(fold, name, small_file)


def read(path: str | os.PathLike[str], *, recipe: str | None = None) -> Candidate:
    """Read a fold as its writer left it, or its plot: a file, or `beam.tar::dir/cand.ar`.

    Its `snr` comes from the file, or else from the `.bestprof` or `.cands` beside it. With `recipe`
    "htru2" or "featurelab", `recipe_vectors` holds that recipe's raw vectors. Raises
    UnknownFormatError for a file in no candidate format, and ReadError for a damaged one.
    """
    return load(path, recipe=recipe)


def bytes_at(location: str) -> Buffer:
    """Raises ReadError."""
    if isinstance(location, Unreadable):
        raise ReadError(str(location), location.cause)
    if isinstance(location, Member):
        return location.data
    if isinstance(location, Span):
        try:
            with open(location.archive, "rb", buffering=0) as file:
                return os.pread(file.fileno(), location.size, location.offset)
        except OSError as error:
            raise ReadError(str(location), cannot_read(error)) from None
    path, member = split(location)
    if member is None:
        return file_bytes(path)
    from psrvet.files.tars import kept_open

    with kept_open(path, str(location)) as tar:
        return tar.read(member)


def absence(archive: str, member: str) -> str:
    """Why an archive does not give this member. Empty if it does."""
    from psrvet.files.tars import kept_open

    try:
        with kept_open(archive, member) as tar:
            tar.header(member)
    except ReadError as error:
        return error.cause
    return ""
