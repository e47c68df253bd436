"""A signal's S/N over the beams of one observation: north up, east to the left."""

import erfa
import numpy as np
from markupsafe import Markup

from psrvet.candidate import FloatArray
from psrvet.drawing.axes import round_values
from psrvet.drawing.panels import ACCENT, FRAME, INK, MUTED, PALETTE
from psrvet.drawing.svg import svg_element

MOST_BEAMS = 1000
"""Those that found the signal come first, and then the nearest."""

_SIDE, _KEY = 260, 24
_SMALLEST, _LARGEST, _HOLDS_A_NUMBER = 2.0, 30.0, 10.0
"""Radii in pixels."""
_UNITS = ((1.0, "°"), (1 / 60, "\N{PRIME}"), (1 / 3600, "\N{DOUBLE PRIME}"))


def beam_map(
    ra: FloatArray, dec: FloatArray, snr: FloatArray, best: tuple[float, float] | None = None
) -> Markup | None:
    """Degrees; `snr` is NaN in a beam that did not find the signal. A cross marks `best`.

    There is no map unless the beams lie in two places at least.
    """
    placed = np.isfinite(ra + dec)
    ra, dec, snr = ra[placed], dec[placed], snr[placed]
    if np.isnan(snr).all():
        return None
    centre = ra[brightest := np.nanargmax(snr)], dec[brightest]
    offsets = _offsets(ra, dec, centre)
    near = np.lexsort((np.abs(offsets), np.isnan(snr)))[:MOST_BEAMS]
    offsets, snr = offsets[near], snr[near]
    extent = max(np.ptp(offsets.real), np.ptp(offsets.imag))
    if extent < 1e-5:
        return None
    apart = np.abs(offsets[:, None] - offsets)
    spacing = np.median(np.where(apart > 1e-6, apart, extent).min(axis=1))
    radius = float(np.clip(_SIDE * spacing / (extent + spacing) / 2.1, _SMALLEST, _LARGEST))
    scale = (_SIDE - 2 * radius - 8) / extent
    middle = complex(*((part.min() + part.max()) / 2 for part in (offsets.real, offsets.imag)))

    def pixels(offset: complex) -> complex:
        return _SIDE * (0.5 + 0.5j) - (offset - middle) * scale

    peak = float(np.nanmax(snr))
    parts = [
        _beam(pixels(offsets[beam]), radius, snr[beam], peak)
        for beam in np.argsort(np.nan_to_num(snr, nan=-np.inf))
    ]
    if best is not None and np.isfinite(best).all():
        at = pixels(_offsets(np.array(best[:1]), np.array(best[1:]), centre)[0])
        cross = f"M{at.real - 5:.1f},{at.imag:.1f}h10m-5,-5v10"
        parts.append(f'<path d="{cross}" stroke="{ACCENT}" stroke-width="1.5"/>')
    return svg_element(_SIDE, _SIDE + _KEY, "S/N over the beams", parts + _key(scale, snr))


def _offsets(ra: FloatArray, dec: FloatArray, centre: tuple[float, float]) -> np.ndarray:
    """Degrees east + i north, true in distance and bearing from the centre, even at a pole."""
    ends = *np.radians(centre), np.radians(ra), np.radians(dec)
    return np.degrees(erfa.seps(*ends)) * 1j * np.exp(-1j * erfa.pas(*ends))


def _beam(at: complex, radius: float, snr: float, peak: float) -> str:
    circle = f'<circle cx="{at.real:.1f}" cy="{at.imag:.1f}" r="{radius:.1f}"'
    if np.isnan(snr):
        return f'{circle} fill="none" stroke="{FRAME}" stroke-width=".6"/>'
    # From 0, so that RFI which does not fade looks flat.
    shade = float(np.clip(snr / peak, 0.15, 1)) if peak > 0 else 0.15
    fill = "#" + PALETTE[round(0.9 * shade * (len(PALETTE) - 1))].tobytes().hex()
    circle += f' fill="{fill}"><title>S/N {snr:.1f}</title></circle>'
    if radius < _HOLDS_A_NUMBER:
        return circle
    # Off the middle, where the cross often is.
    place = f'x="{at.real:.1f}" y="{at.imag + (0.62 * radius if radius > 20 else 4):.1f}"'
    ink = "white" if shade > 0.5 else INK
    return f'{circle}<text {place} text-anchor="middle" fill="{ink}">{snr:.0f}</text>'


def _key(scale: float, snr: FloatArray) -> list[str]:
    widest = _SIDE / 5 / scale
    degrees, unit = next((each for each in _UNITS if widest >= each[0]), _UNITS[-1])
    length, y = round_values(0, widest / degrees, 2)[1], _SIDE + _KEY // 2
    end = 6 + length * degrees * scale
    low, high = f"{np.nanmin(snr):.0f}", f"{np.nanmax(snr):.0f}"
    span = high if low == high else f"{low} to {high}"
    return [
        f'<path d="M6,{y - 3}v3H{end:.1f}v-3" fill="none" stroke="{MUTED}"/>',
        f'<text x="{end + 5:.1f}" y="{y + 3}">{length:g}{unit}</text>',
        f'<text x="{_SIDE - 6}" y="{y + 3}" text-anchor="end">S/N {span}</text>',
    ]
