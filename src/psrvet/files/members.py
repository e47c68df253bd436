"""The candidates inside a tar archive, in one pass. Nothing is unpacked beside the archive."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cache
from tarfile import TarInfo

from psrvet.files.locations import (
    MEMBER_SEPARATOR,
    Archive,
    Ending,
    Member,
    Picture,
    Span,
    Unreadable,
    kind_by_content,
    kind_by_name,
)
from psrvet.files.names import is_hidden_member
from psrvet.files.tars import DAMAGE, NESTED, Tar, damage_of, link_target
from psrvet.formats import sidecars
from psrvet.formats.checks import Refusal
from psrvet.formats.signatures import HEAD_BYTES

_REPEATED = "a later member of the same name, which was not read; unpack the archive"


def members(archive: Archive, ending: Ending, folder: str = "") -> Iterator[str]:
    """Its folds. Damage ends them with an unreadable location. `ending` is filled at the end."""
    folds: set[str] = set()
    pictures: dict[str, None] = {}
    links: dict[str, str | None] = {}
    tables: dict[str, Mapping[int, sidecars.Sidecar]] = {}
    try:
        with closing(Tar(os.path.join(folder, archive))) as tar:
            for header in tar:
                name = header.name
                if name in folds and header.isfile():
                    yield Unreadable(f"{archive}{MEMBER_SEPARATOR}{name}", cause=_REPEATED)
                elif name in folds or name in archive.done:
                    folds.add(name)
                elif not header.isfile():
                    if not (header.isdir() or is_hidden_member(name)):
                        links[name] = link_target(header)
                elif name.endswith(sidecars.SUFFIXES):
                    data = tar.content(header).read(sidecars.MAX_BYTES)
                    tables.setdefault(name, sidecars.parse_sidecar(name, data))
                elif isinstance(member := _member(tar, header, archive), Picture):
                    pictures[name] = None
                elif member:
                    folds.add(name)
                    yield member
    except DAMAGE as error:
        yield Unreadable(archive, cause=damage_of(error))
    # Under any name, a link is what its target is. It is looked up when it is read.
    for name, target in links.items():
        if target in pictures:
            pictures[name] = None
        elif name not in folds and (target in folds or kind_by_name(name)):
            folds.add(name)
            yield f"{archive}{MEMBER_SEPARATOR}{name}"
    ending.pictures.extend(pictures)
    for name in folds if tables else ():
        table, row = sidecars.place_of(name) or ("", 0)
        if sidecar := tables.get(table, {}).get(row):
            ending.snrs[name] = sidecar.snr, sidecar.period, sidecar.telescope


def _member(tar: Tar, header: TarInfo, archive: Archive) -> str | None:
    location, hidden = f"{archive}{MEMBER_SEPARATOR}{header.name}", is_hidden_member(header.name)
    kind = None if hidden else kind_by_name(header.name)
    if kind is str and not (tar.is_compressed or header.issparse() or header.size > tar.limit):
        return Span(location, archive=tar.path, offset=header.offset_data, size=header.size)
    content = tar.content(header)
    head = b"" if kind else content.read(HEAD_BYTES)

    @cache
    def whole() -> bytes:
        tar.check_size(header)
        return head + content.read()

    kind = kind or kind_by_content(header.name, hidden, head, whole)
    if kind is Archive:
        return Unreadable(location, cause=NESTED)
    if kind is not str:
        return Picture(location) if kind else None
    try:
        return Member(location, data=whole())
    except Refusal as refusal:
        return Unreadable(location, cause=str(refusal))
