"""The name and text of each file for some targets, and what could not be written."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from psrvet.candidate import BARYCENTRIC
from psrvet.observing.commands import (
    Refold,
    candidate_file,
    dspsr_period,
    pulsarx_spin,
    script,
)
from psrvet.observing.observations import Fold, Observation
from psrvet.observing.par_files import observe_par, refold_par
from psrvet.observing.targets import Target, beam_key
from psrvet.sifting.in_view import may_have_lost_its_sign

BEAMS = "beams"


@dataclass
class Entry:
    """One target of the shortlist."""

    name: str
    """Starts the names of its files. It does not depend on the target's place in the list."""
    target: Target
    par_files: list[str] = field(default_factory=list)
    beams: list[str] = field(default_factory=list)
    """The script for each beam that shows it, the best beam's first."""
    notes: list[str] = field(default_factory=list)
    """What could not be written or had to be assumed, and why."""


def followup_files(targets: Sequence[Target]) -> tuple[list[Entry], dict[str, str]]:
    """An entry for each target, and the text of each file by its path within the folder."""
    entries, texts, taken = [], {}, _Names()
    beams: dict[tuple[str, ...], tuple[str, list[Refold]]] = {}
    for target in targets:
        entry = Entry(taken.new(f"{target.name}_{1e3 / target.spin.f0:.6g}ms"), target)
        entries.append(entry)
        if text := observe_par(target):
            entry.par_files.append(f"{entry.name}.observe.par")
            texts[entry.par_files[-1]] = text
        entry.notes += _observing_notes(target, is_written=bool(text))
        for observation in target.observations:
            par = None
            if text := refold_par(target, observation):
                par = taken.new(f"{entry.name}_{observation.fold.mjd:.4f}") + ".refold.par"
                entry.par_files.append(par)
                texts[par] = text
            when = f"MJD {observation.fold.mjd:.4f}: " if target.observations[1:] else ""
            entry.notes += [when + note for note in _refolding_notes(observation)]
            for fold in observation.beams:
                if beam_key(fold) not in beams:
                    beams[beam_key(fold)] = taken.new(_beam_name(fold)), []
                name, refolds = beams[beam_key(fold)]
                refolds.append(Refold(entry.name, observation, fold, par))
                entry.beams.append(f"{BEAMS}/{name}.sh")
    for name, refolds in beams.values():
        texts[f"{BEAMS}/{name}.sh"] = script(name, refolds)
        if text := candidate_file(refolds):
            texts[f"{BEAMS}/{name}.cands"] = text
    return entries, texts


class _Names:
    """Names that differ even on a file system that ignores case."""

    def __init__(self) -> None:
        self._uses: dict[str, Iterator[int]] = {}

    def new(self, name: str) -> str:
        number = next(self._uses.setdefault(name.casefold(), count(1)))
        return name if number == 1 else f"{name}~{number}"


def _beam_name(fold: Fold) -> str:
    beam = fold.beam
    if not beam:
        folder = fold.path.rpartition("/")[0].rpartition("/")[2]
        beam = f"{fold.ra:.4f}{fold.dec:+.4f}" if fold.has_position else folder
    beam = re.sub(r"[^\w.+-]+", "_", beam, flags=re.ASCII)[:60] or "beam"
    return f"{fold.mjd:.4f}_{beam}" if fold.has_date else f"undated_{beam}"


def _observing_notes(target: Target, is_written: bool) -> Iterator[str]:
    first = target.observations[0]
    if not is_written:
        lacking = [what for what in first.missing if what in ("position", "date")]
        yield f"no ephemeris to observe again, because {_unknown(lacking)}"
    elif not first.site and first.frame != BARYCENTRIC:
        yield "the ephemeris to observe again is barycentred from the centre of the Earth"
    if first.fold.is_prestos and may_have_lost_its_sign(np.array(first.fold.dec)):
        yield "check the declination: older PRESTO drops the sign of one between -1 and 0"
    if not math.isfinite(first.dm):
        yield "no DM in any file, and no PulsarX candidate, because the DM is not known"


def _refolding_notes(observation: Observation) -> Iterator[str]:
    lost = {
        "ephemeris to refold": observation.barycentric,
        "PulsarX candidate": pulsarx_spin(observation) or not math.isfinite(observation.dm),
        "dspsr command": observation.barycentric or dspsr_period(observation),
    }
    if names := [name for name, is_written in lost.items() if not is_written]:
        remedy = (
            "; name it with --telescope"
            if not (observation.site or observation.missing[1:])
            else ""
        )
        yield f"no {' and no '.join(names)}, because {_unknown(observation.missing)}{remedy}"
    if not observation.frame:
        yield "its period is taken to be topocentric, and prepfold is run in both frames"
    elif observation.fold.followed_an_ephemeris:
        yield "it was folded with a timing ephemeris, whose orbit is lost: use that for a binary"
    elif not observation.is_exact:
        yield "its period derivative or epoch is not known, so let the folding program search"


def _unknown(things: list[str]) -> str:
    listed = " and ".join(filter(None, [", ".join(things[:-1]), *things[-1:]]))
    return f"the {listed} {'are' if things[1:] else 'is'} not known"
