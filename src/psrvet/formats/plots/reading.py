"""From a plot's bytes to a Candidate."""

from typing import Any

import numpy as np

from psrvet.candidate import BARYCENTRIC, SECONDS_A_DAY, Candidate, FloatArray
from psrvet.folds.align import roll_left
from psrvet.formats.checks import Buffer, Refusal, check_shape
from psrvet.formats.plots.cells import read_panels
from psrvet.formats.plots.description import Numbers
from psrvet.formats.plots.layouts import LAYOUTS
from psrvet.formats.plots.pictures import decode
from psrvet.formats.plots.sheet import TOO_SMALL, Sheet, find_sheet
from psrvet.formats.sidecars import Sidecar, is_about
from psrvet.physics.dispersion import dispersion_delay

# Up to this many times a layout's smallest size, size is the likely cause of an unread period.
_MARGINAL = 1.6
# Over the speed of light: 3,000 m/s^2.
_MAX_ACCELERATION = 1e-5
_MAX_TURNS, _SHORTEST_SECONDS = 100, 60
_FROM_SIDECARS = (
    "period", "pdot", "pddot", "frame", "period_bary", "dm", "snr", "mjd", "mjd_bary", "tobs", "ra",
    "dec", "source", "telescope", "beam",
)  # fmt: skip


def read_plot(data: Buffer, sidecar: Sidecar | None) -> Candidate:
    sheet = find_sheet(decode(data), LAYOUTS)
    numbers = sheet.layout.numbers(sheet)
    fields = numbers.fields
    if fields.get("pdot") and not _is_possible_pdot(fields):
        fields["pdot"] = None
    if sidecar and (not fields["period"] or is_about(sidecar.period, fields["period"])):
        fields = _overruled(fields, sidecar)
    if not fields["period"]:
        raise _without_period(sheet)
    subints, *others = read_panels(sheet, numbers.nbin)
    rows, nbin = subints.shape
    check_shape(rows, len(others[0]) if others else 1, nbin)
    # Without a duration, the drift cannot be worked out, and is left in.
    turns = numbers.period_offset / fields["period"] ** 2 * (fields.get("tobs") or 0)
    subints = roll_left(subints, nbin * turns * (_centres(rows) - 0.5))
    if others and (freqs := _frequencies(sheet, numbers, len(others[0]))) is not None:
        delays = dispersion_delay(numbers.dm_offset, freqs) / fields["period"]
        fields |= {
            "subbands": roll_left(others[0], nbin * (delays - delays.mean())),
            "freqs": freqs,
        }
    return Candidate(subints=subints, from_plot=True, **fields)


def _is_possible_pdot(fields: dict[str, Any]) -> bool:
    """One that is too large for an orbit, and for a search of this length, lost its exponent."""
    period, tobs = fields["period"] or 0, fields.get("tobs") or _SHORTEST_SECONDS
    return bool(
        abs(fields["pdot"]) < _MAX_ACCELERATION * period + _MAX_TURNS * (period / tobs) ** 2
    )


def _overruled(printed: dict[str, Any], sidecar: Sidecar) -> dict[str, Any]:
    known = {name: value for name, value in sidecar._asdict().items() if value not in (None, "")}
    fields = printed | {name: known[name] for name in _FROM_SIDECARS if name in known}
    start = fields.get("mjd_bary" if fields.get("frame") == BARYCENTRIC else "mjd")
    if sidecar.pepoch and start and fields.get("tobs"):
        fields["epoch_fraction"] = (sidecar.pepoch - start) * SECONDS_A_DAY / fields["tobs"]
    return fields


def _without_period(sheet: Sheet) -> Refusal:
    name, width = sheet.layout.name, sheet.match.page.width
    if width < _MARGINAL * sheet.layout.smallest:
        return Refusal("no period: " + TOO_SMALL.format(name, width))
    return Refusal(f"no period: in this {name} plot it is missing, illegible or contradicted")


def _centres(count: int) -> FloatArray:
    return (np.arange(count) + 0.5) / count


def _frequencies(sheet: Sheet, numbers: Numbers, count: int) -> FloatArray | None:
    if numbers.band is None or not 9 <= min(numbers.band) <= max(numbers.band) <= 1e6:
        return None
    bottom, top = numbers.band
    centred = sheet.layout.subbands and sheet.layout.subbands.centred
    return np.linspace(bottom, top, count) if centred else bottom + (top - bottom) * _centres(count)
