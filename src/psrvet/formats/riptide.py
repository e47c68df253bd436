"""Candidates of riptide, the fast folding search: JSON around a base64 time-phase array."""

import json
import math
from binascii import a2b_base64
from typing import Any

import numpy as np

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC, Candidate
from psrvet.formats.checks import Buffer, NotACandidate, Refusal, check_shape, refuse_recipe

SIGPROC_TELESCOPES = {
    "1": "Arecibo", "2": "Ooty", "3": "Nancay", "4": "Parkes", "5": "Jodrell", "6": "GBT",
    "7": "GMRT", "8": "Effelsberg", "11": "LOFAR", "64": "MeerKAT",
}  # fmt: skip
_DTYPES = {
    name: np.dtype(name).newbyteorder("<")
    for bits in (8, 16, 32, 64)
    for name in (f"int{bits}", f"uint{bits}", f"float{max(bits, 16)}")
}


def parse(data: Buffer, recipe: str | None) -> Candidate:
    try:
        document = json.loads(data[:])
    except (ValueError, RecursionError) as error:
        raise Refusal(f"truncated or damaged JSON ({error})") from None
    if document.get("__type__") != "Candidate":
        raise NotACandidate("JSON, but not a riptide candidate")
    refuse_recipe(recipe, "a riptide candidate")
    params, series = _object(document, "params"), _object(document, "tsmeta")
    position = _object(series, "skycoord")
    dm = params.get("dm")
    return Candidate(
        subints=_subints(_object(document, "subints")),
        period=params.get("period", 0),
        pdot=0.0,
        top_mhz=_top_mhz(series),
        # The time series' own header, which is PRESTO's or SIGPROC's.
        frame=BARYCENTRIC
        if series.get("barycentered") or series.get("barycentric")
        else TOPOCENTRIC,
        dm=series.get("dm") if dm is None else dm,
        snr=params.get("snr"),
        tobs=series.get("tobs"),
        ra=position.get("rajd"),
        dec=position.get("decjd"),
        mjd=series.get("mjd"),
        source=str(series.get("source_name") or ""),
        telescope=str(
            series.get("telescope") or SIGPROC_TELESCOPES.get(str(series.get("telescope_id")), "")
        ),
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
    if name not in _DTYPES:
        raise Refusal(f"subints must hold real numbers, not {name!r:.40}")
    check_shape(math.prod(shape[:-1]), 1, shape[-1])
    raw = a2b_base64(text)
    if len(raw) != math.prod(shape) * _DTYPES[name].itemsize:
        raise Refusal(f"damaged: subints has too few or too many bytes for shape {shape}")
    return np.frombuffer(bytearray(raw), _DTYPES[name]).reshape(shape)
