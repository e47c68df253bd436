"""The numbers that a CandyJar bundle's `candidates.csv` gives for each of its plots."""

import posixpath
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache

from psrvet.errors import TableError
from psrvet.formats.checks import finite
from psrvet.formats.delimited import read_table
from psrvet.formats.sidecars import Sidecar, of_frequency, small_file
from psrvet.physics.sky import degrees_of

_TABLE = "candidates.csv"
# TRAPUM's plots lie in `plots/`, and other pipelines add the date, the beam and the DM range.
_MOST_FOLDERS_UP = 6


def is_candyjar(names: list[str]) -> bool:
    return "png_path" in names and "f0_opt" in names


def row_for(plot: str, read: Callable[[str], bytes | None] = small_file) -> Sidecar | None:
    """From the nearest table above a plot that lists it. `read` gives a table's bytes, if any."""
    parts = plot.split("/")
    for depth in range(1, min(len(parts), _MOST_FOLDERS_UP + 1) + 1):
        data = read("/".join([*parts[:-depth], _TABLE]))
        if data and (row := _rows(data).get("/".join(parts[-depth:]))):
            return row
    return None


def sidecar_of(row: Mapping[str, str]) -> Sidecar | None:
    """From a row's cells by their column's name."""

    def number(name: str) -> float | None:
        return finite(row.get(name, "").replace(",", "."))

    spin = of_frequency(number("f0_opt"), number("f1_opt"), number("f2_opt"))
    return spin and spin._replace(
        snr=number("sn_fold"),
        pepoch=number("pepoch"),
        dm=number("dm_opt"),
        mjd=number("mjd_start"),
        tobs=number("tobs"),
        ra=degrees_of(row.get("ra", ""), hours=True),
        dec=degrees_of(row.get("dec", "")),
        source=row.get("source_name", ""),
        beam=row.get("beam_name", ""),
    )


@lru_cache(maxsize=2)
def _rows(data: bytes) -> dict[str, Sidecar | None]:
    """By the plot's path. A plot with two different rows gets neither."""
    found, text = set(), data.decode(errors="replace").encode()
    with suppress(TableError):
        table = read_table(_TABLE, is_candyjar, text)
        whole = (row for row in table.rows if len(row.cells) == len(table.header))
        for row in map(table.by_name, whole):
            found.add((posixpath.normpath(row["png_path"].replace("\\", "/")), sidecar_of(row)))
    counts = Counter(path for path, _ in found)
    return {path: sidecar for path, sidecar in found if counts[path] == 1}
