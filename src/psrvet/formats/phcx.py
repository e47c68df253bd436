"""PHCX: XML with hex-coded panels, in its HTRU and SUPERB variants.

Nine tenths of a file is data that scoring never needs, so elements are found by searching the
bytes, several times quicker than building a tree. The format has no nested namesakes or CDATA.
"""

import re
from binascii import unhexlify

import numpy as np

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC, Candidate, FloatArray
from psrvet.formats.checks import Buffer, Refusal, c_string, check_shape, positive

_ATTRIBUTE = re.compile(rb"""\s(\w++)\s*=\s*["']([^"']*)""")
_LEAF = re.compile(rb"<(\w++)[^<>]*+>([^<]*+)</")
_MAX_SECTIONS = 100
_MAX_MARKUP_BYTES = 1 << 16


def parse(data: Buffer, recipe: str | None) -> Candidate:
    text = bytes(data)
    if text.rfind(b"</phcf") < 0:
        raise Refusal("truncated (no closing </phcf>); copy it again")
    _, *sections = text.split(b"<Section", _MAX_SECTIONS)
    fold = _optimised(sections)
    head, best = _leaves(text, b"head"), _leaves(fold, b"BestValues")

    profile, subints = _rows(fold, b"Profile"), _rows(fold, b"SubIntegrations")
    subints = profile if subints is None else subints
    if subints is None:
        raise Refusal("holds no fold (its section has no profile or sub-integrations)")
    subbands, freqs = _rows(fold, b"SubBands"), None
    centre, bandwidth = _number(head, b"CentreFreq"), _number(head, b"BandWidth")
    if subbands is not None and (nsub := len(subbands)) > 1 and centre and bandwidth:
        freqs = centre + abs(bandwidth) / nsub * np.arange((1 - nsub) / 2, nsub / 2)
        subbands = subbands[::-1] if bandwidth < 0 else subbands

    topo, bary = positive(_number(best, b"TopoPeriod")), positive(_number(best, b"BaryPeriod"))
    vectors = {}
    if recipe and profile is not None and len(curve := _dm_curve(recipe, sections, fold)):
        vectors[recipe] = profile[0].astype(np.float64), curve.astype(np.float64)
    return Candidate(
        subints=subints,
        subbands=None if freqs is None else subbands,
        freqs=freqs,
        profile=(subints if profile is None else profile).sum(axis=0, dtype=np.float64),
        period=topo or bary or 0.0,
        # Pipelines that do search in acceleration leave no usable value in this section.
        pdot=0.0 if _number(best, b"Accn") == 0 else None,
        frame=TOPOCENTRIC if topo else BARYCENTRIC,
        period_bary=bary,
        dm=_number(best, b"Dm"),
        snr=_number(best, b"Snr"),
        tobs=positive(_number(head, b"ObservationLength")),
        ra=_number(head, b"RA"),
        dec=_number(head, b"Dec"),
        mjd=positive(_number(head, b"MjdStart")),
        source=c_string(head.get(b"SourceID", b"")).strip(),
        telescope=c_string(head.get(b"Telescope", b"")).strip(),
        beam=c_string(head.get(b"Beam", b"")).strip(),
        recipe_vectors=vectors,
    )


def _optimised(sections: list[bytes]) -> bytes:
    """The variants order their sections differently, so go by content."""
    found = [section for section in sections if b"pdmp" in _name(section)]
    found = found or [section for section in sections if b"<Profile" in section]
    if not found:
        raise Refusal("holds no fold (no section has a profile)")
    return found[-1]


def _name(section: bytes) -> bytes:
    return _attributes(section, 0).get(b"name", b"").lower()


def _attributes(text: bytes, start: int) -> dict[bytes, bytes]:
    """Those of the tag that starts here."""
    return dict(_ATTRIBUTE.findall(text, start, text.find(b">", start, start + _MAX_MARKUP_BYTES)))


def _leaves(text: bytes, tag: bytes) -> dict[bytes, bytes]:
    """The text of each childless element inside the first such element."""
    start = text.find(b"<" + tag)
    end = text.find(b"</" + tag, start, start + _MAX_MARKUP_BYTES)
    return dict(_LEAF.findall(text, start, end))


def _number(leaves: dict[bytes, bytes], tag: bytes) -> float | None:
    text = leaves.get(tag, b"").strip()
    try:
        return float(text) if text else None
    except ValueError:
        raise Refusal(f"damaged: its {tag.decode()} is not a number") from None


def _block(section: bytes, tag: bytes) -> tuple[dict[bytes, bytes], FloatArray]:
    """The attributes and values of a block of hex digits. Both are empty if there is none."""
    if (start := section.find(b"<" + tag)) < 0:
        return {}, np.empty(0)
    digits = section[section.find(b">", start) + 1 : section.find(b"<", start + 1)]
    try:
        values = unhexlify(digits.translate(None, b" \t\r\n"))
    except ValueError:
        raise Refusal(f"damaged: its {tag.decode()} is not hexadecimal") from None
    return _attributes(section, start), np.frombuffer(values, np.uint8).astype(np.float32)


def _rows(section: bytes, tag: bytes) -> FloatArray | None:
    """A panel as its stored values, 0 to 255: the stated minimum and maximum are too coarse."""
    attributes, values = _block(section, tag)
    nrow, nbin = int(attributes.get(b"nSub", 1)), int(attributes.get(b"nBins", 0))
    if nrow == 0 or not (attributes or len(values)):
        return None
    check_shape(nrow, 1, nbin)
    if len(values) != nrow * nbin:
        raise Refusal(f"damaged: its {tag.decode()} has {len(values):,} of {nrow * nbin:,} values")
    return values.reshape(nrow, nbin)


def _dm_curve(recipe: str, sections: list[bytes], fold: bytes) -> FloatArray:
    """The published HTRU2 table used the search's DM curve; PulsarFeatureLab takes the fold's."""
    search = next((section for section in sections if _name(section) == b"fft"), b"")
    return _block({"htru2": search, "featurelab": fold}.get(recipe, b""), b"DataBlock")[1]
