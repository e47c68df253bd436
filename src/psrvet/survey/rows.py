"""What is kept of each scored candidate, and the ranked table made of those rows."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from psrvet import __version__
from psrvet.candidate import FloatArray
from psrvet.files.locations import MEMBER_SEPARATOR, SidecarSnrs, base_name
from psrvet.files.names import named_like_candidate
from psrvet.formats.sidecars import is_about
from psrvet.tables.cells import LazyTexts, each_distinct, path_cell, rounded
from psrvet.tables.ranked import NUMBER_FORMATS, Ranked

if TYPE_CHECKING:
    from psrvet.catalogue.reading import Catalogue

_ROWS_AT_ONCE = 1 << 13
_TEXT_BYTES = {"frame": 11, "telescope": 16, "beam": 16, "fingerprint": 16}
ROW = np.dtype(
    [
        *((name, "<f8") for name in NUMBER_FORMATS),
        *((name, f"S{size}") for name, size in _TEXT_BYTES.items()),
        *((name, "?") for name in ("unusual", "plot")),
        ("peaks", "<f8"),
    ]
)
"""The table's columns that one fold decides, packed so that a million rows take little memory."""


def blank_rows(count: int) -> np.ndarray:
    rows = np.zeros(count, ROW)
    rows[[*NUMBER_FORMATS, "peaks"]] = np.nan
    return rows


def _texts(packed: np.ndarray) -> LazyTexts:
    decoded = partial(bytes.decode, errors="ignore")  # A name may be cut inside a character.
    return LazyTexts(len(packed), lambda rows: each_distinct(decoded, packed[rows].tolist()))


class Rows:
    """Rows as they come in."""

    def __init__(self) -> None:
        self._paths: list[str] = []
        self._values = bytearray()
        self._errors: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._paths)

    def add(self, paths: Sequence[str], rows: np.ndarray) -> None:
        self._paths += paths
        self._values += rows.tobytes()

    def add_scores(
        self, paths: Sequence[str], scores: FloatArray, causes: Mapping[int, str]
    ) -> None:
        """Rows with nothing but a score or, by position, a cause of failure."""
        self._errors.update({len(self) + row: cause for row, cause in causes.items()})
        rows = blank_rows(len(paths))
        rows["score"] = scores
        self.add(paths, rows)

    def add_failure(self, path: str, cause: str) -> None:
        self.add_scores([path], np.array([np.nan]), {0: cause})

    def add_sidecars(self, archives: Mapping[str, SidecarSnrs]) -> None:
        """Fill in what each archive's sidecars say, which may come long after their folds."""
        given = {
            f"{archive}{MEMBER_SEPARATOR}{member}": values
            for archive, members in archives.items()
            for member, values in members.items()
        }
        rows = np.frombuffer(self._values, ROW)
        for place, path in enumerate(self._paths if given else ()):
            if path not in given or place in self._errors:
                continue
            row = rows[place]
            snr, period, *telescope = given[path]  # A journal of format 2 has no telescopes.
            if is_about(period, row["file_period"]):
                row["telescope"] = row["telescope"] or "".join(telescope).encode()
                row["file_snr"] = snr if np.isnan(row["file_snr"]) else row["file_snr"]

    def folds(self) -> list[str]:
        """The paths that were scored, or that failed under a fold's name."""
        return [
            path
            for row, path in enumerate(self._paths)
            if row not in self._errors or named_like_candidate(base_name(path))
        ]

    def failed_only_as(self, *causes: str) -> bool:
        """Whether every row is a failure whose cause starts so."""
        return sum(error.startswith(causes) for error in self._errors.values()) == len(self)

    def take_ranked(
        self, catalogue: "Catalogue | None", model: str = "", *, annotated: bool = True
    ) -> Ranked:
        """Hand the rows over: best first, ties by path, failures last, however they came in."""
        paths, rows, errors = self._take_sorted()
        columns: dict[str, Any] = {name: rows[name] for name in ROW.names or ()}
        columns |= {name: _texts(rows[name]) for name in _TEXT_BYTES}
        identity = catalogue.identity if catalogue else ""
        for name, text in {"version": __version__, "model": model, "catalogue": identity}.items():
            columns[name] = LazyTexts.repeating(text, len(paths))
        if annotated:
            from psrvet.sifting.annotate import annotate
            from psrvet.sifting.detections import Detections

            columns |= annotate(Detections.of(columns), catalogue)._asdict()
        return Ranked(path=paths, location=paths, error=errors, **columns)

    def _take_sorted(self) -> tuple[list[str], np.ndarray, list[str]]:
        paths = np.array(self._paths, object)
        rows = np.frombuffer(self._values, ROW)
        errors = np.full(len(paths), "", object)
        errors[list(self._errors)] = list(self._errors.values())
        self._paths, self._values, self._errors = [], bytearray(), {}

        # `merge` has only the table's text, and must come to the same order and groups.
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            for name, spec in NUMBER_FORMATS.items():
                some[name] = rounded(some[name], spec)
        order = np.argsort(-rows["score"])
        score = np.nan_to_num(rows["score"][order], nan=-1)
        ties = np.flatnonzero((score == np.roll(score, 1)) | (score == np.roll(score, -1)))
        cells = np.array([*map(path_cell, paths[order[ties]])], object)
        by_path = np.argsort(cells, kind="stable")
        order[ties] = order[ties][by_path[np.argsort(-score[ties][by_path], kind="stable")]]
        for name in ROW.names or ():
            rows[name] = rows[name][order]
        return paths[order].tolist(), rows, errors[order].tolist()
