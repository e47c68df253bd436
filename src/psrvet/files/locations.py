"""The kinds of location, and reading one. Each is a `str`, so that callers need not tell."""

import os

from psrvet import formats
from psrvet.candidate import Candidate
from psrvet.errors import ReadError, cannot_read
from psrvet.formats import sidecars

MEMBER_SEPARATOR = "::"

SidecarSnrs = dict[str, tuple[float | None, float | None, str]]
"""The S/N, period and telescope that an archive's sidecars give, by the member described."""


class Archive(str):
    """A tar archive that has not been opened yet; it stands for all the candidates in it."""

    done: frozenset[str] = frozenset()
    """Names of members to pass over."""


class Member(str):
    """A member of a compressed archive with its bytes, taken as the archive streamed past."""

    data: bytes


class Span(str):
    """A member of an uncompressed archive, which any process can read in place."""

    archive: str
    offset: int
    size: int


class Picture(str):
    """A picture, which may be a fold's plot."""

    sidecar: sidecars.Sidecar | None = None
    """Its numbers, if they are not to be looked for beside it."""


class Unreadable(str):
    """Something that is already known to fail."""

    cause: str


def unreadable(location: str, cause: str) -> Unreadable:
    failure = Unreadable(location)
    failure.cause = cause
    return failure


def member_with(location: str, data: bytes) -> Member:
    member = Member(location)
    member.data = data
    return member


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


def read(path: str | os.PathLike[str], *, recipe: str | None = None) -> Candidate:
    """Read a fold as its writer left it, or its plot: a file, or `beam.tar::dir/cand.ar`.

    Its `snr` comes from the file, or else from the `.bestprof` or `.cands` beside it. With `recipe`
    "htru2" or "featurelab", `recipe_vectors` holds that recipe's raw vectors. Raises
    UnknownFormatError for a file in no candidate format, and ReadError for a damaged one.
    """
    return load(path, recipe=recipe)


def load(
    location: str | os.PathLike[str], *, recipe: str | None = None, folder: str = ""
) -> Candidate:
    """`read` for any kind of location. A relative one is taken from `folder`, if given.

    A `Member` or `Span` comes without its sidecar, which the end of its archive brings.
    """
    location = os.fspath(location)
    if isinstance(location, Unreadable):
        raise ReadError(str(location), location.cause)
    if isinstance(location, Member):
        return formats.parse(location.data, str(location), recipe=recipe)
    if isinstance(location, Span):
        return formats.parse(_span_bytes(location, folder), str(location), recipe=recipe)
    path, member = split(os.path.join(folder, location) if folder else location)
    given = location.sidecar if isinstance(location, Picture) else None
    if member is None:
        fold = formats.read(path, recipe=recipe, sidecar=given)
        return sidecars.with_snr(fold, sidecars.beside(path))
    from psrvet.files.tar_files import kept_open

    try:
        with kept_open(path) as tar:
            data, sidecar = tar.read(member), given or tar.sidecar(member)
    except LookupError as error:
        raise ReadError(location, error.args[0]) from None
    fold = formats.parse(data, str(location), recipe=recipe, sidecar=sidecar)
    return sidecars.with_snr(fold, sidecar)


def absence(archive: str, member: str) -> str:
    """Why an archive does not give this member. Empty if it does."""
    from psrvet.files.tar_files import kept_open

    try:
        with kept_open(archive) as tar:
            tar.header(member)
    except LookupError as error:
        return str(error)
    return ""


def exists(location: str) -> bool:
    file, member = split(location)
    return os.path.lexists(file) if member is None else not absence(file, member)


def _span_bytes(span: Span, folder: str) -> bytes:
    try:
        with open(os.path.join(folder, span.archive), "rb", buffering=0) as file:
            return os.pread(file.fileno(), span.size, span.offset)
    except OSError as error:
        raise ReadError(str(span), cannot_read(error)) from None
