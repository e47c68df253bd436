"""Simulated data on disk: folds with their `labels.csv`, and the tables of a search."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from psrvet.candidate import Candidate
from psrvet.formats.npz import write_npz
from psrvet.formats.pfd import write_pfd
from psrvet.output import make_folder, writing_text
from psrvet.progress import progress_bar
from psrvet.simulate.population import Simulated
from psrvet.simulate.survey import simulate_search, simulate_survey

Kinds = dict[str, str]
"""What each fold that was written is, by its path."""


def write_folds(folder: Path, folds: Iterable[Simulated], count: int, layout: str) -> Kinds:
    named = zip(_names(count), folds, strict=True)
    labelled = ((fold, _labels(f"{name}.{layout}", name, kind)) for name, (fold, _, kind) in named)
    return _write(folder, labelled, count)


def write_survey(folder: Path, count: int, seed: int, layout: str, later: bool = False) -> Kinds:
    """A folder for each pointing. The labels give the true period, and each fold's ratio to it."""
    plan, folds = simulate_survey(count, seed, later)
    rows = []
    for name, found in zip(_names(count), plan, strict=False):
        source, (a, b) = found.source, found.ratio
        path = f"{found.pointing.name}/beam{found.beam:02}_{name}.{layout}"
        truth = {"true_period": f"{source.period:.10g}", "ratio": f"{a / b:.6g}"}
        if source.kind == "noise":
            truth = dict.fromkeys(truth, "")
        rows.append(_labels(path, source.name, source.kind) | truth)
    return _write(folder, zip(folds, rows, strict=True), len(rows))


def write_search(survey: Path, count: int, seed: int) -> list[Path]:
    """A table for each pointing, in the survey's folder `search`."""
    folder = survey / "search"
    tables = {folder / f"{name}.csv": rows for name, rows in simulate_search(count, seed).items()}
    make_folder(folder)
    for path, rows in tables.items():
        _write_table(path, rows)
    return list(tables)


def _write(folder: Path, folds: Iterable[tuple[Candidate, dict[str, str]]], count: int) -> Kinds:
    rows = []
    try:
        with progress_bar("Simulating", count) as advance:
            for fold, labels in folds:
                path = folder / labels["path"]
                make_folder(path.parent)
                (write_npz if path.suffix == ".npz" else write_pfd)(fold, path)
                rows.append(labels)
                advance(1)
    finally:
        # After Ctrl-C too: nothing else says what the folds written so far are.
        if rows:
            _write_table(folder / "labels.csv", rows)
    return {str(folder / labels["path"]): labels["kind"] for labels in rows}


def _write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    with writing_text(path) as file:
        for cells in (rows[0], *(row.values() for row in rows)):
            print(*cells, sep=",", file=file)


def _names(count: int) -> Iterable[str]:
    return (f"sim_{index:0{len(str(count))}d}" for index in range(count))


def _labels(path: str, group: str, kind: str) -> dict[str, str]:
    label = "1" if kind == "pulsar" else "0"
    return {"path": path, "label": label, "group": group, "survey": "simulated", "kind": kind}
