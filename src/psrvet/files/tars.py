"""The candidates inside a tar archive, in one pass. Nothing is unpacked beside the archive."""

import os
import tarfile
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache

from psrvet import formats
from psrvet.errors import ReadError
from psrvet.files.locations import (
    MEMBER_SEPARATOR,
    Archive,
    SidecarSnrs,
    Span,
    member_with,
    unreadable,
)
from psrvet.files.names import (
    deserves_a_row,
    is_hidden_member,
    may_be_a_plot,
    named_like_candidate,
    named_like_tar,
    starts_like_tar,
)
from psrvet.files.tar_files import DAMAGE, Tar, damage_of, link_target
from psrvet.formats.sidecars import SUFFIXES
from psrvet.formats.signatures import HEAD_BYTES

_REPEATED = "a later member of the same name, which was not read; unpack the archive"
NESTED = "an archive inside an archive; unpack the outer one"


def members(archive: Archive, folder: str = "", snrs: SidecarSnrs | None = None) -> Iterator[str]:
    """The candidates of an archive. Damage ends it with an unreadable location.

    A sidecar may come long after its fold, so `snrs` is filled only at the end.
    """
    seen: set[str] = set()
    try:
        with closing(Tar(os.path.join(folder, archive))) as tar:
            try:
                yield from _candidates(tar, archive, seen)
            finally:
                if snrs is not None:
                    found = ((name, tar.sidecar_so_far(name)) for name in seen)
                    snrs.update({name: (s.snr, s.period, s.telescope) for name, s in found if s})
    except DAMAGE as error:
        yield unreadable(archive, damage_of(error))


def pictures(archive: Archive) -> list[str]:
    """The locations of an archive's pictures. It is `members` that reports damage."""
    names: dict[str, None] = {}
    with suppress(*DAMAGE), closing(Tar(archive)) as tar:
        for header in tar:
            name = header.name
            if is_hidden_member(name) or named_like_candidate(name):
                continue
            if link_target(header) in names or (
                header.isfile() and may_be_a_plot(name, tar.content(header).read(HEAD_BYTES))
            ):
                names[name] = None
    return [f"{archive}{MEMBER_SEPARATOR}{name}" for name in names]


def _candidates(tar: Tar, archive: Archive, seen: set[str]) -> Iterator[str]:
    links: dict[str, str] = {}
    for header in tar:
        name = header.name
        location = f"{archive}{MEMBER_SEPARATOR}{name}"
        hidden = is_hidden_member(name)
        if name in seen or name in archive.done:
            if name in seen and header.isfile():
                yield unreadable(location, _REPEATED)
            seen.add(name)
        elif member := _member(tar, header, archive, location, hidden):
            seen.add(name)
            yield member
        elif not hidden and (target := link_target(header)):
            links[name] = target
    # Under any name, a link to a candidate is one. It is looked up when it is read.
    for name in [name for name, target in links.items() if target in seen]:
        seen.add(name)
        yield f"{archive}{MEMBER_SEPARATOR}{name}"


def _member(
    tar: Tar, header: tarfile.TarInfo, archive: str, location: str, hidden: bool
) -> str | None:
    name = header.name.rpartition("/")[2]
    expected = not hidden and named_like_candidate(name)
    if header.isdir() or name.endswith(SUFFIXES):
        return None
    if not hidden and named_like_tar(name):
        return unreadable(location, NESTED)
    if not header.isfile():
        return location if expected else None
    too_large = tar.too_large(header)
    if expected and not (too_large or tar.is_compressed or header.issparse()):
        span = Span(location)
        span.archive, span.offset, span.size = str(archive), header.offset_data, header.size
        return span
    content = tar.content(header)
    head = b"" if expected else content.read(HEAD_BYTES)

    @cache
    def whole() -> bytes:
        if too_large:
            raise ReadError(location, too_large)
        return head + content.read()

    if not (expected or deserves_a_row(name, hidden, head, lambda: formats.parse(whole(), name))):
        return unreadable(location, NESTED) if not hidden and starts_like_tar(head) else None
    return unreadable(location, too_large) if too_large else member_with(location, whole())
