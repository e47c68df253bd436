"""What the fold parsers share: the limits on a file, and the ways to refuse one."""

import mmap

Buffer = bytes | bytearray | mmap.mmap

MIB = 1 << 20
MAX_FILE_BYTES = {
    "pfd": 4096 * MIB,
    "psrfits": 4096 * MIB,
    "timer": 4096 * MIB,
    "npz": 256 * MIB,
    "plots": 64 * MIB,
    "phcx": 32 * MIB,
    "riptide": 16 * MIB,
}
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


def check_length(data: Buffer, needed: int) -> None:
    if len(data) < needed:
        raise Refusal(f"truncated ({len(data):,} of {needed:,} bytes); copy or fold it again")


def check_exact_length(data: Buffer, expected: int) -> None:
    """For the formats whose only proof of being whole is their length."""
    check_length(data, expected)
    if len(data) > expected:
        raise Refusal(f"damaged: {len(data):,} bytes where its header implies {expected:,}")


def c_string(field: bytes | bytearray) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")


def telescope_name(text: str) -> str:
    """Empty for the words that programs write where they know none."""
    return "" if text.strip(" *").lower() in ("", "unknown", "unset") else text.strip()


def refuse_recipe(recipe: str | None, format_title: str) -> None:
    """Refuse Lyon's recipes for a file that does not hold their raw vectors."""
    if recipe == "htru2":
        raise Refusal(f"the htru2 recipe needs an HTRU .phcx.gz file, and this is {format_title}")
    if recipe == "featurelab":
        raise Refusal(
            "the featurelab recipe needs a PHCX file or a .pfd with sub-bands, "
            f"and this is {format_title}"
        )
