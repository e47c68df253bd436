"""Panels as people bring them: with two turns side by side, or enlarged like a picture."""

from collections.abc import Sequence

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.folds.harmonics import merge_rows

_FEWEST_ROWS = 4
_ENOUGH = 64
# Independent noise gives a ratio near 1, and interpolation to twice the size near 0.5.
_SMOOTH, _INDEPENDENT = 0.68, 0.92


def tidied(candidates: Sequence[Candidate]) -> list[Candidate]:
    """One turn, at the cells that the fold was made with."""
    return [
        fold if fold.has_own_cells or fold.cube or fold.refinement else _tidied(fold)
        for fold in candidates
    ]


def _tidied(fold: Candidate) -> Candidate:
    subints, subbands, freqs = fold.subints, fold.subbands, fold.freqs
    with np.errstate(all="ignore"):
        if not (_looks_copied(subints) or (subbands is not None and _looks_copied(subbands))):
            return fold
        subints, subbands = _own_bins(subints), None if subbands is None else _own_bins(subbands)
        # RFI can repeat within the turn so brightly that it hides the noise of one panel.
        panels = [panel for panel in (subints, subbands) if panel is not None]
        widest = max(panel.shape[1] for panel in panels)
        if all(_shows_two_turns(panel) for panel in panels if panel.shape[1] == widest):
            subints = _one_turn(subints, widest)
            subbands = None if subbands is None else _one_turn(subbands, widest)
        subints = _own_rows(subints, np.zeros(len(subints)))[0]
        if subbands is not None and freqs is not None:
            subbands, freqs = _own_rows(subbands, freqs)
    same_bands = subbands is None or fold.subbands is None or subbands.size == fold.subbands.size
    if subints.shape == fold.subints.shape and same_bands:
        return fold
    return fold.changed(subints=subints, subbands=subbands, freqs=freqs, profile=subints.sum(0))


def _some_columns(panel: FloatArray) -> FloatArray:
    """Enough to judge a large panel by."""
    return panel[:, :: max(panel.shape[1] // _ENOUGH, 1)]


def _own_bins(panel: FloatArray) -> FloatArray:
    starts = _runs(panel.T)
    return panel[:, starts] if len(starts) < panel.shape[1] else panel


def _shows_two_turns(panel: FloatArray) -> bool:
    panel = _some_columns(panel.T).T
    half = panel.shape[1] // 2
    if half < 4 or panel.shape[1] % 2:
        return False
    noise = _typical(np.diff(panel - panel.mean(axis=0) * (len(panel) > 1), axis=1))
    return _typical(panel[:, half:] - panel[:, :half]) < 0.3 * noise


def _one_turn(panel: FloatArray, two_turns: int) -> FloatArray:
    half = two_turns // 2
    return (panel[:, :half] + panel[:, half:]) / 2 if panel.shape[1] == two_turns else panel


def _own_rows(panel: FloatArray, axis: FloatArray) -> tuple[FloatArray, FloatArray]:
    if len(starts := _runs(panel)) < len(panel):
        return panel[starts], np.add.reduceat(axis, starts) / np.diff(starts, append=len(panel))
    rows = _independent_rows(panel)
    return merge_rows(panel, rows), merge_rows(axis, rows)


def _looks_copied(panel: FloatArray) -> bool:
    """A quick look at some columns: are the halves, or neighbouring rows or bins, much alike?"""
    rows, nbin = panel.shape
    if nbin < 8:
        return False
    half, middle = nbin // 2, rows // 2
    row, panel = panel[middle], panel[max(middle - 2 * _ENOUGH, 0) : middle + 2 * _ENOUGH]
    edges = np.diff(panel[:, : half + 1 : max(half // 16, 1)])
    size = np.abs(edges).sum()
    again = np.diff(panel[:, half : 2 * half : max(half // 16, 1)])
    if np.abs(again - edges[:, : again.shape[1]]).sum() < 0.5 * size:
        return True
    steps = np.abs(edges[1:] - edges[:-1]).sum(axis=1)
    equal_bins = np.count_nonzero(row[1:] == row[:-1])
    return bool(steps.sum() < 1.1 * size * (rows > 1) or 0.15 * nbin < equal_bins < nbin - 1)


def _runs(rows: FloatArray) -> np.ndarray:
    """Where each run of equal rows starts, if all were stretched alike; else every row."""
    rows = _some_columns(rows)
    is_copy = np.append(False, (rows[1:] == rows[:-1]).all(axis=1))
    starts = np.flatnonzero(~is_copy)
    lengths = np.diff(starts, append=len(rows))
    is_live = np.ptp(rows[starts], axis=1) > 0
    live = lengths[is_live]
    if len(live) < _FEWEST_ROWS or np.ptp(live[1:-1]) > 1 or live.mean() < 1.1:
        return np.arange(len(rows))
    # Zapped rows are all equal, so their number is judged from the others'.
    counts = np.where(is_live, 1, np.maximum(np.rint(lengths / live.mean()), 1)).astype(int)
    places = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(starts, counts) + places * np.repeat(lengths // counts, counts)


def _independent_rows(panel: FloatArray) -> int:
    """Fewer than it has, if the noise was interpolated between them."""
    edges = _some_columns(panel[:, 1:]) - _some_columns(panel[:, :-1])
    edges = edges[edges.any(axis=1)]
    if len(edges) < 4 * _FEWEST_ROWS:
        return len(panel)
    third = len(edges) // 3
    apart = _typical(edges[third:] - edges[:-third])
    if not _typical(edges[1:] - edges[:-1]) < _SMOOTH * apart:
        return len(panel)
    lags = range(2, len(edges) // _FEWEST_ROWS)
    free = (lag for lag in lags if _typical(edges[lag:] - edges[:-lag]) > _INDEPENDENT * apart)
    return -(-len(panel) // next(free, 1))


def _typical(differences: FloatArray) -> float:
    """Their size where there is only noise, whatever a pulse or zapped rows add."""
    sizes = np.abs(differences[(differences != differences[:, :1]).any(axis=1)]).ravel()
    place = int(0.6 * len(sizes))
    return float(np.partition(sizes, place)[place]) if len(sizes) else 0.0
