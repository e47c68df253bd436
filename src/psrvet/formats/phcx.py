"""PHCX: XML with hex-coded panels, in its HTRU and SUPERB variants.

Nine tenths of a file is data that scoring never needs, so elements are found by searching the
bytes, several times quicker than building a tree. The format has no nested namesakes or CDATA.
"""

import re
from binascii import unhexlify
from typing import NamedTuple

import numpy as np

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC, Candidate, FloatArray
from psrvet.formats.checks import Buffer, Refusal, check_shape, refuse_recipe

_SECTION = re.compile(rb"""<Section\b(?:[^<>]{0,200}?\sname\s*=\s*["']([^"'<>]*))?""")
_ATTRIBUTE = re.compile(rb"""\s(\w+)\s*=\s*["']([^"']*)""")
_LEAF = re.compile(rb"<(\w+)(?:\s[^<>]*)?>([^<]*)</")
_MAX_SECTIONS = 100
_MAX_MARKUP_BYTES = 1 << 16


class _Span(NamedTuple):
    """A stretch of the document."""

    text: bytes
    start: int
    end: int

    def element(self, tag: bytes) -> tuple[bytes, bytes] | None:
        """Attributes and text of the first such element, which must have no children."""
        start = self.text.find(b"<" + tag, self.start, self.end)
        content = self.text.find(b">", start, self.end) + 1
        if start < 0 or content == 0:
            return None
        end = self.text.find(b"<", content)
        return self.text[start:content], self.text[content:end]

    def leaves(self, tag: bytes) -> dict[bytes, bytes]:
        """The text of each childless element inside the first such element."""
        start = self.text.find(b"<" + tag, self.start, self.end)
        end = self.text.find(b"</" + tag, start, min(self.end, start + _MAX_MARKUP_BYTES))
        return dict(_LEAF.findall(self.text, start, end)) if 0 <= start < end else {}


def parse(data: Buffer, recipe: str | None) -> Candidate:
    text = bytes(data)
    if text.rfind(b"</phcf") < 0:
        raise Refusal("truncated (no closing </phcf>); copy it again")
    sections = _sections(text)
    fold = _optimised(sections)
    head, best = _Span(text, 0, len(text)).leaves(b"head"), fold.leaves(b"BestValues")

    profile = _rows(fold, b"Profile")
    subints, subbands = _rows(fold, b"SubIntegrations"), _rows(fold, b"SubBands")
    if subints is None:
        subints = profile
    if subints is None:
        raise Refusal("holds no fold (its section has no profile or sub-integrations)")
    centre, bandwidth = _number(head, b"CentreFreq"), _number(head, b"BandWidth")
    freqs = None
    if subbands is not None and len(subbands) > 1 and centre and bandwidth:
        nsub = len(subbands)
        freqs = centre + abs(bandwidth) / nsub * np.arange((1 - nsub) / 2, nsub / 2)
        subbands = subbands[::-1] if bandwidth < 0 else subbands

    topo, bary = (_positive(best, tag) for tag in (b"TopoPeriod", b"BaryPeriod"))
    return Candidate(
        subints=subints,
        subbands=None if freqs is None else subbands,
        freqs=freqs,
        profile=(subints if profile is None else profile).astype(np.float64).sum(axis=0),
        period=topo or bary or 0.0,
        # Pipelines that do search in acceleration leave no usable value in this section.
        pdot=0.0 if _number(best, b"Accn") == 0 else None,
        frame=TOPOCENTRIC if topo else BARYCENTRIC,
        period_bary=bary,
        dm=_number(best, b"Dm"),
        snr=_number(best, b"Snr"),
        tobs=_positive(head, b"ObservationLength"),
        ra=_number(head, b"RA"),
        dec=_number(head, b"Dec"),
        mjd=_positive(head, b"MjdStart"),
        source=_text(head, b"SourceID"),
        telescope=_text(head, b"Telescope"),
        beam=_text(head, b"Beam"),
        recipe_vectors=_recipe_vectors(recipe, sections, fold, profile),
    )


def _sections(text: bytes) -> list[tuple[bytes, _Span]]:
    """Each section's lower-case name and extent."""
    names, starts = [], []
    for match in _SECTION.finditer(text):
        names.append((match[1] or b"").lower())
        starts.append(match.start())
        if len(names) > _MAX_SECTIONS:
            raise Refusal(f"past the limit of {_MAX_SECTIONS} sections")
    ends = [*starts[1:], len(text)]
    return [(name, _Span(text, *span)) for name, *span in zip(names, starts, ends, strict=False)]


def _optimised(sections: list[tuple[bytes, _Span]]) -> _Span:
    """The variants order their sections differently, so go by content."""
    for name, section in reversed(sections):
        if b"pdmp" in name:
            return section
    for _, section in reversed(sections):
        if section.element(b"Profile"):
            return section
    raise Refusal("holds no fold (no section has a profile)")


def _text(leaves: dict[bytes, bytes], tag: bytes) -> str:
    return leaves.get(tag, b"").decode(errors="replace").strip()


def _number(leaves: dict[bytes, bytes], tag: bytes) -> float | None:
    text = leaves.get(tag, b"").strip()
    try:
        return float(text) if text else None
    except ValueError:
        raise Refusal(f"damaged: its {tag.decode()} is not a number") from None


def _positive(leaves: dict[bytes, bytes], tag: bytes) -> float | None:
    number = _number(leaves, tag)
    return number if number is not None and number > 0 else None


def _hex_values(tag: bytes, digits: bytes) -> FloatArray:
    try:
        values = unhexlify(digits.translate(None, b" \t\r\n"))
    except ValueError:
        raise Refusal(f"damaged: its {tag.decode()} is not hexadecimal") from None
    return np.frombuffer(values, np.uint8).astype(np.float32)


def _rows(section: _Span, tag: bytes) -> FloatArray | None:
    """A panel as its stored values, 0 to 255: the stated minimum and maximum are too coarse."""
    element = section.element(tag)
    if element is None:
        return None
    attributes = dict(_ATTRIBUTE.findall(element[0], 0, _MAX_MARKUP_BYTES))
    nrow, nbin = int(attributes.get(b"nSub", 1)), int(attributes.get(b"nBins", 0))
    if nrow == 0:
        return None
    check_shape(nrow, 1, nbin)
    values = _hex_values(tag, element[1])
    if len(values) != nrow * nbin:
        raise Refusal(f"damaged: its {tag.decode()} has {len(values):,} of {nrow * nbin:,} values")
    return values.reshape(nrow, nbin)


def _recipe_vectors(
    recipe: str | None, sections: list[tuple[bytes, _Span]], fold: _Span, profile: FloatArray | None
) -> dict[str, tuple[FloatArray, FloatArray]]:
    """The published HTRU2 table used the search's DM curve; PulsarFeatureLab takes the fold's."""
    if recipe not in ("htru2", "featurelab"):
        return {}
    section = dict(sections).get(b"fft") if recipe == "htru2" else fold
    block = section and section.element(b"DataBlock")
    if block is None or profile is None or not block[1].strip():
        refuse_recipe(recipe, "a PHCX file without that recipe's DM curve")
        return {}
    curve = _hex_values(b"DataBlock", block[1])
    return {recipe: (profile[0].astype(np.float64), curve.astype(np.float64))}
