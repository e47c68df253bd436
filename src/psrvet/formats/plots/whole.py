"""Tell a whole diagnostic plot from an axis-free image of one panel, without reading its text."""

from pathlib import Path

import numpy as np
from PIL import Image

from psrvet.errors import ReadError
from psrvet.formats.checks import Refusal
from psrvet.formats.plots.extra import NEEDS_EXTRA, can_read_plots
from psrvet.formats.plots.pictures import decode

# No layout has room for its frames in fewer pixels.
_SHORTEST_SIDE, _LONGEST_SIDE = 100, 300


def is_whole_plot(path: str) -> bool:
    """A small image costs only its header. A file that cannot be opened is no plot."""
    if path.lower().removesuffix(".gz").endswith((".ps", ".eps")):
        return True
    try:
        with Image.open(path) as image:
            if min(image.size) < _SHORTEST_SIDE or max(image.size) < _LONGEST_SIDE:
                return False
        grey = np.asarray(decode(Path(path).read_bytes()).image.convert("L"))
    except (OSError, ValueError, Refusal, Image.DecompressionBombError):
        return False
    if can_read_plots():
        from psrvet.formats.plots.frames import find_layout
        from psrvet.formats.plots.layouts import LAYOUTS

        return find_layout(grey, LAYOUTS) is not None
    # Most of a plot is paper, and the pen is of the other extreme.
    shares = sorted([np.mean(grey < 8), np.mean(grey > 247)])
    if shares[0] > 0.002 and shares[1] > 0.5:
        raise ReadError(path, f"looks like a whole plot, and {NEEDS_EXTRA}")
    return False
