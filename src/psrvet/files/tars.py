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
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import IO, Any, cast

from isal import igzip, isal_zlib

from psrvet.errors import ReadError, cannot_read
from psrvet.formats import sidecars
from psrvet.formats.checks import MIB, Refusal, unpacked_limit
from psrvet.formats.signatures import GZIP_MAGIC

MAX_MEMBER_BYTES = 512 * MIB
NESTED = "an archive inside an archive; unpack the outer one"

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
        self.path = path
        self._files = files = ExitStack()
        self.close = weakref.finalize(self, files.close)
        file = files.enter_context(open(path, "rb"))  # noqa: SIM115
        # Inflating is most of the cost of a .tar.gz, and ISA-L is twice as fast at it as zlib.
        gzipped = file.peek(2).startswith(GZIP_MAGIC)
        stream: Any = igzip.GzipFile(fileobj=file) if gzipped else file
        # Another archive may follow the zeros that end the first.
        self._tar = files.enter_context(
            tarfile.open(  # noqa: SIM115
                None, "r:" if gzipped else "r", stream, tarinfo=_StrictHeader, ignore_zeros=True
            )
        )
        self.is_compressed = not isinstance(self._tar.fileobj, io.BufferedReader)
        self.limit = min(MAX_MEMBER_BYTES, unpacked_limit(os.stat(path).st_size))
        self._headers: dict[str, tarfile.TarInfo] = {}
        self._damage: Exception | None = None
        self._unpacked: IO[bytes] | None = None
        self._rewinds = 0

    def __iter__(self) -> Iterator[tarfile.TarInfo]:
        """The headers that are still to come, each with its name in one spelling."""
        if self._damage:
            raise self._damage
        try:
            for header in iter(self._tar.next, None):
                self._tar.members.clear()  # type: ignore[attr-defined]  # It would keep every one.
                header.name = posixpath.normpath(header.name)
                yield header
        except DAMAGE as error:
            self._damage = error
            raise

    def content(self, header: tarfile.TarInfo) -> IO[bytes]:
        return cast(IO[bytes], self._tar.extractfile(header))

    def check_size(self, header: tarfile.TarInfo) -> None:
        if header.size > self.limit:
            raise Refusal(f"larger than {self.limit // MIB:,} MiB; unpack it first")

    def header(self, name: str) -> tarfile.TarInfo:
        name, further = posixpath.normpath(name), iter(self)
        while name not in self._headers:
            if (header := next(further, None)) is None:
                raise Refusal(f"the archive holds no {name}")
            self._headers.setdefault(header.name, header)
        return self._headers[name]

    def read(self, name: str) -> bytes:
        header = self.header(name)
        for _ in range(_MAX_LINKS):
            header = self.header(target) if (target := link_target(header)) else header
        if not header.isfile():
            raise Refusal("not a regular file in the archive")
        self.check_size(header)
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
def kept_open(path: str, location: str) -> Iterator[Tar]:
    """It stays open, so that its next member comes quickly. Raises ReadError for `location`."""
    try:
        status = os.stat(path)
        with _lock:
            # A forked process must not share the file's position with its parent.
            version = (os.getpid(), status.st_ino, status.st_size, status.st_ctime_ns)
            yield _open(os.path.abspath(path), version)
    except Refusal as refusal:
        raise ReadError(location, str(refusal)) from None
    except DAMAGE as error:
        raise ReadError(location, damage_of(error)) from None


def small_member(path: str, name: str) -> bytes | None:
    """As `sidecars.small_file`, in an archive."""
    with suppress(ReadError), kept_open(path, name) as tar:
        if tar.header(name).size <= sidecars.MAX_BYTES:
            return _remembered(tar, name)
    return None


_remembered = lru_cache(maxsize=8)(Tar.read)


@lru_cache(maxsize=8)
def _open(path: str, version: tuple[int, ...]) -> Tar:
    return Tar(path)


def damage_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno:
        return cannot_read(error)
    if "could not be opened" in str(error):
        return "not a tar archive (plain, gzip, bzip2 or xz), or a damaged one"
    return f"damaged or truncated archive ({error}); members may be missing"
