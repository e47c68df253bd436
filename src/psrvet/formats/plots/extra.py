"""Whether the libraries that read plots are installed."""

from functools import cache
from importlib.util import find_spec

from psrvet.errors import needs_extra

NEEDS_EXTRA = needs_extra("plots", "reading plots")


@cache
def can_read_plots() -> bool:
    return all(find_spec(module) for module in ("cv2", "pyspng"))
