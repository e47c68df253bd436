"""Which signals get a row, what is known of each, and the order in which to look at them."""

from typing import NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.sifting.arrays import best_of, greatest, starts
from psrvet.sifting.beams import UNDATED
from psrvet.sifting.findings import Doubt, Rfi
from psrvet.sifting.signals import Options, Sifting

LOWEST_DM = 1.5
"""No known pulsar has less than 2.3."""

# Merit is roughly half the log of the odds on a new pulsar. Noise that passes reaches about 2.
_MERIT_OF_DOUBTFUL, _MERIT_OF_UNDISPERSED = 1.5, 0.5
_FOR_EPOCH, _FOR_BEAMS, _FOR_HARMONICS = 3.0, 1.0, 1.0


class Summary(NamedTuple):
    """One value for each signal, in order."""

    lead: np.ndarray
    """A row of the survey."""
    folds: np.ndarray
    beams: np.ndarray
    epochs: np.ndarray
    score: np.ndarray
    """The best of any of its folds."""
    is_unusual: np.ndarray
    rfi: np.ndarray
    doubt: np.ndarray
    maybe: np.ndarray
    """The position of a signal that it may repeat, or -1."""
    chance: np.ndarray
    """That the likeliest of its links between epochs is an accident."""
    is_outside: np.ndarray
    """Of the DM range."""
    brightest: np.ndarray
    """This and the next two are sightings."""
    located: np.ndarray
    named: np.ndarray

    def part(self, rows: slice) -> "Summary":
        return Summary(*(values[rows] for values in self))


def summarise(sifting: Sifting, options: Options) -> tuple[Summary, np.ndarray]:
    """The signals, and the position among them of each fold's, which is -1 for a lone fold."""
    seen, signal = sifting.seen, sifting.signal
    of_fold = np.append(signal, np.full(2, -1, np.int32))[sifting.sighting]
    folds = np.bincount(of_fold[of_fold >= 0], minlength=len(seen))
    is_listed = (folds > 1) | ((folds > 0) & ((seen.score >= PASS_SCORE) | seen.is_unusual))
    heads = np.flatnonzero(is_listed)
    number = np.full(len(seen) + 1, -1, np.int32)
    number[heads] = np.arange(len(heads))
    of_fold, size, folds = number[of_fold], len(heads), folds[heads]

    rows = np.flatnonzero(number[signal] >= 0).astype(np.int32)
    of, lead = number[signal[rows]], sifting.lead[heads]
    linked = rows != signal[rows]
    located = heads.copy()
    some = np.flatnonzero(seen.is_located[rows] & (seen.rfi[signal[rows]] == Rfi.NO))
    some = some[best_of(of[some], seen.reach[rows[some]].round(6))]
    located[of[some]] = rows[some]
    low, high = options.dm_range or (-np.inf, np.inf)
    dm, room = seen.dm[lead], seen.dm_slack[lead]
    dated = seen.pointing[rows] != UNDATED
    summary = Summary(
        lead=seen.lead[lead],
        folds=folds,
        beams=_distinct(of_fold, sifting.place, size),
        epochs=np.maximum(_distinct(of[dated], seen.pointing[rows[dated]], size), 1),
        score=greatest(of, seen.score[rows], size),
        is_unusual=np.bincount(of, seen.is_unusual[rows], size) > 0,
        rfi=seen.rfi[heads],
        doubt=seen.doubt[heads],
        maybe=number[sifting.maybe[heads]],
        chance=-greatest(of[linked], -sifting.chance[rows[linked]], size, np.nan),
        is_outside=(dm + room < low) | (dm - room > high),
        brightest=heads,
        located=located,
        named=np.where(seen.source[lead] >= 0, lead, heads),
    )
    merit = _merit(sifting, summary, dm)
    tier = np.select([summary.rfi != Rfi.NO, summary.is_outside], [2, 1])
    order = np.lexsort((-merit, tier))
    position = np.full(size + 1, -1, np.int32)
    position[order] = np.arange(size)
    summary = summary._replace(maybe=position[summary.maybe])
    return Summary(*(values[order] for values in summary)), position[of_fold]


def _merit(sifting: Sifting, signals: Summary, dm: np.ndarray) -> np.ndarray:
    seen, best = sifting.seen, signals.brightest
    score = np.clip(signals.score.astype(float), 1e-5, 1 - 1e-4)
    passes, came_back = score >= PASS_SCORE, signals.epochs > 1
    context = _FOR_BEAMS * seen.is_adjacent[best] + _FOR_HARMONICS * (seen.harmonics[best] > 0)
    surprise = np.clip(np.nan_to_num(-np.log10(signals.chance) / 3.5), 0, 1)
    context += _FOR_EPOCH * came_back * surprise * np.minimum(signals.epochs / 2, 1.5)
    snr = np.where(seen.snr[best] > 1, seen.snr[best], 7)
    # Bright RFI scores low too, so S/N speaks only for what something else speaks for.
    is_backed = passes | (signals.is_unusual & (came_back | seen.is_adjacent[best]))
    strength = np.clip(4 * np.log(snr / 7), -1, np.where(passes, 8, 2))
    merit = np.log(score / (1 - score)) / 2 + context + np.where(is_backed, strength, strength / 8)

    is_named = seen.source[signals.named] >= 0
    in_doubt = ((signals.doubt != Doubt.NO) & ~is_named) | (signals.maybe >= 0)
    ceiling = np.select(
        [(dm < LOWEST_DM) & ~is_named, in_doubt], [_MERIT_OF_UNDISPERSED, _MERIT_OF_DOUBTFUL], 99
    )
    merit = np.minimum(merit, ceiling + merit / 100)
    # Whatever passes comes before whatever has nothing to raise it.
    is_raised = passes | ((came_back | is_backed) & (merit > 0))
    return merit + np.where(is_raised, 100, 5 * signals.is_unusual)


def _distinct(label: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """How many different values each label has. A negative label is left out."""
    kept = label >= 0
    pairs = label[kept].astype(np.int64)
    pairs <<= 32
    pairs |= values[kept]
    pairs.sort()
    return np.bincount(pairs[starts(pairs)] >> 32, minlength=size)
