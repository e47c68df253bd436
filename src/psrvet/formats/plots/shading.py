"""From the colours of a panel to its values."""

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.formats.plots.description import Box
from psrvet.formats.plots.sheet import Sheet

VIRIDIS = (
    (68, 1, 84), (71, 44, 123), (58, 82, 139), (44, 114, 142), (32, 144, 140),
    (40, 174, 127), (94, 201, 97), (173, 220, 48), (253, 231, 36),
)  # fmt: skip

_LUMA = (0.299, 0.587, 0.114)
# The median distance of pixels from the colour map. Shrinking and JPEG blend its colours.
_OFF_THE_MAP = 40
_SAMPLES_A_SIDE = 16


def has_usual_colours(sheet: Sheet, panel: Box) -> bool:
    """False for another colour map, and for what may be a negative, as dark modes make."""
    stops = np.array(sheet.layout.colours, float)
    if sheet.match.dark and not np.ptp(stops, axis=1).any():
        return False
    places = np.linspace(0, len(stops) - 1, 64)
    colours = np.column_stack([np.interp(places, range(len(stops)), each) for each in stops.T])
    corners = np.linspace(panel[:2], panel[2:], _SAMPLES_A_SIDE + 2)[1:-1].astype(int)
    pixels = sheet.pixels[corners[:, 1:], corners[:, 0], :3].reshape(-1, 1, 3)
    return bool(np.median(np.linalg.norm(pixels - colours, axis=2).min(axis=1)) < _OFF_THE_MAP)


def value_table(colours: tuple[tuple[int, int, int], ...]) -> FloatArray:
    """The value, from 0 to 1, of each level of luminance."""
    tones = np.array(colours) @ _LUMA
    order = tones.argsort()
    values = np.linspace(0, 1, len(tones))[order]
    return np.interp(np.arange(256), tones[order], values).astype(np.float32)


def pulse_sign(subints: FloatArray) -> int:
    """1 if the profile's sharpest feature rises, -1 if it dips."""
    profile = subints.sum(axis=0, dtype=float)
    skew, width = 0.0, 1
    while width <= max(len(profile) // 4, 1):
        skew += float(np.sum(profile**3))
        profile = (profile + np.roll(profile, width)) / np.sqrt(2)
        width *= 2
    return 1 if skew >= 0 else -1
