"""Rows of fold tables, written by hand, for the tests of sifting."""

import numpy as np

from psrvet.sifting.sifted import Sifted
from psrvet.sifting.signals import Options, Sifting
from psrvet.tables.ranked import NUMBER_FORMATS, Ranked
from psrvet.tables.writing import save

P = 0.73412345678
ARCSEC = 1 / 3600
BEAM = {"ra": 150.0, "dec": 0.5, "mjd": 60000.0, "tobs": 600, "low_mhz": 1200, "high_mhz": 1500}
FIRST_RELEASE = dict.fromkeys(("tobs", "low_mhz", "high_mhz", "duty"), np.nan)
"""The columns that its tables lack."""


def rows(period, snr, **columns):
    """Folds at DM 120 in one beam, unless told otherwise. They pass from an S/N of 7."""
    columns = (
        {"period": np.atleast_1d(period), "snr": snr, "dm": 120, "duty": 0.05} | BEAM | columns
    )
    columns.setdefault("score", 1 / (1 + np.exp(7 - np.minimum(snr, 16))))
    return dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))


def tiling(beams, spacing):
    """Degrees from the centre, as complex numbers, on a hexagonal grid."""
    steps = np.arange(-8, 9)
    grid = (steps + steps[:, None] * np.exp(1j * np.pi / 3)).ravel()
    return spacing * grid[np.argsort(np.abs(grid).round(6), kind="stable")[:beams]]


def at(offsets):
    return {"ra": BEAM["ra"] + offsets.real, "dec": BEAM["dec"] + offsets.imag}


def noise(offsets, each=3, seed=0, **columns):
    """Faint folds in every beam, as a search leaves."""
    rng, offsets = np.random.default_rng(seed), np.repeat(offsets, each)
    period, dm = 10 ** rng.uniform([[-2.7], [0.5]], [[0.7], [3]], (2, len(offsets)))
    return rows(period, 5.5, **{"dm": dm, "score": 0.01} | at(offsets) | columns)


def table(*parts, prefix="fold", **same):
    columns = {
        name: np.concatenate([part[name] for part in parts]).astype(float) for name in parts[0]
    }
    paths = [f"/survey/{prefix}{row}.ar" for row in range(len(columns["period"]))]
    same = {name: np.full(len(paths), value) for name, value in same.items()}
    same = {name: x.tolist() if x.dtype.kind == "U" else x for name, x in same.items()}
    return Ranked(path=paths, location=paths, **columns | same)


def sifted(*parts, options=None, **same):
    return Sifted(table(*parts, **same), options=Options(**options or {}))


def annotate(folds, catalogue=None):
    """Detections as a table, with the columns that sifting gives."""
    columns = {name: np.array(vars(folds)[name]) for name in vars(folds).keys() & NUMBER_FORMATS}
    paths = [""] * len(folds.period)
    return Sifting(Ranked(path=paths, location=paths, **columns), catalogue).folds


def ratios(found):
    """Of the members of its first signal."""
    return next(found.member_pages()).ratio[: found.summary.folds[0]]


def written(path, *parts, **same):
    save([table(*parts, prefix=path.stem, **same)], path)
    return path


def small_survey(seed):
    """Pulsars with harmonics, RFI and noise, in a few pointings of 19 beams that come back."""
    rng, beams, parts = np.random.default_rng(seed), tiling(19, 20 * ARCSEC), []
    periods = 10 ** rng.uniform(-2.6, -1.8, 6)
    places = rng.choice(beams, len(periods))
    for mjd in 60000 + 30.0 * np.arange(3):
        for period, place in zip(periods * rng.normal(1, 1e-4, 6), places, strict=True):
            for b in (1, 2, 3):
                snr = rng.uniform(15, 40) * np.exp(-(np.abs((beams - place) / 25 / ARCSEC) ** 2))
                lit = (snr / b**0.5 > 7) & (rng.random(19) < 0.9)
                jitter = rng.normal(1, 5e-6, lit.sum())
                parts.append(
                    rows(jitter * period / b, snr[lit] / b**0.5, mjd=mjd, **at(beams[lit]))
                )
        tick = rows(0.02, rng.uniform(15, 20, 19), dm=rng.uniform(0, 500, 19), mjd=mjd, **at(beams))
        parts += [tick, noise(beams, seed=rng.integers(2**31), mjd=mjd)]
    return table(*parts)
