"""From a path or bytes to a Candidate: gunzip, recognise, and hand over to the format's module."""

import io
import mmap
import os
import re
import stat
import struct
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import BinaryIO

import numpy as np

from psrvet.candidate import Candidate
from psrvet.errors import CandidateError, ReadError, UnknownFormatError
from psrvet.formats.checks import (
    EMPTY,
    MAX_FILE_BYTES,
    MIB,
    UNKNOWN_FORMAT,
    Buffer,
    NotACandidate,
    Refusal,
    unpacked_limit,
)
from psrvet.formats.fingerprint import fingerprint
from psrvet.formats.sidecars import Sidecar, beside
from psrvet.formats.signatures import (
    GZIP_MAGIC,
    HEAD_BYTES,
    TITLES,
    identify,
    is_picture,
    is_search_mode,
)

# Smaller files are quicker to copy than to map.
_MAP_FROM_BYTES = 8 * MIB
# Deflate packs at most 1,032 to 1, so a smaller file stays within any `unpacked_limit`.
_SMALL_GZIP_BYTES = MIB // 20
# Without O_NONBLOCK, opening a named pipe would wait for ever.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_BEAM = re.compile(r"([ci]fbf\d+)|(?:beam|Beam|BEAM)[_-]?(\d+)")

# Once glibc has freed one large block, it keeps smaller ones for reuse. Until then it hands every
# file's buffers back to the kernel, and faulting them in again costs as much as the reading.
np.empty(30 * MIB, np.uint8)


def read(
    path: str | os.PathLike[str], *, recipe: str | None = None, sidecar: Sidecar | None = None
) -> Candidate:
    """Read a fold in any supported format, gzipped or not.

    With `recipe` "htru2" or "featurelab", `recipe_vectors` holds that recipe's raw vectors.
    A plot takes its numbers from `sidecar`, or else from one on disk.
    With any recipe, "default" too, the cube is not kept, which is quicker.
    Raises UnknownFormatError for a file in no candidate format, and ReadError for a damaged one.
    """
    name = os.fspath(path)
    return _named(name, lambda: _decode(_contents(name), name, recipe, sidecar))


def parse(
    data: Buffer, name: str, *, recipe: str | None = None, sidecar: Sidecar | None = None
) -> Candidate:
    """Like `read`, for a file's bytes. `name` is used in errors, and may tell the beam."""
    return _named(name, lambda: _decode(data, name, recipe, sidecar))


def picture_bytes(source: str | bytes) -> bytes:
    """A picture's file, from its path or its bytes, gunzipped. Raises Refusal for any other."""
    data = _contents(source) if isinstance(source, str) else source
    if data[:2] == GZIP_MAGIC:
        data = _gunzip(io.BytesIO(data), len(data))
    if _recognise(bytes(data[:HEAD_BYTES]), len(data)) != "plots":
        raise NotACandidate("not a picture")
    return bytes(data)


def _named(name: str, decode: Callable[[], Candidate]) -> Candidate:
    try:
        return decode()
    except NotACandidate as refusal:
        error: ReadError = UnknownFormatError(name, str(refusal))
    except (Refusal, CandidateError) as refusal:
        error = ReadError(name, str(refusal))
    except OSError as failure:
        error = ReadError(name, f"cannot be read ({failure.strerror or failure})")
    except MemoryError:
        error = ReadError(name, "not enough memory to read it")
    # Raised out here, so that a stored error does not keep the parser's arrays alive.
    raise error


def _contents(name: str) -> Buffer:
    if "\0" in name:
        raise Refusal("cannot be read (its name holds a NUL character)")
    descriptor = os.open(name, _OPEN_FLAGS)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise NotACandidate("a folder" if stat.S_ISDIR(status.st_mode) else "not a plain file")
        file = io.FileIO(descriptor, closefd=False)
        if status.st_size < _MAP_FROM_BYTES:
            return file.readall()
        head = file.read(HEAD_BYTES)
        if head.startswith(GZIP_MAGIC):
            file.seek(0)
            return _gunzip(file, status.st_size)
        _recognise(head, status.st_size)
        return mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    finally:
        os.close(descriptor)


def _decode(
    data: Buffer, name: str, recipe: str | None, sidecar: Sidecar | None = None
) -> Candidate:
    if data[:2] == GZIP_MAGIC:
        data = _gunzip(io.BytesIO(data), len(data))
    kind = _recognise(bytes(data[:HEAD_BYTES]), len(data))
    try:
        # Damaged numbers overflow on their way to the checks that refuse them.
        with np.errstate(all="ignore"):
            if kind == "plots":
                fold = _parser(kind)(data, recipe, sidecar or _sidecar_of_plot(name))
            else:
                fold = _parser(kind)(data, recipe)
    except CandidateError:
        raise
    except (ValueError, ArithmeticError, struct.error) as error:
        raise Refusal(f"damaged {TITLES[kind]} file ({error!s:.100})") from None
    return fold.changed(
        fingerprint=fingerprint(data),
        beam=beam_in_name(name) or fold.beam,
        has_own_cells=kind not in ("npz", "plots"),
    )


def _sidecar_of_plot(name: str) -> Sidecar | None:
    from psrvet.formats.candyjar import row_for

    return beside(name) or row_for(os.path.abspath(name))  # noqa: PTH100


def beam_in_name(name: str) -> str:
    """Pipelines put the beam in a file's name, and PulsarX's header always says 1."""
    found = _BEAM.search(name, max(name.rfind("/"), name.rfind("::"), 0))
    return (found[1] or found[2]) if found else ""


def _recognise(head: bytes, size: int) -> str:
    if not head:
        raise Refusal(EMPTY)
    kind = "plots" if is_picture(head) else identify(head)
    if kind is None:
        raise NotACandidate(f"{UNKNOWN_FORMAT} ({', '.join(TITLES.values())})")
    if kind == "psrfits" and is_search_mode(head):
        raise Refusal("search-mode PSRFITS, not a fold; fold it first")
    if size > MAX_FILE_BYTES[kind]:
        raise Refusal(f"past the limit of {MAX_FILE_BYTES[kind] // MIB:,} MiB for {TITLES[kind]}")
    return kind


@cache
def _parser(kind: str) -> Callable[..., Candidate]:
    return import_module(f"psrvet.formats.{kind}").parse


def _gunzip(source: BinaryIO, size: int) -> Buffer:
    from isal import igzip, isal_zlib

    try:
        if size < _SMALL_GZIP_BYTES:
            return igzip.decompress(source.read())
        with igzip.GzipFile(fileobj=source, mode="rb") as stream:
            head = data = stream.read(HEAD_BYTES)
            whole = bytearray(data)
            while data:
                _recognise(head, len(whole))
                if len(whole) > (limit := unpacked_limit(size)):
                    raise Refusal(f"unpacks past {limit // MIB:,} MiB, its limit; gunzip it first")
                whole += (data := stream.read(MIB))
            return whole
    except EOFError:
        raise Refusal("truncated gzip stream; copy it again") from None
    except (OSError, isal_zlib.error) as error:  # type: ignore[misc]
        raise Refusal(f"damaged gzip stream ({error})") from None
