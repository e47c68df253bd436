"""Why each signal stands where it does: its evidence, in words."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.sifting import parameters as model
from psrvet.sifting.rfi import Cause

_CAUSES = {
    Cause.BEAMS: "does not fade over the beams as one source would",
    Cause.DMS: "one period at DMs that disagree",
    Cause.ELSEWHERE: "its period is seen in other directions too",
    Cause.HARMONIC: "at the period of other RFI, or a harmonic of it",
    Cause.MAINS: "at a harmonic of the mains",
    Cause.LISTED: "its period is on your list",
    Cause.NO_DM: "DM is near 0",
    Cause.TOO_FAST: "faster than any known pulsar",
}
_BEYOND_GALAXY = 1.5
"""The Galaxy's model is seldom wrong by this factor."""


def reasons(noun: str, **columns: np.ndarray) -> list[str]:
    """`columns` are the summary's, and what else the words need. A detection is called a `noun`."""
    cells = zip(*(values.tolist() for values in columns.values()), strict=True)
    rows = (SimpleNamespace(**dict(zip(columns, row, strict=True))) for row in cells)
    return ["; ".join(_clauses(row, noun)) for row in rows]


def _clauses(signal: Any, noun: str) -> Iterator[str]:
    if signal.rfi:
        yield f"RFI: {_against(signal.evidence)}"
    else:
        if signal.known:
            yield f"known pulsar {signal.known}"
        yield _strength(signal, noun)
        if signal.ratio != "1":
            yield f"its best {noun} is at {signal.ratio} times this period"
        if signal.harmonics > 1:
            yield f"{signal.harmonics - 1} harmonic{'s' * (signal.harmonics > 2)}"
    if signal.in_epoch > 1:
        fades = signal.evidence[Cause.BEAMS] <= -model.MERGE and not signal.rfi
        how = "fades from a centre over" if fades else "in"
        yield f"{how} {signal.lit} of {signal.in_epoch} beams"
    if signal.epochs > 1:
        is_stated = signal.chance == signal.chance and not signal.rfi
        yield f"seen in {signal.epochs} epochs" + f" (chance {signal.chance:.1g})" * is_stated
    if signal.rfi:
        return
    if signal.maybe >= 0:
        at = f" at {signal.maybe_ratio} times its period" * (signal.maybe_ratio != "1")
        yield f"may be signal {signal.maybe + 1}{at}"
    if sum(signal.evidence) >= model.MERGE / 2:
        yield f"may be RFI: {_against(signal.evidence)}"
    if signal.over_galaxy > _BEYOND_GALAXY:
        yield f"DM is {signal.over_galaxy:.1f} times the Galaxy's"
    if signal.is_outside:
        yield "DM is outside the range"


def _against(evidence: list[float]) -> str:
    """The strongest cause, and any other that is strong."""
    first, *others = sorted(Cause, key=evidence.__getitem__, reverse=True)
    causes = [first, *(cause for cause in others if evidence[cause] >= model.MERGE)]
    return "; ".join(map(_CAUSES.__getitem__, causes))


def _strength(signal: Any, noun: str) -> str:
    snr = f" with S/N {signal.lead_snr:.1f}" * (signal.lead_snr > 0)
    if noun != "fold":
        return f"found{snr}"
    if signal.lead_score >= PASS_SCORE:
        return f"passes{snr}"
    if signal.score >= PASS_SCORE:
        return f"does not pass{snr}, but another of its folds does"
    if not signal.is_unusual:
        return f"does not pass{snr}"
    if signal.lead_snr >= SIGNIFICANT_SNR:
        return f"scores low but is unusual{snr}"
    return "scores low, but is unusual in part of the data"
