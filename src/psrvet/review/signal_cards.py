"""What the report and the app show of a signal, beyond its lead fold: its beams and epochs."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from psrvet.candidate import SECONDS_A_DAY
from psrvet.drawing.beam_map import beam_map
from psrvet.drawing.facts import Facts, counted, period_text, position_text, printable
from psrvet.review.cards import table_card
from psrvet.sifting.ratios import ratio_texts
from psrvet.sifting.sifted import BeamMap, Epoch, epoch_spins
from psrvet.tables.followups import Check
from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import Signals

MOST_EPOCHS = 50
"""The brightest are listed. RFI may be in every pointing of a survey."""

_MJD_ZERO = datetime(1858, 11, 17)


class EpochLine(NamedTuple):
    """One observation, by its brightest fold."""

    row: int
    date: str
    mjd: str
    period: str
    ratio: str
    """Of that period to the signal's."""
    period_bary: str
    """The signal's own, with its error; as is the acceleration."""
    acceleration: str
    dm: str
    snr: str
    beams: int
    folds: int


@dataclass(frozen=True)
class SignalCard:
    """Every field but `beam_map` is plain text or numbers."""

    number: int | None
    """As in the table of `psrvet sift`, unless the user has removed it."""
    name: str
    status: str
    checks: Sequence[Check]
    """What `psrvet confirm` found in other data."""
    why: str
    extent: str
    """How many folds, beams and epochs."""
    facts: Facts
    beam_map: Markup | None
    """Of the lead's observation; None if that has one beam, or no positions."""
    epochs: list[EpochLine]
    unlisted_epochs: int


def listed_epochs(epochs: list[Epoch], snr: np.ndarray) -> list[Epoch]:
    brightest = np.argsort(-snr[[epoch.row for epoch in epochs]], kind="stable")
    return [epochs[index] for index in np.sort(brightest[:MOST_EPOCHS])]


def describe_signal(
    signals: Signals,
    at: int,
    beams: BeamMap,
    epochs: list[Epoch],
    folds: Ranked,
    checks: Mapping[str, Sequence[Check]] | None = None,
) -> SignalCard:
    """Of row `at`. `folds` has the brightest fold of each of the `epochs`; `checks` go by name."""
    lines, spins = [], epoch_spins(folds, signals.period[at])
    for index, ratio in enumerate(ratio_texts(folds.period / signals.period[at])):
        epoch, card = epochs[index], table_card(folds, index)
        mjd = "" if math.isnan(epoch.mjd) else f"{epoch.mjd:.4f}"
        period = period_text(folds.period[index], digits=8)
        barycentric = period_text(spins.period[index], 8, spins.period_err[index])
        acceleration = _acceleration_text(spins.acceleration[index], spins.acceleration_err[index])
        numbers = (
            period,
            ratio,
            barycentric,
            acceleration,
            card.dm,
            card.snr,
            epoch.beams,
            epoch.folds,
        )
        lines.append(EpochLine(epoch.row, date_text(epoch.mjd), mjd, *numbers))
    sizes = {"fold": signals.folds[at], "beam": signals.beams[at], "epoch": signals.epochs[at]}
    best = None if signals.rfi[at] else (signals.ra[at], signals.dec[at])
    return SignalCard(
        number=int(signals.signal[at]) if signals.signal[at] > 0 else None,
        name=printable(signals.name[at]),
        status=printable(signals.status[at]),
        checks=(checks or {}).get(signals.name[at], ()),
        why=printable(signals.why[at]),
        extent=", ".join(counted(int(size), noun) for noun, size in sizes.items() if size > 0),
        facts=_facts(signals, at),
        beam_map=beam_map(beams.ra, beams.dec, beams.snr, best),
        epochs=lines,
        unlisted_epochs=int(np.fmax(signals.epochs[at] - len(lines), 0)) if lines else 0,
    )


def _acceleration_text(value: float, error: float) -> str:
    if math.isnan(value):
        return "?"
    return f"{value:z.4g}{f' ± {error:.2g}' * bool(error > 0)} m/s²"


def _facts(signals: Signals, at: int) -> Facts:
    facts = []
    ra, dec = signals.ra[at], signals.dec[at]
    if signals.beams[at] > 1 and not signals.rfi[at] and np.isfinite(ra + dec):
        facts.append(("Best position", " ".join(position_text(ra, dec))))
    if signals.nearest[at]:
        differences = (
            ("{:.3g}\N{PRIME} away", 60 * signals.nearest_separation[at]),
            ("period {:+.3g} ms", 1e3 * signals.nearest_period[at]),
            ("DM {:+.1f}", signals.nearest_dm[at]),
        )
        known = [form.format(value) for form, value in differences if np.isfinite(value)]
        facts.append(("Nearest known", ", ".join([printable(signals.nearest[at]), *known])))
    if np.isfinite(signals.dm_galaxy[at]):
        facts.append(("Galaxy's DM", f"{signals.dm_galaxy[at]:.0f} pc/cm³"))
    return facts


def date_text(mjd: float, form: str = "%Y-%m-%d %H:%M", unknown: str = "no date") -> str:
    with suppress(ValueError, OverflowError):
        return format(_MJD_ZERO + timedelta(seconds=round(mjd * SECONDS_A_DAY)), form)
    return unknown
