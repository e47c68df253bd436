"""The tables of `psrvet followup` and `psrvet confirm`."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.output import PathLike
from psrvet.tables.columns import Columnar, file_name, integer, number, text
from psrvet.tables.ranked import Ranked
from psrvet.tables.store import read_as

CONFIRMED, NOT_DETECTED = "confirmed", "not detected"

Table = TypeVar("Table", bound=Columnar)

_FIRST = (
    "name", "path", "period", "frame", "pepoch", "period_min", "period_max", "acceleration",
    "acceleration_max", "dm", "dm_min", "dm_max", "ra", "dec", "snr", "score", "beams", "epochs",
    "known", "why", "notes",
)  # fmt: skip
_OF_THE_FOLD_ALONE = (
    "error", "group", "rfi", "unusual", "pdot", "pddot", "pdot_err", "period_bary", "file_snr",
    "plot", "peaks",
)  # fmt: skip


@dataclass(frozen=True, eq=False, kw_only=True)
class Shortlist(Ranked, first=_FIRST, without=_OF_THE_FOLD_ALONE):
    """The signals to follow up. What is not declared here is as the lead fold has it."""

    name: Sequence[str] = text("The signal's name, with which the names of its files start.")
    period: FloatArray = number(".13g", "s", "The fundamental's period, at `pepoch`, in `frame`.")
    frame: Sequence[str] = text("`barycentric`, or the fold's if its position or date is unknown.")
    period_min: FloatArray = number(".13g", "s", "The shortest period to search, in `frame`.")
    period_max: FloatArray = number(".13g", "s", "The longest period to search, in `frame`.")
    acceleration: FloatArray = number(".4g", "m/s²", "The largest that was significant, or 0.")
    acceleration_max: FloatArray = number(".4g", "m/s²", "How far from 0 to search, either way.")
    dm_min: FloatArray = number(".3f", "pc/cm³", "The lowest DM to search.")
    dm_max: FloatArray = number(".3f", "pc/cm³", "The highest DM to search.")
    ra: FloatArray = number(".6f", "deg", "The best right ascension that its beams give (J2000).")
    dec: FloatArray = number(".6f", "deg", "The best declination that its beams give (J2000).")
    beams: np.ndarray = integer("At how many places on the sky it was seen.")
    epochs: np.ndarray = integer("In how many observations it was seen.")
    why: Sequence[str] = text("The reason for its place in the signal table.")
    notes: Sequence[str] = text("What was assumed or left out, and why. `; ` parts the notes.")
    period_topo_min: FloatArray = number(".13g", "s", "`period_min` at a telescope on any day.")
    period_topo_max: FloatArray = number(".13g", "s", "`period_max` at a telescope on any day.")
    orbit: Sequence[str] = text("Why the ranges allow for an orbit, or do not.")
    known_ra: FloatArray = number(".6f", "deg", "The catalogue's right ascension for `known`.")
    known_dec: FloatArray = number(".6f", "deg", "The catalogue's declination for `known`.")
    known_separation: FloatArray = number(".4g", "deg", "How far that is from `ra` and `dec`.")
    files: Sequence[str] = text("Its ephemerides and scripts in the folder, parted by spaces.")
    chosen: Sequence[str] = text("How the signals were chosen: `by rank` or `by inspection`.")
    origin: Sequence[str] = text("The tables that they were chosen from.")


@dataclass(frozen=True, eq=False, kw_only=True)
class Refolds(Columnar):
    """A row for each fold that the scripts of a follow-up folder make."""

    name: Sequence[str] = text("The signal.")
    script: Sequence[str] = text("The script that makes the fold.")
    why: Sequence[str] = text("`showed it`, `covers it`, or a multiple such as `2 x the period`.")
    beam: Sequence[str] = text("The beam's label.")
    ra: FloatArray = number(".6f", "deg", "The beam's right ascension (J2000).")
    dec: FloatArray = number(".6f", "deg", "The beam's declination (J2000).")
    mjd: FloatArray = number(".8f", "MJD", "The start of the data, at the telescope.")
    tobs: FloatArray = number(".7g", "s", "The length of the data.")
    period: FloatArray = number(".13g", "s", "The topocentric period in the middle of the data.")
    pdot: FloatArray = number(".9g", "s/s", "Its derivative.")
    pddot: FloatArray = number(".6g", "s/s²", "Its second derivative.")


@dataclass(frozen=True, eq=False, kw_only=True)
class Confirmations(Columnar):
    """A row for each fold that was given to `psrvet confirm`."""

    name: Sequence[str] = text("The signal that the fold belongs to, if any.")
    path: list[str] = file_name("The fold's file, as it was given.")
    snr: FloatArray = number(".2f", "", "The S/N of the likeliest pulse in the signal's ranges.")
    chance: FloatArray = number(".2g", "", "That noise gives such a pulse in this one fold.")
    verdict: Sequence[str] = text("`confirmed`, `not detected`, or why the fold cannot say.")
    snr_limit: FloatArray = number(".1f", "", "If not detected: the S/N excluded at 95%.")
    searched: FloatArray = number(".2g", "", "The share of the period range that the fold reaches.")
    harmonic: Sequence[str] = text("The fold's period over the signal's: `1`, `1/2`, `2`.")
    period: FloatArray = number(".12g", "s", "That pulse's period in the middle, in `frame`.")
    frame: Sequence[str] = text("`topocentric` or `barycentric`. Empty if the file does not say.")
    dm: FloatArray = number(".5g", "pc/cm³", "That pulse's DM.")
    mjd: FloatArray = number(".8f", "MJD", "The start of the observation.")
    beam: Sequence[str] = text("The beam's label.")
    separation: FloatArray = number(".3g", "deg", "How far the beam is from the signal's position.")


def table_of(kind: type[Table], rows: Sequence[Mapping[str, Any]]) -> Table:
    """What a row lacks is blank, and what the table does not declare is left out."""
    columns: dict[str, Any] = {}
    for name, column in kind.declared.items():
        cells = [row.get(name, column.blank) for row in rows]
        columns[name] = cells if column.is_text else np.array(cells)
    if issubclass(kind, Ranked):
        columns["location"] = [row["location"] for row in rows]
    return kind(**columns)


def rows_of(table: Columnar) -> Iterator[dict[str, Any]]:
    """Each as plain numbers and texts, by column."""
    columns = {name: getattr(table, name)[:] for name in vars(table) if name != "added"}
    cells = (each.tolist() if isinstance(each, np.ndarray) else each for each in columns.values())
    return (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))


def usual_confirmations(tables: Iterable[PathLike]) -> list[Path]:
    """Each `confirmed.csv` beside a table, or in a folder that is beside one."""
    folders = dict.fromkeys(Path(table).parent for table in tables)
    patterns = ("confirmed.csv", "*/confirmed.csv")
    return [path for folder in folders for each in patterns for path in sorted(folder.glob(each))]


def confirmations_by_name(tables: Iterable[PathLike | Confirmations]) -> dict[str, list[str]]:
    """Each signal's confirmations and then its non-detections, in words that start with that."""
    checks = defaultdict(set)
    for table in tables:
        if not isinstance(table, Confirmations):
            table = read_as(Confirmations, table, ("name", "verdict"))
        for row in rows_of(table):
            if row["verdict"] in (CONFIRMED, NOT_DETECTED):
                checks[row["name"]].add(_sentence(row))
    return {name: sorted(sentences) for name, sentences in checks.items()}


def _sentence(row: dict[str, Any]) -> str:
    is_confirmed = row["verdict"] == CONFIRMED
    clauses = {
        " on MJD {mjd:.3f}": math.isfinite(row["mjd"]),
        " in beam {beam}": row["beam"],
        f", {60 * row['separation']:.0f}\N{PRIME} away": row["separation"] >= 1 / 60,
        ": S/N {snr:.1f} (chance {chance:.1g})": is_confirmed,
        ": S/N {snr_limit:.1f} is excluded": not is_confirmed,
        f", in {100 * row['searched']:.2g}% of the period range": row["searched"] < 1,
    }
    return row["verdict"] + "".join(compress(clauses, clauses.values())).format_map(row)
