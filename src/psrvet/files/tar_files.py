"""Tar archives, compressed or not: their headers in order, and their members by name."""

import io
import lzma
import os
import posixpath
import shutil
import tarfile
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import IO, Any, cast

from isal import igzip, isal_zlib

from psrvet.errors import cannot_read
from psrvet.files.names import named_like_picture
from psrvet.formats import sidecars
from psrvet.formats.candyjar import row_for
from psrvet.formats.checks import MIB, unpacked_limit
from psrvet.formats.sidecars import Sidecar
from psrvet.formats.signatures import GZIP_MAGIC

MAX_MEMBER_BYTES = 512 * MIB

DAMAGE: Any = (tarfile.TarError, OSError, EOFError, ValueError, isal_zlib.error, lzma.LZMAError)
_HEADER_EXTENSIONS = (b"L", b"K", b"x", b"X", b"g")
_MAX_LINKS = 8
_lock = threading.Lock()


class _StrictHeader(tarfile.TarInfo):
    """tarfile passes over a cut or garbled header, and so loses a member or all the rest."""

    @classmethod
    def fromtarfile(cls, tar: Any) -> Any:
        after_end, tar.at_end = getattr(tar, "at_end", False), False
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            tar.at_end = type(error).__name__ == "EOFHeaderError"
            if tar.at_end or (after_end and type(error).__name__ == "EmptyHeaderError"):
                raise
            raise tarfile.ReadError("a header is missing or garbled") from None

    def _proc_member(self, tar: tarfile.TarFile) -> Any:
        # tarfile reads these whole.
        if self.type in _HEADER_EXTENSIONS and self.size > MIB:
            raise tarfile.ReadError("a header is impossibly long")
        return super()._proc_member(tar)  # type: ignore[misc]


class Tar:
    """An open archive, listed only as far as it has had to be."""

    def __init__(self, path: str) -> None:
        with ExitStack() as files:
            file = files.enter_context(open(path, "rb"))
            # Inflating is most of the cost of a .tar.gz, and ISA-L is twice as fast at it as zlib.
            gzipped = file.peek(2).startswith(GZIP_MAGIC)
            stream: Any = igzip.GzipFile(fileobj=file) if gzipped else file
            # Another archive may follow the zeros that end the first.
            self._tar = files.enter_context(
                tarfile.open(
                    None, "r:" if gzipped else "r", stream, tarinfo=_StrictHeader, ignore_zeros=True
                )
            )
            self.limit = min(MAX_MEMBER_BYTES, unpacked_limit(os.stat(path).st_size))
            self._files = files.pop_all()
        self.close = weakref.finalize(self, self._files.close)
        self.is_compressed = not isinstance(self._tar.fileobj, io.BufferedReader)
        self._sidecars: dict[str, Mapping[int, Sidecar]] = {}
        self._tables: dict[str, bytes | None] = {}
        self._headers: dict[str, tarfile.TarInfo] = {}
        self._damage: Exception | None = None
        self._unpacked: IO[bytes] | None = None
        self._rewinds = 0

    def __iter__(self) -> Iterator[tarfile.TarInfo]:
        return iter(self._next, None)

    def _next(self) -> tarfile.TarInfo | None:
        """The next header, with its name in one spelling. Sidecars are taken in as they pass."""
        if self._damage:
            raise self._damage
        try:
            if (header := self._tar.next()) is None:
                return None
            self._tar.members.clear()  # type: ignore[attr-defined]  # It would keep every one.
            name = header.name = posixpath.normpath(header.name)
            if name.endswith(sidecars.SUFFIXES) and header.isfile() and name not in self._sidecars:
                content = self.content(header).read(sidecars.MAX_BYTES)
                self._sidecars[name] = sidecars.parse_sidecar(name, content)
        except DAMAGE as error:
            self._damage = error
            raise
        return header

    def content(self, header: tarfile.TarInfo) -> IO[bytes]:
        return cast(IO[bytes], self._tar.extractfile(header))

    def too_large(self, header: tarfile.TarInfo) -> str | None:
        if header.size > self.limit:
            return f"larger than {self.limit // MIB:,} MiB; unpack it first"
        return None

    def sidecar_so_far(self, name: str) -> Sidecar | None:
        place = sidecars.place_of(name) if self._sidecars else None
        return self._sidecars.get(place[0], {}).get(place[1]) if place else None

    def sidecar(self, name: str) -> Sidecar | None:
        name = posixpath.normpath(name)
        if place := sidecars.place_of(name):
            with suppress(LookupError, *DAMAGE):
                self.header(place[0])
        found = self.sidecar_so_far(name)
        return row_for(name, self._table) if named_like_picture(name) and not found else found

    def _table(self, name: str) -> bytes | None:
        if name not in self._tables:
            self._tables[name] = None
            with suppress(LookupError, *DAMAGE):
                if self.header(name).size <= sidecars.MAX_BYTES:
                    self._tables[name] = self.read(name)
        return self._tables[name]

    def header(self, name: str) -> tarfile.TarInfo:
        name = posixpath.normpath(name)
        while name not in self._headers:
            if (header := self._next()) is None:
                raise LookupError(f"the archive holds no {name}")
            self._headers.setdefault(header.name, header)
        return self._headers[name]

    def read(self, name: str) -> bytes:
        header = self.header(name)
        for _ in range(_MAX_LINKS):
            header = self.header(target) if (target := link_target(header)) else header
        if not header.isfile():
            raise LookupError("not a regular file in the archive")
        if cause := self.too_large(header):
            raise LookupError(cause)
        if self._unpacked is None and self.is_compressed:
            self._rewinds += header.offset_data < self._tar.fileobj.tell()
            if self._rewinds == 3:
                self._unpack()
        if self._unpacked is None or header.issparse():
            return self.content(header).read()
        return os.pread(self._unpacked.fileno(), header.size, header.offset_data)

    def _unpack(self) -> None:
        """Each step back in a compressed stream decompresses it from the start; do that once."""
        with suppress(*DAMAGE), ExitStack() as cleanup:
            scratch = cleanup.enter_context(tempfile.TemporaryFile())
            self._tar.fileobj.seek(0)
            shutil.copyfileobj(cast(IO[bytes], self._tar.fileobj), scratch)
            scratch.flush()
            self._unpacked = scratch
            self._files.push(cleanup.pop_all())


def link_target(header: tarfile.TarInfo) -> str | None:
    folder = posixpath.dirname(header.name) if header.issym() else ""
    is_link = header.issym() or header.islnk()
    return posixpath.normpath(posixpath.join(folder, header.linkname)) if is_link else None


@contextmanager
def kept_open(path: str) -> Iterator[Tar]:
    """It stays open, so that its next member comes quickly. Damage raises LookupError."""
    try:
        status = os.stat(path)
        with _lock:
            # A forked process must not share the file's position with its parent.
            version = (os.getpid(), status.st_ino, status.st_size, status.st_ctime_ns)
            yield _open(os.path.abspath(path), version)
    except DAMAGE as error:
        raise LookupError(damage_of(error)) from None


@lru_cache(maxsize=8)
def _open(path: str, version: tuple[int, ...]) -> Tar:
    return Tar(path)


def damage_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno:
        return cannot_read(error)
    if "could not be opened" in str(error):
        return "not a tar archive (plain, gzip, bzip2 or xz), or a damaged one"
    return f"damaged or truncated archive ({error}); members may be missing"
