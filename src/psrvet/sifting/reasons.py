"""Why each signal stands where it does, in words."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.sifting.detections import ratios
from psrvet.sifting.findings import Doubt, Rfi
from psrvet.sifting.order import LOWEST_DM, Summary
from psrvet.sifting.sightings import Sightings

_RFI = {
    Rfi.FLAT: "RFI: does not fade over beams too far apart for one source",
    Rfi.SCATTERED: "RFI: one period at DMs that disagree",
    Rfi.ALL_OVER: "RFI: its period is seen all over the sky",
    Rfi.LISTED: "RFI: its period is on your list",
}
_DOUBTS = {
    Doubt.FAR_BEAM: "may be RFI: bright in a far beam too",
    Doubt.OTHER_DM: "may be RFI: at the period of brighter RFI, but another DM",
    Doubt.ELSEWHERE: "may be RFI: its period is seen in other directions too",
}
_BEYOND_GALAXY = 1.5


def reasons(
    seen: Sightings, whole: Summary, rows: slice, known: list[str], dm_galaxy: np.ndarray
) -> list[str]:
    """For these `rows` of the summary."""
    signals = whole.part(rows)
    best = signals.brightest
    ratio = ratios().nearest(
        seen.log_period[best] - seen.log_period[whole.brightest[signals.maybe]]
    )[0]
    columns = signals._asdict() | {
        "ratio": ratio,
        "dm_galaxy": dm_galaxy,
        **{
            name: getattr(seen, name)[best]
            for name in ("snr", "dm", "harmonics", "in_pointing", "is_adjacent", "is_compact")
        },
        "lit": seen.beams[best],
    }
    names = [*columns, "known"]
    cells = zip(*(values.tolist() for values in columns.values()), known, strict=True)
    return [
        "; ".join(_clauses(SimpleNamespace(**dict(zip(names, row, strict=True))))) for row in cells
    ]


def _clauses(signal: Any) -> Iterator[str]:
    if signal.rfi:
        yield _RFI[signal.rfi]
        if signal.in_pointing > 1:
            yield f"in {signal.lit} of {signal.in_pointing} beams"
        if signal.epochs > 1:
            yield f"in {signal.epochs} observations"
        return
    if signal.known:
        yield f"known pulsar {signal.known}"
    strength = f" with S/N {signal.snr:.1f}" if signal.snr > 1 else ""
    if signal.score >= PASS_SCORE:
        yield f"passes{strength}"
    else:
        yield f"{'scores low but is unusual' if signal.is_unusual else 'does not pass'}{strength}"
    if signal.harmonics:
        yield f"{signal.harmonics} harmonic{'s' * (signal.harmonics > 1)}"
    if signal.in_pointing > 1:
        beams = f"{signal.lit} of {signal.in_pointing} beams"
        together = "together " * signal.is_adjacent
        yield f"fades from a centre over {beams}" if signal.is_compact else f"{together}in {beams}"
    if signal.epochs > 1:
        chance = f" (chance {signal.chance:.1g})" if signal.chance == signal.chance else ""
        yield f"seen in {signal.epochs} epochs{chance}"
    if signal.maybe >= 0:
        ratio = ratios().text(signal.ratio)
        at = "" if ratio == "1" else f" at {ratio} times its period"
        yield f"may be signal {signal.maybe + 1}{at}"
    if signal.doubt and not signal.known:
        yield _DOUBTS[signal.doubt]
    if signal.dm < LOWEST_DM:
        yield "DM is near 0"
    if signal.dm > _BEYOND_GALAXY * signal.dm_galaxy:
        yield f"DM is {signal.dm / signal.dm_galaxy:.1f} times the Galaxy's"
    if signal.is_outside:
        yield "DM is outside the range"
