"""Why each signal stands where it does: its evidence, in words."""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.sifting import parameters as model
from psrvet.sifting.order import Summary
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


def reasons(summary: Summary, noun: str, **columns: np.ndarray | Sequence[str]) -> list[str]:
    """`columns` are what the words need beside the summary. A detection is called a `noun`."""
    columns |= summary._asdict()
    cells = (each.tolist() if isinstance(each, np.ndarray) else each for each in columns.values())
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))
    return ["; ".join(_clauses(SimpleNamespace(**row), noun)) for row in rows]


def _clauses(signal: Any, noun: str) -> Iterator[str]:
    if signal.rfi:
        yield f"RFI: {_against(signal.evidence)}"
    else:
        if signal.known:
            yield f"known pulsar {signal.known}"
        yield _strength(signal, noun)
        if signal.ratio != "1":
            yield f"its best {noun} is at {signal.ratio} times this period"
        if signal.harmonics:
            yield f"{signal.harmonics} harmonic{'s' * (signal.harmonics > 1)}"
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
    if signal.dm > _BEYOND_GALAXY * signal.dm_galaxy:
        yield f"DM is {signal.dm / signal.dm_galaxy:.1f} times the Galaxy's"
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
