"""Sifting a survey: one part after another into sightings, and then those into signals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.sifting import lines
from psrvet.sifting.arrays import firsts, roots, rounds
from psrvet.sifting.beams import Beams, pointings
from psrvet.sifting.detections import EARTH_DOPPLER, Detections
from psrvet.sifting.epochs import Epochs
from psrvet.sifting.findings import Doubt, Rfi
from psrvet.sifting.folds import Folds, brightest_first
from psrvet.sifting.leads import lead_sightings
from psrvet.sifting.sightings import Named, Sightings, find_sightings

if TYPE_CHECKING:
    from psrvet.catalogue.reading import Catalogue

ALONE, UNSCORED = -1, -2
"""In place of a fold's sighting."""
ROWS_IN_PART = 1 << 17
MOST_ROWS_OF_POINTING = 2_000_000
"""A larger one is sifted in bands of declination, or failing that of period."""

# How many of the folds that stand alone and below the pass mark are looked for in other epochs.
_FEWEST_FAINT, _SHARE_OF_FAINT, _FAINT_IN_PAIRS = 100_000, 0.05, 4_000_000
_AS_BRIGHT = 0.4


class Survey(Protocol):
    """Folds that need not all be in memory at once."""

    def __len__(self) -> int: ...

    def column(self, name: str) -> np.ndarray: ...

    def parts(self, rows: Sequence[np.ndarray]) -> Iterator[Detections]: ...


@dataclass(frozen=True)
class InMemory:
    folds: Detections

    def __len__(self) -> int:
        return len(self.folds)

    def column(self, name: str) -> np.ndarray:
        return getattr(self.folds, name)

    def parts(self, rows: Sequence[np.ndarray]) -> Iterator[Detections]:
        return map(self.folds.subset, rows)


class Names(NamedTuple):
    """Known sources, and the way to find them."""

    names: Sequence[str]
    is_rfi: np.ndarray
    match: Callable[[np.ndarray, Detections, np.ndarray | None], Sequence[np.ndarray]]
    """Is given rows of the survey, their folds, and the heads that `match_known` takes. Returns
    the position, source and ratio of each fold that it names."""

    @classmethod
    def of_catalogue(cls, catalogue: "Catalogue") -> "Names":
        from psrvet.sifting.known import match_known

        return cls(
            [source.name for source in catalogue.sources],
            np.array([source.is_rfi for source in catalogue.sources], bool),
            lambda rows, folds, heads: match_known(folds, catalogue, heads)[:3],
        )


@dataclass(frozen=True, kw_only=True)
class Options:
    beam_size: float | None = None
    """FWHM in degrees. Without it, the spacing of each pointing's beams sets a limit."""
    dm_range: tuple[float, float] | None = None
    """Signals outside it come after those inside."""
    faint_pairs: bool = False
    """Also look for pairs among the folds that score lowest."""


@dataclass(frozen=True, eq=False)
class Sifting:
    """A signal goes by the number of its brightest sighting, which holds its `rfi` and `doubt`."""

    seen: Sightings
    signal: np.ndarray
    """Of each sighting."""
    lead: np.ndarray
    """For each signal, the sighting of its fundamental."""
    maybe: np.ndarray
    """For each signal, another that it may repeat, or -1."""
    chance: np.ndarray
    """For each sighting, that its link to another epoch is an accident."""
    sighting: np.ndarray
    """Of each fold; ALONE for a faint one that makes none, or UNSCORED."""
    place: np.ndarray
    """A number for each fold's beam."""
    rfi: np.ndarray
    """For each fold."""
    named: tuple[np.ndarray, np.ndarray, np.ndarray]
    """Row, source and ratio, if every fold was to be named."""


def sift_survey(
    survey: Survey,
    names: Names | None = None,
    options: Options | None = None,
    *,
    name_all: bool = False,
    advance: Callable[[int], None] = lambda rows: None,
) -> Sifting:
    """The result depends neither on the order of the rows nor on the size of the parts."""
    options, size = options or Options(), len(survey)
    pointing = pointings(survey.column("mjd"))
    least_score = _least_score_kept(survey.column("score"), options)
    parts = _parts(survey, pointing)
    sighting, place = np.full(size, UNSCORED, np.int32), np.zeros(size, np.int32)
    marks = np.full(size, -1)
    found: list[Sightings] = []
    named = [(np.empty(0, np.int32),) * 3]
    for rows, part in zip(parts, survey.parts(parts), strict=True):
        order = brightest_first(part)
        order = order[np.isfinite(part.period + part.score)[order]]
        rows, part, count = rows[order], part.subset(order), len(rows)
        if len(rows) or not found:
            folds = Folds(part, pointing[rows])
            beams = Beams(folds, options.beam_size and np.radians(options.beam_size))
            is_kept = folds.is_significant | (part.score > least_score)
            own = _named(names, rows, part, np.flatnonzero(is_kept))
            seen, of_fold, heads = find_sightings(folds, beams, own, rows, is_kept)
            sighting[rows] = np.where(of_fold >= 0, of_fold + sum(map(len, found)), ALONE)
            place[rows], marks[rows] = beams.place >> 32, lines.marks(folds)
            found.append(seen)
            if names and name_all:
                at, source, ratio = names.match(rows, part, heads)
                named.append((rows[at], source.astype(np.int32), ratio.astype(np.int32)))
        advance(count)
    del parts, pointing

    seen, moved = Sightings.joined(found)
    sighting = np.append(moved, np.array([UNSCORED, ALONE], np.int32))[sighting]
    sky_lines = lines.find_lines(marks)
    rfi = lines.on_lines(marks, sky_lines)
    del marks
    lines.flag_sightings(seen, sky_lines)
    repeats = np.where(seen.maybe >= 0, sighting[seen.maybe], -1)
    signal, lead, maybe, chance = _signals(seen, repeats, options)
    kept = sighting >= 0
    rfi[kept] = (seen.rfi[signal] != Rfi.NO)[sighting[kept]]
    at, source, ratio = map(np.concatenate, zip(*named, strict=True))
    if names:
        rfi[at] = names.is_rfi[source]
    return Sifting(seen, signal, lead, maybe, chance, sighting, place, rfi, (at, source, ratio))


def _least_score_kept(score: np.ndarray, options: Options) -> float:
    fewest = _FAINT_IN_PAIRS if options.faint_pairs else _FEWEST_FAINT
    faint = score[score < PASS_SCORE]
    dropped = len(faint) - max(fewest, int(_SHARE_OF_FAINT * len(faint)))
    if dropped <= 0:
        return -np.inf
    faint.partition(dropped)
    return faint[dropped]


def _parts(survey: Survey, pointing: np.ndarray) -> list[np.ndarray]:
    """The rows of whole pointings."""
    counts = np.bincount(pointing)
    is_huge = counts > MOST_ROWS_OF_POINTING
    before = np.cumsum(counts) - counts
    begins = (np.diff(before // ROWS_IN_PART, prepend=0) > 0) | is_huge | np.roll(is_huge, 1)
    part = np.cumsum(begins).astype(np.uint16)[pointing]
    parts = np.split(np.argsort(part, kind="stable").astype(np.int32), before[begins])
    for name in ("dec", "period"):
        if any(len(rows) and is_huge[pointing[rows[0]]] for rows in parts):
            values = survey.column(name)
            parts = [
                band
                for rows in parts
                for band in (
                    _bands(rows, values[rows]) if is_huge[pointing[rows[:1]]].any() else [rows]
                )
            ]
    return [rows for rows in parts if len(rows)] or parts[:1]


def _bands(rows: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    if len(rows) <= MOST_ROWS_OF_POINTING:
        return [rows]
    order, step = np.argsort(values), MOST_ROWS_OF_POINTING // 4
    values = values[order]
    return np.split(rows[order], values.searchsorted(values[step::step]))


def _named(names: Names | None, rows: np.ndarray, part: Detections, some: np.ndarray) -> Named:
    named = Named(np.full(len(rows), -1), np.zeros(len(rows), int), np.zeros(len(rows), bool))
    if names:
        at, source, ratio = names.match(rows[some], part.subset(some), None)
        at = some[at]
        named.source[at], named.ratio[at], named.is_rfi[at] = source, ratio, names.is_rfi[source]
    return named


def _signals(seen: Sightings, repeats: np.ndarray, options: Options) -> tuple[np.ndarray, ...]:
    epochs = Epochs(seen, options.faint_pairs)
    signal = roots(epochs.parent)
    weight = np.where(seen.score >= PASS_SCORE, 1 + 2 * (seen.harmonics > 0), 0.2)
    lead = lead_sightings(seen.log_period, seen.score >= PASS_SCORE, weight, seen.multiples, signal)
    is_root = signal == np.arange(len(seen), dtype=np.int32)
    came_back = _weigh_epochs(seen, signal, np.flatnonzero(~is_root))

    maybe = _suspected(signal, repeats, epochs.maybe)
    # Where the catalogue gives two signals one name, the fainter is a repeat.
    named = np.flatnonzero(is_root & (seen.source >= 0) & (seen.rfi == Rfi.NO))
    sources = seen.source[named]
    first = firsts(sources)
    brightest = named[first][sources[first].searchsorted(sources)]
    maybe[named] = np.where(brightest != named, brightest, -1)
    maybe = np.where((maybe >= 0) & (signal[maybe] != signal), maybe, -1)

    distinct = is_root & seen.is_significant & ((maybe < 0) | (seen.rfi != Rfi.NO))
    lines.flag_signals(seen, np.flatnonzero(distinct), came_back)
    signal = _with_rfi_gathered(seen, signal, np.flatnonzero(is_root & (seen.rfi != Rfi.NO)))
    return signal, lead, np.where(maybe >= 0, signal[maybe], -1), epochs.chance


def _suspected(signal: np.ndarray, repeats: np.ndarray, maybe: np.ndarray) -> np.ndarray:
    """A signal may repeat a brighter one if half of its epochs say so."""
    rows = np.flatnonzero((repeats >= 0) & (signal[repeats] != signal))
    _, first, votes = np.unique(
        signal[rows].astype(np.int64) << 32 | signal[repeats[rows]],
        return_index=True,
        return_counts=True,
    )
    rows = rows[first]
    rows = rows[2 * votes >= np.bincount(signal)[signal[rows]]]
    rows = rows[(signal[repeats[rows]] < signal[rows]) | (signal[rows] == rows)]
    maybe[signal[rows]] = repeats[rows]
    return maybe


def _weigh_epochs(seen: Sightings, signal: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Judge each signal by its other sightings, `rows`, and tell which came back in one place."""
    heads, of = np.unique(signal[rows], return_inverse=True)
    head = heads[of]
    is_flat, snr = seen.rfi == Rfi.FLAT, seen.snr
    # A single beam cannot show that a signal is flat, so it has no vote.
    votes = np.where(is_flat, snr, -snr * (seen.in_pointing > 1))
    flat = np.bincount(of, votes[rows], len(heads)) + votes[heads] > 0

    apart = seen.apart(rows, head)
    reach = np.maximum(seen.reach[rows] + seen.reach[head], seen.radius[head] / 2)
    far = (apart > reach) & (snr[rows] >= _AS_BRIGHT * snr[head]) & seen.is_significant[rows]
    far = np.bincount(of, far, len(heads)) * ~seen.is_compact[heads]
    unnamed = np.bincount(of, seen.source[rows] >= 0, len(heads)) + (seen.source[heads] >= 0) == 0
    seen.rfi[heads] = np.select([flat, far >= 2], [Rfi.FLAT, Rfi.ALL_OVER]) * unnamed
    seen.doubt[heads[(far == 1) & unnamed]] = Doubt.ELSEWHERE
    came_back = np.zeros(len(seen), bool)
    came_back[head[(apart <= seen.radius[head] / 2) & seen.is_significant[rows]]] = True
    return came_back


def _with_rfi_gathered(seen: Sightings, signal: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """RFI of one period is one signal, wherever it was seen."""
    parent, anyone = signal.copy(), np.ones(len(seen), bool)
    for shift in (0.0, 0.5):
        free = flagged[parent[flagged] == flagged]
        cells = np.floor(seen.log_period[free] / 4e-3 + shift).astype(np.int32)
        for row, head in rounds(free, cells, parent, anyone, 16):
            miss = np.abs(seen.log_period[row] - seen.log_period[head])
            joins = miss <= 5 * EARTH_DOPPLER + 2 * (seen.slack[row] + seen.slack[head])
            parent[row[joins]] = head[joins]
    return roots(parent)
