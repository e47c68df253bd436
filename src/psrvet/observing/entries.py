"""What a follow-up folder holds for one signal: its ephemerides, its folds and its rows."""

from collections.abc import Iterator
from dataclasses import replace
from math import nan
from typing import Any

from psrvet.candidate import BARYCENTRIC
from psrvet.observing.commands import Refold
from psrvet.observing.notes import folding_notes, observing_notes
from psrvet.observing.observations import Observation
from psrvet.observing.par_files import observe_par, refold_par
from psrvet.observing.targets import Target
from psrvet.physics.beam import Beam
from psrvet.physics.sky import degrees_apart
from psrvet.sifting.naming import unique

PAGE, SHORTLIST, REFOLDS = "shortlist.html", "shortlist.csv", "refolds.csv"
SHOWED_IT, COVERS_IT = "showed it", "covers it"


class Entry:
    """A signal. Its `name` starts those of its files, and `known` is the catalogue's position."""

    def __init__(self, name: str, target: Target, known: tuple[float, float] | None = None) -> None:
        self.name, self._cells, lead = name, dict(target.cells), target.observations[0]
        if known:
            apart = degrees_apart(Beam.of(self._cells).position, known)
            self._cells.update(known_ra=known[0], known_dec=known[1], known_separation=apart)
        self.pars: dict[str, str] = {}
        """The text of each ephemeris, by its file's name."""
        self.refolds: list[Refold] = []
        self.notes = list(observing_notes(lead, self._cells))
        """What could not be written or had to be assumed, and why."""

        steady_par, epochs = self._keep(f"{name}.observe.par", observe_par(self._cells)), {}
        dates = unique(f"{seen.start:.4f}" for seen in target.observations)
        for seen, date in zip(target.observations, dates, strict=True):
            epochs[seen.pointing] = seen, self._keep(f"{name}_{date}.refold.par", refold_par(seen))
            when = f"MJD {date}: " if dates[1:] else ""
            self.notes += [when + note for note in folding_notes(seen)]
        for why, beams in {SHOWED_IT: target.showing, COVERS_IT: target.covering}.items():
            for beam in beams:
                seen, par = epochs.get(beam.pointing) or (self._expected_in(beam, lead), steady_par)
                self.refolds.append(Refold(name, seen, beam, beam.pointing not in epochs, par, why))
        if times := target.rival:
            seen = replace(lead, ratio=lead.ratio / times)
            why = f"{times} x the period"
            self.refolds.append(Refold(f"{name}_x{float(times):.3g}", seen, seen, why=why))

    @property
    def par_files(self) -> list[str]:
        return list(self.pars)

    @property
    def beams(self) -> list[str]:
        """The script for each beam that shows it, the best beam's first."""
        return [each.script for each in self.refolds if each.why == SHOWED_IT]

    def shortlist_row(self) -> dict[str, Any]:
        files = dict.fromkeys([*self.pars, *(each.script for each in self.refolds)])
        own = {"name": self.name, "notes": "; ".join(self.notes), "files": " ".join(files)}
        return self._cells | own

    def refold_rows(self) -> Iterator[dict[str, Any]]:
        for each in self.refolds:
            seen = each.observation
            period, pdot, pddot = seen.topocentric.periods() if seen.topocentric else (nan,) * 3
            row = {"name": self.name, "script": each.script, "why": each.why, "mjd": seen.start}
            row |= {"tobs": seen.duration or nan, "period": period, "pdot": pdot, "pddot": pddot}
            yield vars(each.beam) | row

    def _expected_in(self, beam: Observation, lead: Observation) -> Observation:
        """As it would be in the data of another signal's fold, if it had no orbit."""
        cells, beam = self._cells, replace(beam, telescope=beam.telescope or lead.telescope)
        position = Beam.of(cells).position if cells["frame"] == BARYCENTRIC else None
        spin = beam.expected(1 / cells["period"], position)
        period, pdot, _ = spin.periods()
        pulse = {"period": period, "pdot": pdot, "dm": lead.dm, "duty": cells["duty"]}
        return Observation.of(pulse, {"pepoch": spin.epoch}, vars(Beam.of(vars(beam))))

    def _keep(self, file: str, text: str | None) -> str | None:
        if text:
            self.pars[file] = text
        return text and file
