"""The name and text of each file for some targets, and what could not be written."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

from psrvet.candidate import BARYCENTRIC
from psrvet.observing.observations import Fold, Observation, not_known
from psrvet.observing.par_files import par_text, refold_par
from psrvet.observing.scripts import Names, Scripts
from psrvet.observing.targets import Target
from psrvet.physics.sky import may_have_lost_its_sign

SHOWED_IT, COVERS_IT = "showed it", "covers it"


class Planned(NamedTuple):
    """One fold that a script makes."""

    script: str
    why: str
    observation: Observation
    beam: Fold


@dataclass
class Entry:
    """One target of the shortlist."""

    name: str
    """Starts the names of its files. It does not depend on the target's place in the list."""
    target: Target
    par_files: list[str] = field(default_factory=list)
    planned: list[Planned] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What could not be written or had to be assumed, and why."""

    @property
    def beams(self) -> list[str]:
        """The script for each beam that shows it, the best beam's first."""
        return [fold.script for fold in self.planned if fold.why == SHOWED_IT]


def followup_files(
    targets: Sequence[Target], scripts: Scripts
) -> tuple[list[Entry], dict[str, str]]:
    """An entry for each target, and the text of each file by its path within the folder."""
    names, pars = Names(), dict[str, str]()
    entries = [Entry(names.new(target.name), target) for target in targets]
    for entry in entries:
        target, observe = entry.target, None
        if text := _observe_par(target):
            pars[observe := f"{entry.name}.observe.par"] = text
            entry.par_files.append(observe)
        entry.notes += _observing_notes(target, is_written=bool(text))
        epochs: dict[int, tuple[Observation, str | None]] = {}
        for observation in target.observations:
            par = None
            if text := refold_par(observation):
                par = names.new(f"{entry.name}_{observation.start:.4f}") + ".refold.par"
                pars[par] = text
                entry.par_files.append(par)
            epochs[observation.fold.pointing] = observation, par
            when = f"MJD {observation.start:.4f}: " if target.observations[1:] else ""
            entry.notes += [when + note for note in observation.notes]
            for beam in observation.beams:
                script = scripts.add(entry.name, observation, beam, par=par)
                entry.planned.append(Planned(script, SHOWED_IT, observation, beam))
        for beam in target.covering:
            is_new = beam.pointing not in epochs
            observation, par = (
                (target.expected_in(beam), observe) if is_new else epochs[beam.pointing]
            )
            script = scripts.add(entry.name, observation, beam, par=par, search=is_new)
            entry.planned.append(Planned(script, COVERS_IT, observation, beam))
        entry.planned += _multiples(entry, scripts)
    return entries, pars | scripts.texts()


def _multiples(entry: Entry, scripts: Scripts) -> Iterator[Planned]:
    lead = entry.target.lead
    for multiple in entry.target.multiples:
        times = Fraction(multiple).limit_denominator(128)
        observation = Observation(replace(lead, ratio=lead.ratio / float(times)))
        script = scripts.add(f"{entry.name}_x{times}".replace("/", "over"), observation)
        yield Planned(script, f"{times} x the period", observation, lead)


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
    if math.isfinite(sum(target.known_position)):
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
    if first.fold.is_prestos and may_have_lost_its_sign(first.fold.dec):
        yield "check the declination: older PRESTO drops the sign of one between -1 and 0"
