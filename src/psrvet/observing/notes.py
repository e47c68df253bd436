"""What could not be written for a signal, or had to be assumed, and why."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import isnan
from typing import Any

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC
from psrvet.observing.observations import HARMLESS_DRIFT, Observation
from psrvet.physics.sky import may_have_lost_its_sign
from psrvet.tables.store import Note

_FAR_FROM_CATALOGUE = 0.05
"""Degrees: half the beam of a large dish."""


def folding_notes(seen: Observation) -> Iterator[str]:
    if seen.missing:
        needs = {
            "ephemeris to refold": seen.barycentric,
            "PulsarX candidate": seen.topocentric,
            "dspsr command": seen.barycentric or seen.steady_period,
        }
        lost = [name for name, is_written in needs.items() if not is_written]
        remedy = "" if seen.sight.site or seen.missing[1:] else ": name it with --telescope"
        yield f"no {' and no '.join(lost)}, because {_not_known(seen.missing)}{remedy}"
    if isnan(seen.dm):
        yield "no DM in any file, and no PulsarX candidate, because the DM is not known"
    if seen.dm < 0:
        yield "its DM was measured below 0, and is folded at 0"
    if not seen.frame:
        yield "its period is taken to be topocentric, and prepfold is run in both frames"
    elif seen.followed_an_ephemeris:
        yield "the orbit of the timing ephemeris that folded it is lost: use that for a binary"
    elif seen.doubt:
        yield "its spin is rounded or uncertain, so let the folding program search"
    elif not seen.is_exact:
        yield "its period derivative or epoch is not known, so let the folding program search"
    slip = abs(seen.folded.f1) * seen.duration * seen.sight.dispersion_delay
    if slip > HARMLESS_DRIFT and seen.frame == TOPOCENTRIC and isnan(seen.low_mhz):
        yield f"PEPOCH takes the top of the band to be {seen.high_mhz:g} MHz: check that"


def observing_notes(lead: Observation, cells: dict[str, Any]) -> Iterator[str]:
    if isnan(cells["ra"] + cells["pepoch"]):
        lacking = [what for what in lead.missing if what in ("position", "date")]
        yield f"no ephemeris to observe again, because {_not_known(lacking)}"
    elif not lead.sight.site and lead.frame != BARYCENTRIC:
        yield "the ephemeris to observe again is barycentred from the centre of the Earth"
    if (apart := cells.get("known_separation", 0)) > _FAR_FROM_CATALOGUE:
        yield f"point at the catalogue's position, which is {apart:.2g} degrees away"
    elif cells["known"] and "known_ra" not in cells:
        yield "its position is its beam's: give --catalogue for that of the known pulsar"
    if lead.is_prestos and may_have_lost_its_sign(lead.dec):
        yield "check the declination: older PRESTO drops the sign of one between -1 and 0"


def tell_each_once(notes: Iterable[tuple[str, str]], note: Note) -> None:
    """Each is a file or a signal, and what is to be said of it."""
    concerned: dict[str, dict[str, None]] = defaultdict(dict)
    for name, text in notes:
        concerned[text][name] = None
    for text, names in concerned.items():
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        note(f"{', '.join(list(names)[:3])}{more}: {text}")


def _not_known(things: list[str]) -> str:
    listed = " and ".join(filter(None, [", ".join(things[:-1]), *things[-1:]]))
    return f"the {listed} {'are' if things[1:] else 'is'} not known"
