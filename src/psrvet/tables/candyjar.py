"""CandyJar's `candidates.csv`: read as a fold table, or copied with our scores in it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from psrvet.errors import TableError
from psrvet.files.locations import Picture, Unreadable
from psrvet.files.namesakes import namesakes
from psrvet.formats.candyjar import sidecar_of
from psrvet.formats.sidecars import Sidecar
from psrvet.output import Kind
from psrvet.tables.delimited import Table, column_name, is_data, read_table, split_line, text_lines
from psrvet.tables.pipelines import (
    FAILED,
    OUR_SCORE,
    SCORE_TABLE,
    check_column_names,
    score_texts,
)
from psrvet.tables.ranked import Ranked

DEFAULT_COLUMN = "pics_palfa"
SHOWN_COLUMNS = (
    DEFAULT_COLUMN,
    "pics_trapum_ter5",
    "pics_meerkat_l_sband_combined_best_recall",
    "pics_palfa_meerkat_l_sband_best_fscore",
)

_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?")
_PNG_PATH = re.compile(r"png.?path", re.IGNORECASE)
_OF_SIDECAR = ("period", "pdot", "pddot", "pepoch", "dm", "snr", "ra", "dec", "mjd", "tobs")


def is_candyjar(names: list[str]) -> bool:
    return "png_path" in names and "f0_opt" in names


def candyjar_folds(table: Table, note: Callable[[str], None]) -> Ranked:
    """A fold for each plot that it lists, with psrvet's score if it has one, or else PICS's."""
    names, rows = table.names, list(table.rows)
    cells = [dict(zip(names, row.cells, strict=False)) for row in rows]
    offered = [name for name in names if name.startswith(("pics_", "psrvet"))]
    ours = [name for name in offered if all(OUR_SCORE.fullmatch(c.get(name, "")) for c in cells)]
    if not offered:
        raise TableError(
            f"{table.path}: has no pics_ column; add scores with psrvet score --candyjar"
        )
    if not ours:
        note(f"{table.path}: each fold's score is the best of {', '.join(offered)}")
    scores = [[table.number(row, names.index(name)) for row in rows] for name in ours or offered]
    score = np.fmax.reduce(scores)
    spins = [sidecar_of(row) or Sidecar() for row in cells]
    columns: dict[str, Any] = {
        name: np.array([getattr(spin, name) for spin in spins], float) for name in _OF_SIDECAR
    }
    paths = [row.get("png_path", "") for row in cells]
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


class CandyJarTable:
    """Lines are split on bare commas, as CandyJar itself splits them."""

    kind = Kind(
        SCORE_TABLE.name, lambda path: SCORE_TABLE.recognises(path) or _is_scored_copy(path)
    )

    def __init__(self, path: str, columns: Sequence[str] = ()) -> None:
        check_column_names(columns)
        self.path = path
        self.problems: list[str] = []
        """After `write`, a message for each row that no candidate matched."""
        self._lines = _with_commas(path)
        header = next(filter(_is_header, self._lines), None)
        if header is None:
            raise TableError(f"{path}: has no png_path column; give CandyJar's candidates.csv")
        self._start = self._lines.index(header)
        self._names = names = _names(header)
        columns = columns or [DEFAULT_COLUMN]
        if "png_path" in map(column_name, columns):
            raise TableError(f"{path}: png_path names the candidates, so it cannot take a score")
        self._replaced = [names.index(column_name(c)) for c in columns if column_name(c) in names]
        self._added = [column for column in columns if column_name(column) not in names]
        for number in filter(self._is_row, range(len(self._lines))):
            line, place = self._lines[number], f"{path}, line {number + 1}"
            if _is_header(line) and _names(line) != names:
                raise TableError(f"{place}: this header differs from the first")
            if (width := line.count(",") + 1) != len(names):
                raise TableError(f"{place}: {width} cells between commas, not {len(names)}")

    def matches(self, paths: Sequence[str]) -> Iterator[tuple[dict[str, str], list[int]]]:
        """Each row's cells by column name, and the positions in `paths` that fit its plot best."""
        lines = (line for number, line in enumerate(self._lines) if self._is_row(number))
        rows = [
            dict(zip(self._names, _cells(line), strict=True))
            for line in lines
            if not _is_header(line)
        ]
        found = namesakes((row["png_path"] for row in rows), paths)
        return ((row, found[row["png_path"]]) for row in rows)

    def numbered(self, plots: Sequence[str]) -> list[str]:
        """The plots, each with the numbers of its row."""
        numbered = list(plots)
        for row, found in self.matches(plots):
            for at in found if len(found) == 1 else ():
                if not isinstance(plots[at], Unreadable):
                    numbered[at] = picture = Picture(plots[at])
                    picture.sidecar = sidecar_of(row)
        return numbered

    def check(self, locations: Iterable[str]) -> None:
        """Namesakes are allowed: their folders decide."""

    def write(self, table: Ranked, file: TextIO) -> None:
        scores, matches = list(score_texts(table)), self.matches(table.path)
        self.problems = []
        for number, line in enumerate(self._lines):
            if not self._is_row(number):
                file.write(line)
                continue
            text = line.rstrip("\r\n")
            cells = text.split(",")
            if _is_header(line):
                cells += self._added
            else:
                row, found = next(matches)
                if len({scores[at] for at in found}) == 1:
                    score = scores[found[0]]
                else:
                    score = FAILED
                    self._note_problem(number, row["png_path"], [table.path[at] for at in found])
                for column in self._replaced:
                    cells[column] = score
                cells += [score] * len(self._added)
            file.write(",".join(cells) + (line[len(text) :] or "\n"))

    def _is_row(self, number: int) -> bool:
        """The header counts, but not what stands above it."""
        return number >= self._start and is_data(_cells(self._lines[number]), ",")

    def _note_problem(self, number: int, png: str, paths: list[str]) -> None:
        cause = f"both {paths[0]} and {paths[1]} match" if paths else "no file matches"
        self.problems.append(f"{self.path}, line {number + 1}: {cause} {png}")


def _open(path: str | Path) -> Table:
    return read_table(path, lambda names: "png_path" in names)


def _with_commas(path: str) -> list[str]:
    """The file's lines, as CandyJar would have them if it has another separator."""
    delimiter, lines = _open(path).delimiter, list(text_lines(path))
    in_table = False
    for number, line in enumerate(lines if delimiter != "," else ()):
        cells = split_line(line.replace("\t", " ") if delimiter == " " else line, delimiter)
        in_table |= "png_path" in map(column_name, cells)
        if in_table and is_data(cells, delimiter):
            cells = [c.replace(",", ".") if _DECIMAL_COMMA.fullmatch(c) else c for c in cells]
            if "," in "".join(cells):
                raise TableError(
                    f"{path}, line {number + 1}: CandyJar cannot read a comma in a cell"
                )
            lines[number] = ",".join(cells) + line[len(line.rstrip("\r\n")) :]
        elif in_table and not line.startswith("#"):
            lines[number] = line.replace(delimiter, ",")
    return lines


def _cells(line: str) -> list[str]:
    return [cell.strip().strip('"') for cell in line.split(",")]


def _is_scored_copy(path: Path) -> bool:
    table = _open(path)
    columns = zip(*(row.cells for row in table.rows), strict=False) if table.header else ()
    return any(all(map(OUR_SCORE.fullmatch, column)) for column in columns)


def _names(line: str) -> list[str]:
    return [column_name(cell) for cell in line.split(",")]


def _is_header(line: str) -> bool:
    return line[:1] != "#" and _PNG_PATH.search(line) is not None and "png_path" in _names(line)
