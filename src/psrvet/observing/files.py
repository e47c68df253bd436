"""The name and text of each file for some targets, and what could not be written."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from psrvet.candidate import BARYCENTRIC
from psrvet.observing.observations import NAN, Fold, Observation, not_known
from psrvet.observing.par_files import par_text, refold_par
from psrvet.observing.scripts import Names, Scripts
from psrvet.observing.targets import Target
from psrvet.physics.sky import degrees_apart, may_have_lost_its_sign

PAGE, SHORTLIST, REFOLDS = "shortlist.html", "shortlist.csv", "refolds.csv"
SHOWED_IT, COVERS_IT = "showed it", "covers it"

_FAR_FROM_CATALOGUE = 0.05
"""Degrees: half the beam of a large dish."""


@dataclass
class Entry:
    """One target of the shortlist."""

    name: str
    """Starts the names of its files. It does not depend on the target's place in the list."""
    target: Target
    par_files: list[str] = field(default_factory=list)
    refolds: list[dict[str, Any]] = field(default_factory=list)
    """Its rows of the table of folds to make."""
    notes: list[str] = field(default_factory=list)
    """What could not be written or had to be assumed, and why."""

    @property
    def beams(self) -> list[str]:
        """The script for each beam that shows it, the best beam's first."""
        return [fold["script"] for fold in self.refolds if fold["why"] == SHOWED_IT]

    def add_refold(self, script: str, why: str, observation: Observation, beam: Fold) -> None:
        spin = observation.topocentric
        period, pdot, pddot = spin.periods() if spin else (NAN, NAN, NAN)
        row = {"name": self.name, "script": script, "why": why, "mjd": observation.start}
        row |= {"tobs": observation.duration or NAN, "period": period, "pdot": pdot, "pddot": pddot}
        self.refolds.append(vars(beam) | row)

    def shortlist_row(self) -> dict[str, Any]:
        target, lead, first = self.target, self.target.lead, self.target.observations[0]
        pairs = {
            ("ra", "dec"): target.position or (NAN, NAN),
            ("known_ra", "known_dec"): target.known_position or (NAN, NAN),
            ("period_min", "period_max"): target.period_range,
            ("period_topo_min", "period_topo_max"): target.period_range_at_telescope,
            ("dm_min", "dm_max"): target.dm_range,
        }
        files = dict.fromkeys([*self.par_files, *(fold["script"] for fold in self.refolds)])
        return {
            "beams": 1,
            "epochs": 1,
            **target.row,
            **{name: value for pair in pairs.items() for name, value in zip(*pair, strict=True)},
            "name": self.name,
            "period": 1 / target.spin.f0,
            "duty": lead.duty * lead.ratio,
            "frame": BARYCENTRIC if target.is_barycentric else first.frame,
            "pepoch": target.spin.epoch if lead.has_date else NAN,
            "mjd": first.start,
            "dm": first.dm,
            "acceleration": target.acceleration,
            "acceleration_max": target.ranges.acceleration,
            "orbit": target.ranges.why,
            "known_separation": degrees_apart(target.position, target.known_position),
            "notes": "; ".join(self.notes),
            "files": " ".join(files),
        }


def followup_files(
    targets: Sequence[Target], scripts: Scripts
) -> tuple[list[Entry], dict[str, str]]:
    """An entry for each target, and the text of each file by its path within the folder."""
    names, pars = Names(), dict[str, str]()
    entries = [Entry(names.new(target.name), target) for target in targets]

    def keep(entry: Entry, stem: str, kind: str, text: str | None) -> str | None:
        if text is None:
            return None
        entry.par_files.append(name := f"{stem}.{kind}.par")
        pars[name] = text
        return name

    for entry in entries:
        target = entry.target
        observe = keep(entry, entry.name, "observe", _observe_par(target))
        entry.notes += _observing_notes(target, is_written=bool(observe))
        epochs = {}
        for observation in target.observations:
            stem = names.new(f"{entry.name}_{observation.start:.4f}")
            par = keep(entry, stem, "refold", refold_par(observation))
            epochs[observation.fold.pointing] = observation, par
            when = f"MJD {observation.start:.4f}: " if target.observations[1:] else ""
            entry.notes += [when + note for note in observation.notes]
            for beam in observation.beams:
                script = scripts.add(entry.name, observation, beam, par=par)
                entry.add_refold(script, SHOWED_IT, observation, beam)
        for beam in target.covering:
            observation, par = epochs.get(beam.pointing) or (target.expected_in(beam), observe)
            script = scripts.add(
                entry.name, observation, beam, par=par, search=beam.pointing not in epochs
            )
            entry.add_refold(script, COVERS_IT, observation, beam)
        if times := target.rival:
            observation = Observation(replace(target.lead, ratio=target.lead.ratio / times))
            script = scripts.add(f"{entry.name}_x{float(times):.3g}", observation)
            entry.add_refold(script, f"{times} x the period", observation, target.lead)
    return entries, pars | scripts.texts()


def _observe_par(target: Target) -> str | None:
    """A constant period, and the ranges to search about it. None without a position or a date."""
    if not (target.position and target.is_barycentric and target.lead.has_date):
        return None
    comments = [
        "to observe again. Search these ranges:",
        "period {:.10g} to {:.10g} s at the barycentre".format(*target.period_range),
        "  ({:.10g} to {:.10g} s at the telescope)".format(*target.period_range_at_telescope),
        f"acceleration within {target.ranges.acceleration:.3g} m/s^2 of zero",
        f"  ({target.ranges.why})",
    ]
    if math.isfinite(dm := target.observations[0].dm):
        comments.append("DM {:.2f} to {:.2f}".format(*target.dm_range))
    comments.append("The position is from the beams that show it, and good to part of a beam.")
    if target.known_position:
        known = "The catalogue has its pulsar at RA {:.5f}, Dec {:.5f} degrees."
        comments.append(known.format(*target.known_position))
    return par_text(comments, target.position, target.spin, dm)


def _observing_notes(target: Target, *, is_written: bool) -> Iterator[str]:
    first = target.observations[0]
    if not is_written:
        lacking = [what for what in first.missing if what in ("position", "date")]
        yield f"no ephemeris to observe again, because {not_known(lacking)}"
    elif not first.site and first.frame != BARYCENTRIC:
        yield "the ephemeris to observe again is barycentred from the centre of the Earth"
    if (apart := degrees_apart(target.position, target.known_position)) > _FAR_FROM_CATALOGUE:
        yield f"point at the catalogue's position, which is {apart:.2g} degrees away"
    elif target.known and not target.known_position:
        yield "its position is its beam's: give --catalogue for that of the known pulsar"
    if first.fold.is_prestos and may_have_lost_its_sign(first.fold.dec):
        yield "check the declination: older PRESTO drops the sign of one between -1 and 0"
