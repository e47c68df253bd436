"""Birdie lists: the frequencies of known RFI, as PRESTO and peasoup take them."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from psrvet.errors import TableError
from psrvet.formats.delimited import text_lines
from psrvet.output import PathLike

PRESTO_SUFFIXES = (".zaplist", ".birds")
"""Their widths are whole widths. Any other list is peasoup's, which gives half the width."""
MAX_BIRDIES = 1_000_000


class Birdie(NamedTuple):
    """RFI that lies within `half_width` of `frequency`, both in Hz."""

    frequency: float
    half_width: float
    barycentric: bool = False


def read_birdies(path: PathLike) -> list[Birdie]:
    """Every line of a `.zaplist`, a `.birds` file or peasoup's list, and each harmonic listed."""
    path = os.fspath(path)
    is_prestos = path.lower().endswith(PRESTO_SUFFIXES)
    birdies: list[Birdie] = []
    for number, line in enumerate(text_lines(path), 1):
        text = line.partition("#")[0].strip()
        # "P" names a catalogued pulsar, which is no RFI.
        if not text or (is_prestos and text.startswith("P")):
            continue
        try:
            birdies += _harmonics(text, 0.5 if is_prestos else 1.0)
        except ValueError:
            raise TableError(
                f"{path}, line {number}: {text[:40]!r} is not a birdie; "
                "give its frequency and width in Hz, separated by a space"
            ) from None
        if len(birdies) > MAX_BIRDIES:
            raise TableError(f"{path}: lists more than {MAX_BIRDIES:,} birdies")
    return birdies


def _harmonics(line: str, to_half_width: float) -> Iterator[Birdie]:
    """Of `[B] frequency width [harmonics [grow [barycentric]]]`."""
    frequency, width, *options = map(float, line.removeprefix("B").split())
    count, grows, barycentric = options + [1.0, 0.0, 0.0][len(options) :]
    if not (0 < frequency < math.inf and 0 <= width < math.inf and 0 <= count <= MAX_BIRDIES):
        raise ValueError(line)
    for harmonic in range(1, max(int(count), 1) + 1):
        half_width = width * to_half_width * (harmonic if grows else 1)
        yield Birdie(frequency * harmonic, half_width, bool(barycentric) or line.startswith("B"))


def birdie_files(birdies: Sequence[Birdie]) -> dict[str, str]:
    """Topocentric lists, by name: for `zapbirds -zap -zapfile`, and for `peasoup -z`."""
    whole = "".join(f"{each.frequency:.9f} {2 * each.half_width:.9f}\n" for each in birdies)
    half = "".join(f"{each.frequency:.9f} {each.half_width:.9f}\n" for each in birdies)
    return {"birdies.zaplist": f"# Frequency (Hz), whole width (Hz)\n{whole}", "birdies.txt": half}
