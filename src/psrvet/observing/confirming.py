"""`psrvet.confirm`: whether new folds show the signals of a follow-up folder."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC
from psrvet.errors import ReadError, UsageError
from psrvet.files.discovery import as_strings, find_all
from psrvet.files.locations import load, split
from psrvet.files.run_folder import refresh
from psrvet.folds.refine import cleaned
from psrvet.observing.entries import COVERS_IT, PAGE, REFOLDS, SHORTLIST
from psrvet.observing.observations import Observation
from psrvet.observing.verdicts import CONFIRMING_CHANCE, Look
from psrvet.output import PathLike, check_outputs
from psrvet.physics.budget import SIGMAS
from psrvet.physics.spin import pdot_of
from psrvet.progress import progress_bar
from psrvet.review.shortlist import shortlist_page
from psrvet.sifting.detections import Detections
from psrvet.sifting.odds import compare
from psrvet.sifting.parameters import DM_OFFSET, MAYBE, MERGE
from psrvet.sifting.ratios import ratio_texts
from psrvet.tables import followups
from psrvet.tables.followups import Confirmations, Refolds, Shortlist, rows_of, table_of
from psrvet.tables.store import read_as
from psrvet.tables.writing import save, table_kind

UNREADABLE = "cannot be read"

_MOST_RIVALS = 3
_CONFIRMATIONS = table_kind(Confirmations, "a table of confirmations")


def confirm(
    folder: PathLike,
    folds: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    overwrite: bool = False,
) -> Confirmations:
    """Look for the signals of `psrvet.followup`'s `folder` in folds of other data.

    `folds` are files, folders or tar archives. The table has a row for each fold, whose `verdict`
    is `confirmed`, `not detected`, or why the fold cannot say. If it is saved to `output`, the
    folder's shortlist shows it too.
    """
    folder = Path(folder)
    if not (folder / SHORTLIST).is_file():
        raise UsageError(f"{folder}: has no {SHORTLIST}; give the folder that followup wrote")
    locations = find_all(list(as_strings(folds)))
    inputs = [str(folder / SHORTLIST), str(folder / REFOLDS), *(split(x)[0] for x in locations)]
    check_outputs((output, _CONFIRMATIONS), inputs=inputs, overwrite=overwrite)
    signals, rows = _Signals(folder), []
    with progress_bar("Confirming", len(locations)) as advance:
        for location in locations:
            rows.append({"path": str(location)} | signals.judged(location))
            advance(1)
    table = table_of(Confirmations, rows)
    if output is not None:
        save([table], output)
        earlier = followups.usual_confirmations([folder / PAGE])
        checks = followups.confirmations_by_name([table, *earlier])
        refresh(folder, PAGE, "followup", lambda: shortlist_page(signals.table, checks))
    return table


class _Signals:
    """Those of a follow-up folder, and the beams in which they were found."""

    def __init__(self, folder: Path) -> None:
        table = read_as(Shortlist, folder / SHORTLIST, ("name", "period", "period_max"))
        self.table, self._rows = table, [SimpleNamespace(**row) for row in rows_of(table)]
        # An acceleration to search gives a signal the wide orbit that its ranges allow for.
        orbit = {"pdot": pdot_of(table.period, table.acceleration_max), "pdot_err": 0}
        self._starts = np.where(table.tobs > 0, table.mjd, table.pepoch)
        self._detections = Detections.of(vars(table) | orbit | {"score": 1, "mjd": self._starts})
        self._sightings, refolds = defaultdict(list), Refolds()
        if (folder / REFOLDS).exists():  # Version 0.2.0 wrote none.
            refolds = read_as(Refolds, folder / REFOLDS, ("name", "why", "mjd"))
        for row in rows_of(refolds):
            if row["why"] != COVERS_IT:
                self._sightings[row["name"]].append(Observation.of(row, {"frame": TOPOCENTRIC}))

    def judged(self, location: str) -> dict[str, Any]:
        """A fold's row of the table."""
        try:
            fold = cleaned(load(location))
        except ReadError as error:
            return {"verdict": f"{UNREADABLE}: {error.cause}"}
        seen = Observation.of_fold(fold, location)
        odds, ratios = compare(self._detections, _detections(seen, len(self._rows)))
        # Any period is near some ratio, so a harmonic needs more evidence.
        margins = odds - np.where(ratios == 1, MAYBE, MERGE)
        rows: list[dict[str, Any]] = []
        for index in np.argsort(-margins)[: min((margins > 0).sum(), _MOST_RIVALS)]:
            signal, (harmonic,) = self._rows[index], ratio_texts(ratios[[index]])
            lead = Observation(mjd=self._starts[index], tobs=signal.tobs)
            row = Look(seen, signal, self._sightings[signal.name] or [lead]).at(fold, ratios[index])
            rows.append(row | {"name": signal.name, "harmonic": harmonic})
        # Of signals that are alike, a pulse tells which it is.
        rows.sort(key=lambda row: row.get("chance", 1) > CONFIRMING_CHANCE)
        best = rows[0] if rows else {"verdict": "matches no signal"}
        return best | {"mjd": seen.start, "beam": seen.beam, "frame": seen.frame}


def _detections(seen: Observation, count: int) -> Detections:
    """A folding program that searched noise may have gone a turn off, and far in DM."""
    period = np.full(count, 1 / seen.folded.f0)
    errors = {"period_err": period**2 / seen.tobs / 2, "dm_err": (DM_OFFSET + seen.dm) / SIGMAS}
    facts = {name: getattr(seen, name) for name in ("dm", "ra", "dec", "mjd", "tobs")}
    frame = seen.frame == BARYCENTRIC if seen.frame else np.nan
    return Detections(period=period, score=1, barycentric=frame, **errors, **facts)
