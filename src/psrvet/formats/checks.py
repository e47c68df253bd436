"""What the fold parsers share: the limits on a file, and the ways to refuse one."""

import math
import mmap

Buffer = bytes | bytearray | mmap.mmap

MIB = 1 << 20
MAX_GUNZIPPED_BYTES = 1024 * MIB
MAX_AXIS = 1 << 16
MAX_PANEL_VALUES = 1 << 23
MAX_PROFILES = 1 << 22

EMPTY = "empty file"
UNKNOWN_FORMAT = "not a candidate in a known format"
NOT_A_PLOT = "a picture, but not a fold's plot"
NO_CANDIDATE = (EMPTY, UNKNOWN_FORMAT, NOT_A_PLOT)
"""How the causes start that show no sign of a candidate."""


class Refusal(Exception):
    """The cause for which a file cannot be read. The reader adds the file's name."""


class NotACandidate(Refusal):
    """The file turned out to be something else, such as a plot."""


def unpacked_limit(packed_bytes: int) -> int:
    """How much a compressed file may unpack to. Noise barely packs, so no fold comes near it."""
    return min(MAX_GUNZIPPED_BYTES, max(64 * MIB, 16 * packed_bytes))


def check_shape(nsubint: int, nchan: int, nbin: int) -> None:
    """Refuse a fold that is empty or past the limits, before anything is allocated for it."""
    if min(nsubint, nchan, nbin - 1) < 1:
        cause = "holds no fold"
    elif max(nsubint, nchan, nbin) > MAX_AXIS:
        cause = f"past the limit of {MAX_AXIS:,} on each axis"
    elif max(nsubint, nchan) * nbin > MAX_PANEL_VALUES:
        cause = f"past the limit of {MAX_PANEL_VALUES:,} values in a panel"
    elif nsubint * nchan > MAX_PROFILES:
        cause = f"past the limit of {MAX_PROFILES:,} profiles"
    else:
        return
    raise Refusal(f"{cause} ({nsubint:,} sub-integrations, {nchan:,} channels, {nbin:,} bins)")


def check_length(data: Buffer, needed: int, *, exact: bool = False) -> None:
    """`exact` is for the formats whose only proof of being whole is their length."""
    if len(data) < needed:
        raise Refusal(f"truncated ({len(data):,} of {needed:,} bytes); copy or fold it again")
    if exact and len(data) > needed:
        raise Refusal(f"damaged: {len(data):,} bytes where its header implies {needed:,}")


def c_string(field: bytes | bytearray) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")


def telescope_name(text: str) -> str:
    """Empty for the words that programs write where they know none."""
    return "" if text.strip(" *").lower() in ("", "unknown", "unset") else text.strip()


def positive(number: float | None) -> float | None:
    """Programs write 0 or -1 for a time or a period that they do not know."""
    return number if number is not None and number > 0 else None


def finite(text: str | bytes) -> float | None:
    """The number that a text spells, if it is a finite one."""
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None
