"""The bring-your-own-arrays format: one candidate in a NumPy .npz, never unpickled.

`numpy.load` takes as long as scoring a small fold, and `zipfile` alone would double the reading, so
the zip's directory is walked here. NumPy parses each array's header, once for all that share it.
"""

import io
import math
import os
import struct
import zipfile
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from isal import isal_zlib

from psrvet.candidate import BARYCENTRIC, SECONDS_A_DAY, TOPOCENTRIC, Candidate
from psrvet.formats.checks import MAX_PANEL_VALUES, Buffer, NotACandidate, Refusal, check_shape
from psrvet.output import replacing

_ARRAYS = ("subints", "subbands", "freqs", "profile")
_NUMBERS = ("period", "dm", "tobs", "ra", "dec", "snr", "mjd", "period_bary")
# Users' files may hold anything under these names, so what does not fit is ignored.
_EXTRA_NUMBERS, _TEXTS = ("pdot", "pddot", "pepoch", "mjd_bary"), ("frame", "telescope", "beam")
_KEYS = _ARRAYS + _NUMBERS + _EXTRA_NUMBERS + _TEXTS
_KEY_OF_MEMBER = {f"{key}.npy".encode(): key for key in _KEYS}

_END_MARK = b"PK\x05\x06"
_END = struct.Struct("<10x H 4x I 2x")
_ENTRY = struct.Struct("<4s 6x H 4x 3I 3H 8x I")
_LOCAL_HEADER = struct.Struct("<26x 2H")
_MAX_MEMBER_BYTES = 8 * MAX_PANEL_VALUES + 4096


def parse(data: Buffer, recipe: str | None) -> Candidate:
    members = _members(data)
    fields: dict[str, Any] = {
        key: _array(key, member) for key, member in members.items() if key in _ARRAYS + _NUMBERS
    }
    if not fields:
        raise NotACandidate("an .npz with none of a candidate's arrays (subints, period, dm)")
    for key in ("subints", "period", "dm"):
        if key not in fields:
            raise Refusal(f"no {key!r}; an .npz needs subints, period and dm (NaN if unknown)")
    for key, array in fields.items():
        if key in _NUMBERS:
            if array.size != 1:
                raise Refusal(f"{key} must be one number, not shape {array.shape}")
            fields[key] = array.item()
        elif array.size and key != "freqs" and array.ndim in (1, 2):
            check_shape(array.size // array.shape[-1], 1, array.shape[-1])
    for key in members.keys() - fields.keys():
        with suppress(Refusal, ValueError):
            value = _array(key, members[key], "Uiu" if key in _TEXTS else "fiu").item()
            fields[key] = str(value) if key in _TEXTS else value
    if fields.get("frame") not in (TOPOCENTRIC, BARYCENTRIC):
        fields["frame"] = ""
    pepoch = fields.pop("pepoch", 0)
    fold = Candidate(**fields)
    if pepoch and math.isfinite(pepoch) and fold.pepoch and fold.tobs:
        later = (pepoch - fold.pepoch) * SECONDS_A_DAY / fold.tobs
        return fold.changed(epoch_fraction=round(fold.epoch_fraction + later, 7))
    return fold


def write_npz(candidate: Candidate, path: str | os.PathLike[str]) -> None:
    """Write the candidate's arrays and numbers. An unknown DM is stored as NaN."""
    fields: dict[str, Any] = {"dm": math.nan}
    for key in _KEYS:
        value = getattr(candidate, key)
        if value is not None and (key not in _TEXTS or value):
            fields[key] = value
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **fields)


def _members(data: Buffer) -> dict[str, bytes | bytearray]:
    """The .npy bytes of each array that a candidate can have, whatever its letter case."""
    end = data.rfind(_END_MARK, max(len(data) - _END.size - 0xFFFF, 0))
    if end < 0 or end + _END.size > len(data):
        raise Refusal("truncated (the end of the zip is missing); copy or save it again")
    count, offset = _END.unpack_from(data, end)
    members = {}
    for _ in range(count):
        mark, method, crc, packed_size, size, name_length, extra, comment, start = (
            _ENTRY.unpack_from(data, offset)
        )
        if mark != b"PK\x01\x02":
            raise Refusal("damaged: the zip's directory is not where it should be")
        offset += _ENTRY.size
        key = _KEY_OF_MEMBER.get(bytes(data[offset : offset + name_length]).lower())
        offset += name_length + extra + comment
        if key is None:
            continue
        if key in members:
            raise Refusal(f"holds two arrays named {key}")
        if not 0 < size <= _MAX_MEMBER_BYTES:
            raise Refusal(f"{key} is empty or past the limit of {MAX_PANEL_VALUES:,} values")
        start += _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(data, start))
        member = data[start : start + packed_size]
        if method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Refusal("compressed in a way that NumPy does not write; save it with numpy.savez")
        if method == zipfile.ZIP_DEFLATED:
            with suppress(isal_zlib.error):  # type: ignore[arg-type]  # The checksum tells.
                member = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS).decompress(member, size)
        if isal_zlib.crc32(member) != crc:
            raise Refusal(f"damaged: {key} fails its checksum")
        members[key] = member
    return members


def _array(key: str, member: bytes | bytearray, kinds: str = "fiu") -> np.ndarray:
    length_end = 10 if member[6:7] == b"\x01" else 12
    start = length_end + int.from_bytes(member[8:length_end], "little")
    shape, fortran_order, dtype = _header(bytes(member[:start]))
    if dtype.kind not in kinds:
        kind = "pickled objects (such as None)" if dtype.hasobject else dtype
        raise Refusal(f"{key} must hold real numbers, not {kind}")
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != len(member) - start:
        raise Refusal(f"damaged: {key} has too few or too many bytes for shape {shape}")
    stored = np.ndarray(shape, dtype, member, start, order="F" if fortran_order else "C")
    # A copy, which is aligned and writable.
    return stored.astype(dtype if dtype.isnative else dtype.newbyteorder(), order="C")


@lru_cache(maxsize=256)
def _header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    stream = io.BytesIO(header)
    try:
        if np.lib.format.read_magic(stream) == (1, 0):
            return np.lib.format.read_array_header_1_0(stream)
        return np.lib.format.read_array_header_2_0(stream)
    except Exception:  # The header is Python text, which can fail to parse in many ways.
        raise Refusal("damaged: an array's header cannot be parsed") from None
