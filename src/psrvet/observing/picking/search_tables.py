"""Search candidates in a table: riptide's, or any with a period or frequency, a DM and an S/N."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import reduce
from math import nan
from operator import itemgetter

import numpy as np

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC
from psrvet.errors import TableError
from psrvet.formats.searches.search import Beam, Search, candidates_of, duty_of
from psrvet.physics.sky import degrees_of
from psrvet.physics.spin import SPEED_OF_LIGHT
from psrvet.tables.delimited import Row, Table, cell, read_table

_CANDIDATE_COLUMNS = {
    "period": ("period", "period_s", "p0", "p0_s", "p", "p_s"),
    "period_ms": ("period_ms", "p0_ms", "p_ms"),
    "f0": ("f0", "f0_hz", "frequency", "frequency_hz", "freq", "freq_hz", "f", "f_hz"),
    "dm": ("dm", "dm_pc_cm3", "dm_pc_cm_3"),
    "snr": ("snr", "s_n", "sn", "sigma"),
    "f1": ("f1", "fdot"),
    "pdot": ("pdot", "p1"),
    "acc": ("acc", "acc_m_s2", "acc_m_s_2"),
    "z": ("z",),
    "duty": ("duty", "ducy"),
    "harmonics": ("harmonics", "numharm"),
    "nh": ("nh",),
}
_BEAM_COLUMNS = {
    "name": ("beam", "beam_name", "beam_id"),
    "ra": ("ra", "ra_deg", "raj"),
    "dec": ("dec", "dec_deg", "decj"),
    "mjd": ("mjd", "mjd_start", "tstart"),
    "tobs": ("tobs", "tobs_s"),
    "low_mhz": ("low_mhz",),
    "high_mhz": ("high_mhz",),
    "telescope": ("telescope",),
    "frame": ("frame",),
}


def is_header(names: list[str]) -> bool:
    has = {key for key, spellings in _CANDIDATE_COLUMNS.items() if set(spellings) & set(names)}
    return {"dm", "snr"} <= has and bool({"period", "period_ms", "f0"} & has)


def parse_table(path: str, data: bytes, complete: Callable[[Beam], Beam]) -> Iterator[Search]:
    """The candidates of each beam. `complete` fills in what the table does not say of one."""
    table = read_table(path, is_header, data)
    if not table.header:
        raise TableError(
            f"{path}: not from PRESTO or peasoup, nor a table with the columns dm, snr, "
            "and period or frequency"
        )
    about_beam = _columns(table, _BEAM_COLUMNS)
    about_candidate = _columns(table, _CANDIDATE_COLUMNS)
    beam_cells, candidate_cells = (
        itemgetter(-1, *about_beam.values()),
        itemgetter(*about_candidate.values()),
    )
    beams: dict[Hashable, Beam] = {}
    numbers: dict[Hashable, array[float]] = defaultdict(lambda: array("d"))
    padding = [""] * len(table.header)
    for row in table.rows:
        cells = row.cells + padding
        if (key := beam_cells(cells)) not in beams:
            beams[key] = complete(_beam(table, row, about_beam))
        try:
            numbers[key].fromlist(list(map(float, candidate_cells(cells))))
        except ValueError:  # An empty cell or a decimal comma, which takes far longer.
            numbers[key].fromlist([table.number(row, at) for at in about_candidate.values()])
    for key, beam in beams.items():
        columns = np.reshape(numbers[key], (-1, len(about_candidate))).T
        yield Search(
            path, beam, _candidates(dict(zip(about_candidate, columns, strict=True)), beam)
        )


def _columns(table: Table, spellings: dict[str, tuple[str, ...]]) -> dict[str, int]:
    columns = {key: table.column(*names) for key, names in spellings.items()}
    return {key: column for key, column in columns.items() if column is not None}


def _beam(table: Table, row: Row, columns: dict[str, int]) -> Beam:
    values: dict = {}
    for key, column in columns.items():
        text = cell(row, column)
        if key == "frame":
            values[key] = {"b": BARYCENTRIC, "t": TOPOCENTRIC}.get(text[:1].lower(), "")
        elif key in ("name", "telescope"):
            values[key] = text
        elif key in ("ra", "dec") and (
            angle := ":" in text and degrees_of(text, hours=key == "ra")
        ):
            values[key] = angle
        else:
            values[key] = table.number(row, column)
    return Beam(**values)


def _candidates(columns: dict[str, np.ndarray], beam: Beam) -> np.ndarray:
    """Where a table says a thing in two ways, the first that has a value counts."""
    blank = np.full(len(columns["dm"]), nan)
    given = defaultdict(lambda: blank, columns)

    def first(*choices: np.ndarray | float) -> np.ndarray:
        return reduce(lambda own, other: np.where(np.isnan(own), other, own), choices, blank)

    f0 = first(1 / given["period"], 1000 / given["period_ms"], given["f0"])
    # A table for PulsarX gives an F1 of 0 beside its acceleration.
    f1 = first(given["f1"], -given["pdot"] * f0**2, given["z"] / beam.tobs**2, 0.0)
    f1 = np.where(f1 == 0, first(-given["acc"] * f0 / SPEED_OF_LIGHT, 0.0), f1)
    duty = first(given["duty"], duty_of(given["harmonics"]), duty_of(2 ** given["nh"]))
    return candidates_of(f0=f0, f1=f1, dm=given["dm"], snr=given["snr"], duty=duty)
