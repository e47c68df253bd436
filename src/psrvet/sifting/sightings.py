"""A sighting is what one pointing saw of one signal. It is all that is kept of the pointing."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from psrvet.sifting.arrays import greatest, hashed, roots
from psrvet.sifting.beams import Beams
from psrvet.sifting.coincidence import judge
from psrvet.sifting.detections import ratios
from psrvet.sifting.findings import Doubt, Rfi
from psrvet.sifting.folds import Folds
from psrvet.sifting.groups import Groups
from psrvet.sifting.leads import lead_folds, multiples_found


@dataclass(eq=False)
class Sightings:
    """Millions are held at once, so the types are narrow. Angles are in radians."""

    lead: np.ndarray
    """The row, in the whole survey, of the fold whose period, DM and S/N these are."""
    pointing: np.ndarray
    tie: np.ndarray
    """Settles the order where all else is equal."""
    log_period: np.ndarray
    """Topocentric, at mid-observation."""
    doppler: np.ndarray
    slack: np.ndarray
    dm: np.ndarray
    dm_slack: np.ndarray
    snr: np.ndarray
    score: np.ndarray
    """The best of any of its folds."""
    direction: np.ndarray
    """The best that its beams give; zero if unknown."""
    reach: np.ndarray
    radius: np.ndarray
    maybe: np.ndarray
    """The row of a fold that it probably repeats, or -1."""
    source: np.ndarray
    """Its number in the catalogue, or -1."""
    ratio: np.ndarray
    """Of its period to that source's, as an index into `ratios()`."""
    beams: np.ndarray
    in_pointing: np.ndarray
    harmonics: np.ndarray
    multiples: np.ndarray
    """As `multiples_found` gives them."""
    rfi: np.ndarray
    doubt: np.ndarray
    is_significant: np.ndarray
    is_unusual: np.ndarray
    is_rounded: np.ndarray
    is_located: np.ndarray
    """Whether its direction comes from several beams."""
    is_adjacent: np.ndarray
    is_compact: np.ndarray
    is_scattered: np.ndarray
    """Whether most of its folds are at other DMs than its brightest."""

    def __len__(self) -> int:
        return len(self.lead)

    @classmethod
    def joined(cls, parts: Sequence["Sightings"]) -> tuple["Sightings", np.ndarray]:
        """All of them, brightest first, and where each has gone. The parts are used up."""
        columns = {
            column.name: np.concatenate([vars(part).pop(column.name) for part in parts])
            for column in fields(cls)
        }
        order = np.lexsort((columns["tie"], -columns["snr"], ~columns["is_significant"]))
        for name, values in columns.items():
            columns[name] = values[order]
        place = np.empty(len(order), np.int32)
        place[order] = np.arange(len(order), dtype=np.int32)
        return cls(**columns), place

    def apart(self, row: np.ndarray, other: np.ndarray) -> np.ndarray:
        chord = self.direction[row] - self.direction[other]
        return np.sqrt(np.einsum("ij,ij->i", chord, chord))


@dataclass(frozen=True)
class Named:
    """For each fold: its source's number or -1, its ratio, and whether that source is RFI."""

    source: np.ndarray
    ratio: np.ndarray
    is_rfi: np.ndarray


def find_sightings(
    folds: Folds, beams: Beams, named: Named, rows: np.ndarray, is_kept: np.ndarray
) -> tuple[Sightings, np.ndarray, np.ndarray]:
    """The sightings, each fold's among them or -1, and each fold's brightest fellow.

    A fold that is alone makes a sighting only if it `is_kept`.
    """
    is_pulsar = (named.source >= 0) & ~named.is_rfi & (ratios().rank[named.ratio] == 1)
    groups = Groups(folds, beams, np.where(is_pulsar, named.source, -1))
    rfi, doubt, pattern, tone = judge(groups)
    root = roots(groups.parent)
    lead, harmonics = lead_folds(folds, beams.of_fold, root)
    multiples = multiples_found(folds, root, lead)

    namesake = np.where(named.source[lead] >= 0, lead, folds.rows)
    has_name = named.source[namesake] >= 0
    rfi[has_name] = np.where(named.is_rfi[namesake[has_name]], Rfi.LISTED, Rfi.NO)
    doubt[has_name] = Doubt.NO
    # RFI at many DMs is one signal.
    flagged = np.flatnonzero((root == folds.rows) & (rfi != Rfi.NO))
    flagged = flagged[rfi[root[tone[flagged]]] != Rfi.NO]
    groups.parent[flagged] = root[tone[flagged]]
    root = roots(groups.parent)

    size, columns = len(folds), folds.columns
    heads = np.flatnonzero((root == folds.rows) & (is_kept | (np.bincount(root, None, size) > 1)))
    sighting = np.full(size, -1, np.int32)
    sighting[heads] = np.arange(len(heads))
    lead, namesake = lead[heads], namesake[heads]
    beam, maybe = beams.of_fold[lead], groups.maybe[heads]
    to_source = ratios().log[named.ratio[namesake]] - folds.log_period[namesake]
    located = np.abs(pattern.direction[heads]).sum(axis=1) > 0
    spots = np.unique((root * size + beams.of_fold)[sighting[root] >= 0])
    narrow = {
        np.float32: {
            "doppler": folds.doppler[lead],
            "slack": folds.slack[lead],
            "dm": folds.dm[lead],
            "dm_slack": folds.dm_slack[lead],
            "snr": folds.snr[lead],
            # Rounding must not lift a score to the pass mark.
            "score": np.floor(greatest(root, columns.score, size)[heads] * 2**24) / 2**24,
            "direction": np.where(
                located[:, None], pattern.direction[heads], beams.direction[beam]
            ),
            "reach": beams.reach[beam],
            "radius": beams.radius[beam],
        },
        np.int32: {
            "lead": rows[lead],
            "pointing": folds.pointing[lead],
            "tie": hashed(columns.period[lead], folds.dm[lead], beams.place[lead]) >> 32,
            "maybe": np.where(maybe >= 0, rows[maybe], -1),
            "source": named.source[namesake],
        },
        np.int16: {
            "ratio": ratios().nearest(folds.log_period[lead] + to_source)[0],
            "beams": np.minimum(np.bincount(spots // size, None, size)[heads], 2**15 - 1),
            "in_pointing": np.minimum(beams.in_pointing[beam], 2**15 - 1),
        },
        np.int8: {"harmonics": np.minimum(harmonics[heads], 127)},
    }
    found = Sightings(
        **{name: x.astype(kind) for kind, some in narrow.items() for name, x in some.items()},
        log_period=folds.log_period[lead],
        multiples=multiples[heads],
        rfi=rfi[heads],
        doubt=doubt[heads],
        is_significant=folds.is_significant[heads],
        is_unusual=np.bincount(root, columns.unusual > 0, size)[heads] > 0,
        is_rounded=folds.rounding[lead] > 0,
        is_located=located,
        is_adjacent=pattern.adjacent[heads],
        is_compact=pattern.compact[heads],
        is_scattered=np.bincount(root, np.where(folds.dms_agree(folds.rows, root), -1, 1))[heads]
        > 0,
    )
    return found, sighting[root], root
