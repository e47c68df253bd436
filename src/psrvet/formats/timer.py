"""Timer archives, dspsr's own output: big-endian, with no magic number."""

import math
import struct

import numpy as np

from psrvet.candidate import Candidate
from psrvet.formats.archive import archive_candidate
from psrvet.formats.checks import Buffer, Refusal, c_string, check_length, check_shape

_HEADER_BYTES = 1024
_HEADER_FIELDS = {
    "day_fraction": (104, "d"),
    "day": (112, "i"),
    "source": (144, "16s"),
    "ra": (160, "d"),
    "dec": (168, "d"),
    "dm": (192, "f"),
    "nbin": (208, "i"),
    "nsubint": (232, "i"),
    "nchan": (248, "i"),
    "telescope": (264, "16s"),
    "predictor_bytes": (296, "I"),
    "ephemeris_bytes": (300, "I"),
    "centre_mhz": (336, "d"),
    "mode": (364, "i"),
    "flags": (624, "i"),
    "observation_type": (632, "i"),
    "has_profile_headers": (684, "i"),
    "backend": (820, "8s"),
    "backend_bytes": (828, "I"),
}
# By polarisation mode: the planes stored, and how many of them sum to the total intensity.
_PLANES = {0: (1, 1), 5: (1, 1), 1: (2, 2), 2: (4, 2), 6: (4, 1)}
_DEDISPERSED = 0x10
_SUBINT_HEADER = [("", "V32"), ("period", ">f8"), ("", "V32"), ("duration", ">f8"), ("", "V48")]
# Left unnamed: the bins and the polarisation, which the order gives, and the baseline.
_PROFILE_HEADER = [("freq", ">f4"), ("", "V8"), ("weight", ">f4"), ("scale", ">f4"), ("", "V4")]


def parse(data: Buffer, recipe: str | None) -> Candidate:
    check_length(data, _HEADER_BYTES)
    header = {
        name: struct.unpack_from(">" + code, data, offset)[0]
        for name, (offset, code) in _HEADER_FIELDS.items()
    }
    nsubint, nchan, nbin = header["nsubint"], header["nchan"], header["nbin"]
    check_shape(nsubint, nchan, nbin)
    if not header["has_profile_headers"]:
        raise Refusal("a Timer archive in the old layout; convert it with `pam -a PSRFITS`")
    npol, planes = _PLANES[header["mode"]]

    start = _HEADER_BYTES
    if c_string(header["backend"]) in ("baseband", "scint"):
        start += header["backend_bytes"]
    if header["observation_type"] == 0:
        start += header["predictor_bytes"] + header["ephemeris_bytes"]
    profile = np.dtype([*_PROFILE_HEADER, ("counts", ">u2", (nbin,))])
    bandpass = ("", ">f4", (1 + 2 * npol, nchan))
    subint = np.dtype([*_SUBINT_HEADER, bandpass, ("profiles", profile, (npol, nchan))])
    check_length(data, start + nsubint * subint.itemsize, exact=True)

    subints = np.frombuffer(data, subint, offset=start)
    profiles = subints["profiles"][:, :planes]
    return archive_candidate(
        profiles["counts"],
        profiles["weight"] / profiles["scale"],
        freqs=profiles["freq"][:, 0].astype(np.float64),
        periods=subints["period"].astype(np.float64),
        durations=subints["duration"].astype(np.float64),
        keep_cube=recipe is None,
        dm=header["dm"],
        dedispersed=bool(header["flags"] & _DEDISPERSED),
        reference_mhz=header["centre_mhz"],
        ra=math.degrees(header["ra"]),
        dec=math.degrees(header["dec"]),
        mjd=header["day"] + header["day_fraction"],
        source=c_string(header["source"]),
        telescope=c_string(header["telescope"]),
    )
