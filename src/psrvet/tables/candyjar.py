"""CandyJar's `candidates.csv`: read as a fold table, or copied with our scores in it."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.errors import TableError
from psrvet.files.locations import Picture, Unreadable
from psrvet.files.namesakes import namesakes
from psrvet.formats.candyjar import sidecar_of
from psrvet.formats.delimited import Row, Table, column_name, read_table, split_line, text_lines
from psrvet.formats.sidecars import Sidecar
from psrvet.output import Kind
from psrvet.tables.pipelines import FAILED, OUR_SCORE, SCORE_TABLE, check_column_names, score_texts
from psrvet.tables.ranked import Ranked

DEFAULT_COLUMN = "pics_palfa"
SHOWN_COLUMNS = (
    DEFAULT_COLUMN,
    "pics_trapum_ter5",
    "pics_meerkat_l_sband_combined_best_recall",
    "pics_palfa_meerkat_l_sband_best_fscore",
)

_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?")
_PIECE = re.compile(r"_(\d+)m_ck\d+_")
_NUMBERS = ("f0_opt", "f1_opt", "dm_opt", "mjd_start", "pepoch")
_OF_SIDECAR = ("period", "pdot", "pddot", "pepoch", "dm", "snr", "ra", "dec", "mjd", "tobs")


def candyjar_folds(table: Table, note: Callable[[str], None]) -> Ranked:
    """A fold for each plot that it lists, with psrvet's score if it has one, or else PICS's."""
    names, rows = table.names, list(table.rows)
    cells = list(map(table.by_name, rows))
    offered = [name for name in names if name.startswith(("pics_", "psrvet"))]
    ours = [name for name in offered if all(OUR_SCORE.fullmatch(c.get(name, "")) for c in cells)]
    if not offered:
        raise TableError(
            f"{table.path}: has no pics_ column; add scores with psrvet score --candyjar"
        )
    if not ours:
        note(f"{table.path}: each fold's score is the best of {', '.join(offered)}")
    scores = [[table.number(row, names.index(name)) for row in rows] for name in ours or offered]
    for row, at in product(rows, [at for at, name in enumerate(names) if name in _NUMBERS]):
        if at < len(row.cells) and row.cells[at] != "None":
            table.number(row, at)  # Refuses what `sidecar_of` would take for an empty cell.
    score = np.fmax.reduce(scores)
    spins = [sidecar_of(row) or Sidecar() for row in cells]
    columns: dict[str, Any] = {
        name: np.array([getattr(spin, name) for spin in spins], float) for name in _OF_SIDECAR
    }
    paths = [row.get("png_path", "") for row in cells]
    columns["tobs"] = _durations(cells, columns["tobs"], columns["mjd"], columns["pepoch"])
    return Ranked(
        path=paths,
        location=paths,
        base=[str(Path(table.path).absolute().parent)] * len(rows),
        score=np.where(score >= 0, score, np.nan),
        # PulsarX folds at the telescope, and prepfold in either frame.
        frame=["" if ".pfd" in path else s.frame for path, s in zip(paths, spins, strict=True)],
        beam=[spin.beam for spin in spins],
        model=["" if ours else "PICS"] * len(rows),
        **columns,
    )


def _durations(
    rows: list[dict[str, str]], tobs: np.ndarray, mjd: np.ndarray, pepoch: np.ndarray
) -> np.ndarray:
    """Without them, overlapping pieces of one observation would pass for epochs.

    PulsarX's epoch is the middle. PULSARMINER names a piece `_29m_ck03_`, and the whole `_full_`.
    """
    names = [row.get("png_path", "") for row in rows]
    named = [60 * float(found[1]) if (found := _PIECE.search(name)) else np.nan for name in names]
    halves = (pepoch - mjd) * SECONDS_A_DAY
    by_epoch = np.where((halves > 1) & (halves < SECONDS_A_DAY), 2 * halves, np.nan)
    tobs = np.select([tobs > 0, np.isfinite(named)], [tobs, named], by_epoch)
    observation = np.unique([row.get("metafile_path", "") for row in rows], return_inverse=True)[1]
    ends = np.full(len(rows), np.nan)
    np.fmax.at(ends, observation, mjd + tobs / SECONDS_A_DAY)
    is_whole = np.isnan(tobs) & np.array(["_full_" in name for name in names], bool)
    return np.where(is_whole, (ends[observation] - mjd) * SECONDS_A_DAY, tobs)


class CandyJarTable:
    """The copy has bare commas between its cells, as CandyJar needs."""

    kind = Kind(SCORE_TABLE.name, lambda path: SCORE_TABLE.recognises(path) or _is_copy(path))

    def __init__(self, path: str, columns: Sequence[str] = ()) -> None:
        check_column_names(columns)
        if "png_path" in map(column_name, columns):
            raise TableError(f"{path}: png_path names the candidates, so it cannot take a score")
        self.path, self._columns, self._table = path, columns or [DEFAULT_COLUMN], _open(path)
        self._lines = list(text_lines(path))
        self._rows = {row.line: self._checked(row) for row in self._table.rows}
        self.problems: list[str] = []
        """After `write`, a message for each row that no candidate matched."""

    def matches(self, paths: Sequence[str]) -> Iterator[tuple[dict[str, str], list[int]]]:
        """Each row's cells by column name, and the positions in `paths` that fit its plot best."""
        names = self._table.names
        rows = [dict(zip(names, cells, strict=True)) for cells in self._rows.values()]
        found = namesakes((row["png_path"] for row in rows), paths)
        return ((row, found[row["png_path"]]) for row in rows)

    def numbered(self, plots: Sequence[str]) -> list[str]:
        """The plots, each with the numbers of its row."""
        numbered = list(plots)
        for row, found in self.matches(plots):
            if len(found) == 1 and not isinstance(plots[found[0]], Unreadable):
                numbered[found[0]] = picture = Picture(plots[found[0]])
                picture.sidecar = sidecar_of(row)
        return numbered

    def write(self, table: Ranked, file: TextIO) -> None:
        scores = dict(zip(self._rows, self._scores(table), strict=True))
        header, names, delimiter = self._table.header, self._table.names, self._table.delimiter
        replaced = [at for at, name in enumerate(names) if name in map(column_name, self._columns)]
        added = [column for column in self._columns if column_name(column) not in names]
        for number, line in enumerate(self._lines, 1):
            text = line.rstrip("\r\n")
            if number in scores:
                cells = text.split(",") if delimiter == "," else self._rows[number].copy()
                for column in replaced:
                    cells[column] = scores[number]
                changed = ",".join(cells + [scores[number]] * len(added))
            elif split_line(text, delimiter) == header:
                changed = ",".join(header + added)
            else:
                changed = text if text.startswith("#") else text.replace(delimiter, ",")
            file.write(changed + (line[len(text) :] or "\n"))

    def _scores(self, table: Ranked) -> Iterator[str]:
        scores = list(score_texts(table))
        for line, (row, found) in zip(self._rows, self.matches(table.path), strict=True):
            if len({scores[at] for at in found}) == 1:
                yield scores[found[0]]
                continue
            paths = [table.path[at] for at in found]
            cause = f"both {paths[0]} and {paths[1]} match" if paths else "no file matches"
            self.problems.append(f"{self.path}, line {line}: {cause} {row['png_path']}")
            yield FAILED

    def _checked(self, row: Row) -> list[str]:
        table, cells = self._table, [text.strip() for text in row.raw or row.cells]
        if table.delimiter != ",":
            cells = [c.replace(",", ".") if _DECIMAL_COMMA.fullmatch(c) else c for c in cells]
        if "png_path" in cells:
            raise table.error(row, "this header differs from the first")
        if len(cells) != len(table.header):
            raise table.error(row, f"{len(cells)} cells, not {len(table.header)}")
        if "," in "".join(cells):
            raise table.error(row, "CandyJar cannot read a comma in a cell")
        return cells


def _open(path: str | Path) -> Table:
    if not (table := read_table(path, lambda names: "png_path" in names)).header:
        raise TableError(f"{path}: has no png_path column; give CandyJar's candidates.csv")
    return table


def _is_copy(path: Path) -> bool:
    columns = zip(*(row.cells for row in _open(path).rows), strict=False)
    return any(all(map(OUR_SCORE.fullmatch, column)) for column in columns)
