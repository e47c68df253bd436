"""Candidates of riptide, the fast folding search: JSON around a base64 time-phase array."""

import json
import math
import re
from binascii import a2b_base64
from typing import Any

import numpy as np

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC, Candidate
from psrvet.formats.checks import Buffer, NotACandidate, Refusal, check_shape

SIGPROC_TELESCOPES = {
    "1": "Arecibo", "2": "Ooty", "3": "Nancay", "4": "Parkes", "5": "Jodrell", "6": "GBT",
    "7": "GMRT", "8": "Effelsberg", "11": "LOFAR", "64": "MeerKAT",
}  # fmt: skip
_REAL_TYPE = re.compile(r"u?int(8|16|32|64)|float(16|32|64)")


def parse(data: Buffer, recipe: str | None) -> Candidate:
    try:
        document = json.loads(data[:])
    except (ValueError, RecursionError) as error:
        raise Refusal(f"truncated or damaged JSON ({error})") from None
    if document.get("__type__") != "Candidate":
        raise NotACandidate("JSON, but not a riptide candidate")
    params, series = _object(document, "params"), _object(document, "tsmeta")
    position = _object(series, "skycoord")
    dm = params.get("dm")
    # The time series' own header, which is PRESTO's or SIGPROC's.
    is_barycentric = series.get("barycentered") or series.get("barycentric")
    telescope = series.get("telescope") or SIGPROC_TELESCOPES.get(str(series.get("telescope_id")))
    return Candidate(
        subints=_subints(_object(document, "subints")),
        period=params.get("period", 0),
        pdot=0.0,
        top_mhz=_top_mhz(series),
        frame=BARYCENTRIC if is_barycentric else TOPOCENTRIC,
        dm=series.get("dm") if dm is None else dm,
        snr=params.get("snr"),
        tobs=series.get("tobs"),
        ra=position.get("rajd"),
        dec=position.get("decjd"),
        mjd=series.get("mjd"),
        source=str(series.get("source_name") or ""),
        telescope=str(telescope or ""),
        beam=str(series.get("ibeam", "")),
    )


def _top_mhz(series: dict[str, Any]) -> float | None:
    match series:
        case {"fbot": float(bottom), "cbw": float(width), "nchan": int(channels)}:
            return bottom + (channels - 1) * width
        case {"fch1": float(first)}:
            return first
    return None


def _object(parent: dict[str, Any], key: str) -> dict[str, Any]:
    child = parent.get(key)
    return child if isinstance(child, dict) else {}


def _subints(array: dict[str, Any]) -> np.ndarray:
    match array:
        case {"data": str(text), "dtype": str(name), "shape": [int()] | [int(), int()] as shape}:
            pass
        case _:
            raise Refusal("holds no fold (subints is not an array of one or two axes)")
    if not _REAL_TYPE.fullmatch(name):
        raise Refusal(f"subints must hold real numbers, not {name!r:.40}")
    check_shape(math.prod(shape[:-1]), 1, shape[-1])
    return np.frombuffer(bytearray(a2b_base64(text)), name).reshape(shape)
