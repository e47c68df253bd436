"""From a path to bytes, and from bytes to a Candidate: gunzip, recognise, and hand over."""

import io
import mmap
import os
import re
import stat
import struct
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from psrvet.candidate import Candidate
from psrvet.errors import CandidateError, ReadError, UnknownFormatError, cannot_read
from psrvet.formats import checks
from psrvet.formats.checks import MIB, Buffer, NotACandidate, Refusal
from psrvet.formats.fingerprint import fingerprint
from psrvet.formats.sidecars import Sidecar, is_about
from psrvet.formats.signatures import FORMATS, GZIP_MAGIC, HEAD_BYTES, identify

# Smaller files are quicker to copy than to map.
_MAP_FROM_BYTES = 8 * MIB
# Deflate packs at most 1,032 to 1, so a smaller file stays within any `unpacked_limit`.
_SMALL_GZIP_BYTES = MIB // 20
_BEAM = re.compile(r"([ci]fbf\d+)|(?:beam|Beam|BEAM)[_-]?(\d+)")
_SEARCH_MODE = re.compile(rb"OBS_MODE= *'SE?A?RCH")
_NEEDS_OF_RECIPE = {
    "htru2": "an HTRU .phcx.gz file with the search's DM curve",
    "featurelab": "a PHCX file with a DM curve, or a .pfd with sub-bands and trial DMs",
}
_imported = cache(import_module)

# Once glibc has freed one large block, it keeps smaller ones for reuse. Until then it hands every
# file's buffers back to the kernel, and faulting them in again costs as much as the reading.
np.empty(30 * MIB, np.uint8)


def file_bytes(path: str) -> Buffer:
    """A large file is only mapped, so that its start can refuse it. Raises ReadError."""
    if "\0" in path:
        raise ReadError(path, "cannot be read (its name holds a NUL character)")
    try:
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(file)
            if not stat.S_ISREG(status.st_mode):
                what = "a folder" if stat.S_ISDIR(status.st_mode) else "not a plain file"
                raise UnknownFormatError(path, what)
            if status.st_size < _MAP_FROM_BYTES:
                return io.FileIO(file, closefd=False).readall()
            return mmap.mmap(file, 0, access=mmap.ACCESS_READ)
        finally:
            os.close(file)
    except OSError as error:
        raise ReadError(path, cannot_read(error)) from None


def parse(
    data: Buffer, name: str, *, recipe: str | None = None, sidecar: Sidecar | None = None
) -> Candidate:
    """The fold in a file's bytes, gzipped or not. `name` is used in errors, and may tell the beam.

    With `recipe` "htru2" or "featurelab", `recipe_vectors` holds that recipe's raw vectors.
    With any recipe, "default" too, the cube is not kept, which is quicker.
    Raises UnknownFormatError for a file in no candidate format, and ReadError for a damaged one.
    """
    try:
        return _fold(*recognised(data), name, recipe, sidecar)
    except NotACandidate as refusal:
        error: ReadError = UnknownFormatError(name, str(refusal))
    except (Refusal, CandidateError) as refusal:
        error = ReadError(name, str(refusal))
    except MemoryError:
        error = ReadError(name, "not enough memory to read it")
    # Raised out here, so that a stored error does not keep the parser's arrays alive.
    raise error


def recognised(data: Buffer) -> tuple[str, Buffer]:
    """A file's key in `FORMATS`, and its bytes gunzipped. Raises Refusal."""
    if data[:2] == GZIP_MAGIC:
        data = _gunzipped(data)
    return _format_of(data), data


def _fold(
    kind: str, data: Buffer, name: str, recipe: str | None, sidecar: Sidecar | None
) -> Candidate:
    title, _ = FORMATS[kind]
    module = _imported(f"psrvet.formats.{kind}")
    try:
        # Damaged numbers overflow on their way to the checks that refuse them.
        with np.errstate(all="ignore"):
            fold = module.parse(data, sidecar if kind == "plots" else recipe)
    except CandidateError:
        raise
    except (ValueError, ArithmeticError, struct.error) as error:
        raise Refusal(f"damaged {title} file ({error!s:.100})") from None
    if recipe in _NEEDS_OF_RECIPE and not fold.recipe_vectors:
        raise Refusal(f"the {recipe} recipe needs {_NEEDS_OF_RECIPE[recipe]}, unlike this {title}")
    if sidecar and is_about(sidecar.period, fold.period):
        snr = sidecar.snr if fold.snr is None else fold.snr
        fold = fold.changed(snr=snr, telescope=fold.telescope or sidecar.telescope)
    # Pipelines put the beam in a file's name, and PulsarX's header always says 1.
    beam = _BEAM.search(name, max(name.rfind("/"), name.rfind("::"), 0))
    return fold.changed(
        fingerprint=fingerprint(data),
        beam=(beam[1] or beam[2]) if beam else fold.beam,
        has_own_cells=kind not in ("npz", "plots"),
    )


def _format_of(data: Buffer) -> str:
    head = bytes(data[:HEAD_BYTES])
    if not head:
        raise Refusal(checks.EMPTY)
    if (kind := identify(head)) is None:
        titles = ", ".join(title for title, _ in FORMATS.values())
        raise NotACandidate(f"{checks.UNKNOWN_FORMAT} ({titles})")
    # Raw data can be too large even to open, so this is not left to the parser.
    if kind == "psrfits" and _SEARCH_MODE.match(head, head.find(b"OBS_MODE=")):
        raise Refusal("search-mode PSRFITS, not a fold; fold it first")
    title, most_mib = FORMATS[kind]
    if len(data) > most_mib * MIB:
        raise Refusal(f"past the limit of {most_mib:,} MiB for {title}")
    return kind


def _gunzipped(packed: Buffer) -> Buffer:
    from isal import igzip, isal_zlib

    view: Any = memoryview(packed)  # ISA-L takes this for a file, and a mapped one is not copied.
    data, limit = bytearray(), checks.unpacked_limit(len(packed))
    try:
        if len(packed) < _SMALL_GZIP_BYTES:
            return igzip.decompress(view)
        with igzip.GzipFile(fileobj=view, mode="rb") as stream:
            while more := stream.read(MIB):
                data += more
                _format_of(data)
                if len(data) > limit:
                    raise Refusal(f"unpacks past {limit // MIB:,} MiB, its limit; gunzip it first")
    except EOFError:
        raise Refusal("truncated gzip stream; copy it again") from None
    except (OSError, isal_zlib.error) as error:  # type: ignore[misc]
        raise Refusal(f"damaged gzip stream ({error})") from None
    return data
