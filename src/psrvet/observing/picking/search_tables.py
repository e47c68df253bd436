"""Search candidates in a table: riptide's, or any with a period or frequency, a DM and an S/N."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import reduce
from operator import itemgetter
from typing import Any

import numpy as np

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC
from psrvet.errors import TableError
from psrvet.formats.delimited import Row, Table, cell, read_table
from psrvet.formats.searches.search import Search, duty_of
from psrvet.physics.beam import Beam
from psrvet.physics.sky import degrees_of
from psrvet.physics.spin import SPEED_OF_LIGHT

_SPELLINGS = {
    "period": ("period_s", "p0", "p0_s", "p", "p_s"),
    "period_ms": ("p0_ms", "p_ms"),
    "f0": ("f0_hz", "frequency", "frequency_hz", "freq", "freq_hz", "f", "f_hz"),
    "dm": ("dm_pc_cm3", "dm_pc_cm_3"),
    "snr": ("s_n", "sn", "sigma"),
    "f1": ("fdot",),
    "pdot": ("p1",),
    "acc": ("acc_m_s2", "acc_m_s_2"),
    "duty": ("ducy",),
    "harmonics": ("numharm",),
    "beam": ("beam_name", "beam_id"),
    "ra": ("ra_deg", "raj"),
    "dec": ("dec_deg", "decj"),
    "mjd": ("mjd_start", "tstart"),
    "tobs": ("tobs_s",),
}
"""A column's other names."""
_SPINS = ("period", "period_ms", "f0")
_OF_CANDIDATE = (*_SPINS, "dm", "snr", "f1", "pdot", "acc", "z", "duty", "harmonics", "nh")
_OF_BEAM = ("beam", "ra", "dec", "mjd", "tobs", "low_mhz", "high_mhz", "telescope", "frame")


def is_header(names: list[str]) -> bool:
    has = {key for key, others in _SPELLINGS.items() if {key, *others} & set(names)}
    return {"dm", "snr"} <= has and not has.isdisjoint(_SPINS)


def parse_table(path: str, data: bytes, beam_of: Callable[[str], Beam]) -> Iterator[Search]:
    """The candidates of each beam. `beam_of` gives what else is known of one, by its name."""
    table = read_table(path, is_header, data)
    if not table.header:
        needed = "the columns dm, snr, and period or frequency"
        raise TableError(f"{path}: not from PRESTO or peasoup, nor a table with {needed}")
    of_beam, of_candidate = _columns(table, _OF_BEAM), _columns(table, _OF_CANDIDATE)
    beam_cells, number_cells = itemgetter(-1, *of_beam.values()), itemgetter(*of_candidate.values())
    beams: dict[Hashable, Beam] = {}
    numbers: dict[Hashable, array[float]] = defaultdict(lambda: array("d"))
    padding = [""] * len(table.header)
    for row in table.rows:
        cells = row.cells + padding
        if (key := beam_cells(cells)) not in beams:
            beams[key] = _beam(table, row, of_beam)
        try:
            numbers[key].fromlist(list(map(float, number_cells(cells))))
        except ValueError:  # An empty cell or a decimal comma, which takes far longer.
            numbers[key].fromlist([table.number(row, at) for at in of_candidate.values()])
    for key, beam in beams.items():
        columns = np.reshape(numbers[key], (-1, len(of_candidate))).T
        tobs = beam.tobs if beam.tobs > 0 else beam_of(beam.beam).tobs
        yield Search.of(path, beam, **_usual(dict(zip(of_candidate, columns, strict=True)), tobs))


def _columns(table: Table, names: tuple[str, ...]) -> dict[str, int]:
    columns = {name: table.column(name, *_SPELLINGS.get(name, ())) for name in names}
    return {name: column for name, column in columns.items() if column is not None}


def _beam(table: Table, row: Row, columns: dict[str, int]) -> Beam:
    facts: dict[str, Any] = {name: cell(row, column) for name, column in columns.items()}
    for name, text in facts.items():
        if name == "frame":
            facts[name] = {"b": BARYCENTRIC, "t": TOPOCENTRIC}.get(text[:1].lower())
        elif name in ("ra", "dec") and ":" in text:
            facts[name] = degrees_of(text, hours=name == "ra")
        elif name not in ("beam", "telescope"):
            facts[name] = table.number(row, columns[name])
    return Beam.of(facts)


def _usual(columns: dict[str, np.ndarray], tobs: float) -> dict[str, np.ndarray]:
    given = dict.fromkeys(_OF_CANDIDATE, np.nan * columns["dm"]) | columns
    f0 = _first_known(1 / given["period"], 1000 / given["period_ms"], given["f0"])
    # A table for PulsarX gives an F1 of 0 beside its acceleration.
    f1 = _first_known(given["f1"], -given["pdot"] * f0**2, given["z"] / tobs**2, 0.0)
    f1 = np.where(f1 == 0, _first_known(-given["acc"] * f0 / SPEED_OF_LIGHT, 0.0), f1)
    duty = _first_known(given["duty"], duty_of(given["harmonics"]), duty_of(2 ** given["nh"]))
    return {"f0": f0, "f1": f1, "dm": given["dm"], "snr": given["snr"], "duty": duty}


def _first_known(*choices: Any) -> np.ndarray:
    return reduce(lambda own, other: np.where(np.isnan(own), other, own), choices)
