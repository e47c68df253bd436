"""PRESTO's .pfd: a cube as it was folded, and the best period and DM that the search then found."""

import os
import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC, Candidate, FloatArray
from psrvet.folds.align import Sums, roll_left, sum_rolled, whole_bins
from psrvet.folds.cube import cube_from_panels
from psrvet.folds.kernels.cubes import remove_baselines
from psrvet.formats.checks import (
    Buffer,
    Refusal,
    c_string,
    check_exact_length,
    check_length,
    check_shape,
    refuse_recipe,
    telescope_name,
)
from psrvet.formats.signatures import pfd_byte_order
from psrvet.output import replacing
from psrvet.physics.dispersion import DISPERSION_CONSTANT, dispersion_delay
from psrvet.physics.sky import degrees_of, sexagesimal

_COUNTS = "12i"
_POSITION = "16s 16s"
_NUMBERS = "9d" + " f4x3d" * 3 + " 7d"
_POSITION_BYTES = struct.calcsize("<" + _POSITION)
_NUMBERS_BYTES = struct.calcsize("<" + _NUMBERS)
# Each cell's statistics: numdata, data_avg, data_var, numprof, prof_avg, prof_var, redchi.
_STATS, _NUMDATA, _PROF_VAR = 7, 0, 5
_FEATURELAB_DMS = 100


class _Fold(NamedTuple):
    """The file's contents, under PRESTO's names."""

    name: str
    telescope: str
    ra: float | None
    dec: float | None
    numchan: int
    dms: FloatArray
    cube: FloatArray
    stats: FloatArray
    dt: float
    tepoch: float
    bepoch: float
    avgvoverc: float
    lofreq: float
    chan_wid: float
    bestdm: float
    best: tuple[float, ...]
    """P, Pdot and Pddot after the search, in the frame of the data."""
    barycentred: bool
    bary_period: float
    folded: tuple[float, ...]
    """f, fdot and fddot with which the cube was folded."""


def parse(data: Buffer, recipe: str | None) -> Candidate:
    fold = _unpack(data)
    _, nsub, nbin = fold.cube.shape
    if recipe == "htru2" or nsub == 1:
        refuse_recipe(recipe, "a .pfd" if nsub > 1 else "the .pfd of a time series")
    period = fold.best[0] or 1 / fold.folded[0]
    delays = _dm_delays(fold, fold.bestdm, doppler=fold.avgvoverc) if nsub > 1 else np.zeros(1)
    tobs, middles, powers = _parts(fold.stats[:, 0, _NUMDATA].astype(np.float64).tobytes(), fold.dt)
    at_starts, at_middles = powers.dot(_drift(fold))
    dm_shifts, time_shifts = _rounded(delays), _rounded(at_starts)
    sums = sum_rolled(fold.cube, dm_shifts - time_shifts[:, None], keep_cube=recipe is None)
    profile = sums.subints.sum(axis=0)
    remove_baselines(sums.subints)
    remove_baselines(sums.subbands)
    _blank_dead_rows(sums, fold.stats[:, :, _PROF_VAR])

    freqs, _ = _band(fold.lofreq, fold.chan_wid, fold.numchan, nsub, fold.avgvoverc)
    candidate = Candidate(
        subints=sums.subints,
        subbands=sums.subbands if nsub > 1 else None,
        freqs=freqs.copy() if nsub > 1 else None,
        top_mhz=fold.lofreq + (fold.numchan - 1) * fold.chan_wid if fold.lofreq > 0 else None,
        profile=profile,
        period=period,
        pdot=fold.best[1] if fold.best[0] else -fold.folded[1] * period**2,
        pddot=fold.best[2],
        epoch_fraction=0.0,
        frame=BARYCENTRIC if fold.barycentred else TOPOCENTRIC,
        period_bary=fold.bary_period if fold.bary_period > 0 else None,
        dm=fold.bestdm if nsub > 1 or fold.bestdm else None,
        tobs=tobs if tobs > 0 else None,
        ra=fold.ra,
        dec=fold.dec,
        mjd=next((mjd for mjd in (fold.tepoch, fold.bepoch) if mjd > 0), None),
        mjd_bary=fold.bepoch if fold.bepoch > 0 else None,
        source=fold.name,
        telescope=telescope_name(fold.telescope),
        recipe_vectors={recipe: _featurelab_vectors(fold)} if recipe == "featurelab" else {},
    )
    if recipe is not None:
        return candidate
    slips = (time_shifts - at_middles) / nbin, (delays - dm_shifts) / nbin
    return candidate.changed(cube=sums.cube(freqs, middles, *slips))


def _unpack(data: Buffer) -> _Fold:
    order = pfd_byte_order(bytes(data[:52])) or "<"
    numdms, numperiods, numpdots, nsub, npart, nbin, numchan, *_ = struct.unpack_from(
        order + _COUNTS, data
    )
    check_shape(npart, nsub, nbin)
    trials = numdms + numperiods + numpdots
    body = _NUMBERS_BYTES + 8 * (trials + npart * nsub * (nbin + _STATS))

    offset, strings = struct.calcsize(_COUNTS), []
    for _string in ("input file", "candidate", "telescope", "plot device"):
        if offset + 4 > len(data):
            check_length(data, offset + _POSITION_BYTES + body)
        (length,) = struct.unpack_from(order + "I", data, offset)
        strings.append(slice(offset + 4, offset + 4 + length))
        offset += 4 + length

    ra = dec = ""
    # Files from before 2003 have no position; any other length is damage. A later file that has
    # lost exactly as many bytes gives itself away by the text where the numbers should start.
    if len(data) != offset + body or _is_position(data[offset : offset + 8]):
        check_exact_length(data, offset + _POSITION_BYTES + body)
        ra, dec = map(c_string, struct.unpack_from(_POSITION, data, offset))
        offset += _POSITION_BYTES

    numbers = struct.unpack_from(order + _NUMBERS, data, offset)
    dt, _start, _end, *observation = numbers[:9]
    topo, bary, barycentred, folded = numbers[10:13], numbers[14:17], numbers[17], numbers[18:21]
    if not 0 < folded[0] < np.inf:
        raise Refusal(f"damaged: its folding frequency is {folded[0]:g} Hz")
    values = np.frombuffer(data, order + "f8", offset=offset + _NUMBERS_BYTES)
    stats_start = trials + npart * nsub * nbin
    cube = values[trials:stats_start].reshape(npart, nsub, nbin)
    stats = values[stats_start:].reshape(npart, nsub, _STATS)
    names = c_string(data[strings[1]]), c_string(data[strings[2]])
    position = degrees_of(ra, hours=True), degrees_of(dec)
    spin = bary if barycentred == 1 else topo, barycentred == 1, bary[0], folded
    arrays = values[:numdms], cube, stats
    return _Fold._make((*names, *position, numchan, *arrays, dt, *observation, *spin))


def _is_position(start: bytes | bytearray) -> bool:
    return start.startswith(b"Unknown") or start[2:6:3] == b"::"


@lru_cache(maxsize=16)  # The folds of a beam share their parts, and their band.
def _parts(samples: bytes, dt: float) -> tuple[float, FloatArray, FloatArray]:
    """The duration, the seconds t to each part's middle, and t, t^2, t^3 at starts and middles."""
    lengths = dt * np.frombuffer(samples)
    # PRESTO goes by each part's start, held in single precision, which may decide a rounding.
    starts = (np.arange(len(lengths)) * lengths[0]).astype(np.float32).astype(np.float64)
    middles = starts + lengths / 2
    return lengths.sum(), middles, np.array([starts, middles])[..., None] ** [1, 2, 3]


def _drift(fold: _Fold) -> list[float]:
    """Bins by which data must roll right to follow the best period, for each power of time."""
    nbin = fold.cube.shape[2]
    (p, pd, pdd), (f, fd, fdd) = fold.best, fold.folded
    if p == 0:
        return [0.0] * 3
    df = 1 / p - f
    dfd = -pd * f * f - fd
    dfdd = 2 * fd * fd / f - pdd * f * f - fdd if pdd else 0.0
    return [nbin * df, nbin * dfd / 2, nbin * dfdd / 6]


def _dm_delays(fold: _Fold, dm: float | FloatArray, *, doppler: float = 0.0) -> FloatArray:
    """Bins by which each sub-band must roll left. PRESTO goes by each one's top channel."""
    _, nsub, nbin = fold.cube.shape
    if fold.numchan < nsub:
        raise Refusal(f"damaged: {nsub:,} sub-bands from {fold.numchan:,} channels")
    _, lags = _band(fold.lofreq, fold.chan_wid, fold.numchan, nsub, doppler)
    return DISPERSION_CONSTANT * dm * lags * (fold.folded[0] * nbin)


@lru_cache(maxsize=16)
def _band(
    lofreq: float, chan_wid: float, numchan: int, nsub: int, doppler: float
) -> tuple[FloatArray, FloatArray]:
    """Each sub-band's centre in MHz, and 1/MHz^2 of its top channel less that of the highest."""
    per_subband = numchan // nsub
    first_channels = np.arange(nsub) * per_subband
    tops = (lofreq + (first_channels + per_subband - 1) * chan_wid) * (1 + doppler)
    lags = 1 / (tops * tops)
    return lofreq + chan_wid * (first_channels + (per_subband - 1) / 2), lags - lags.min()


def _rounded(shifts: FloatArray) -> FloatArray:
    if not np.vdot(shifts, shifts) < 1e30:
        raise Refusal("damaged: its period, DM or frequencies are not usable numbers")
    return whole_bins(shifts)


def _blank_dead_rows(sums: Sums, variances: FloatArray) -> None:
    """Masked and padded cells have no variance, and hold a constant with a rounding ripple."""
    # Some other writers leave all the statistics at zero.
    if 0 < np.count_nonzero(variances) < variances.size:
        live = variances != 0
        sums.subints[~live.any(axis=1)] = sums.subbands[~live.any(axis=0)] = 0


def _featurelab_vectors(fold: _Fold) -> tuple[FloatArray, FloatArray]:
    """PulsarFeatureLab corrects neither for the best period nor for the Doppler shift."""
    npart, nsub, nbin = fold.cube.shape
    if not len(fold.dms):
        raise Refusal("the featurelab recipe needs trial DMs, and this .pfd has none")
    subbands = sum_rolled(fold.cube, np.zeros((npart, nsub))).subbands
    remove_baselines(subbands)
    dms = np.append(fold.bestdm, np.linspace(fold.dms[0], fold.dms[-1], _FEATURELAB_DMS))
    shifts = (_rounded(_dm_delays(fold, dms[:, None])) % nbin).astype(np.intp)
    windows = np.lib.stride_tricks.sliding_window_view(np.tile(subbands, 2), nbin, axis=1)
    profiles = np.zeros((len(dms), nbin))
    for subband, rolls in zip(windows, shifts.T, strict=True):
        profiles += subband[rolls]
    profile = profiles[0] - profiles[0].min()
    variance = fold.stats[:, :, _PROF_VAR].sum()
    curve = (np.square(profiles[1:]).sum(axis=1) / variance / (nbin - 1)).astype(np.float32)
    if not (np.isfinite(curve).all() and profile.any()):
        raise Refusal("the featurelab recipe is undefined for a fold with no variance")
    return profile * (255 / profile.max()), curve


def write_pfd(candidate: Candidate, path: str | os.PathLike[str]) -> None:
    """Write a .pfd whose aligned panels are the candidate's, as nearly as one cube allows.

    The format has evenly spaced sub-bands and no unknown DM or derivative, so those become 0.
    Sub-bands without a DM are left out.
    """
    dm, pdot = candidate.dm or 0.0, candidate.pdot or 0.0
    # PRESTO's period is that at the start.
    period = candidate.period - pdot * candidate.epoch_fraction * (candidate.tobs or 0)
    subbands = None if candidate.dm is None else candidate.subbands
    cube = cube_from_panels(candidate.subints, subbands)
    npart, nsub, nbin = cube.shape
    variances = _cell_variances(cube)
    cube += np.mean(candidate.profile, dtype=np.float64) / (npart * nsub)

    lofreq, chan_wid, dms = 0.0, 0.0, np.empty(0)
    if nsub > 1 and candidate.freqs is not None:
        lofreq, chan_wid = candidate.freqs[0], np.ptp(candidate.freqs) / (nsub - 1)
        mhz, bins_a_second = lofreq + np.arange(nsub) * chan_wid, 1 / period * nbin
        # The reader's own arithmetic, so that a shift of exactly half a bin rounds the same way.
        delay = dispersion_delay(dm, mhz) * bins_a_second
        cube = roll_left(cube, -whole_bins(delay))
        dm_step = 1 / (dispersion_delay(1.0, mhz)[0] * bins_a_second or 1)
        dms = max(dm - nbin * dm_step, 0) + dm_step * np.arange(2 * nbin + 1)

    dt = period / nbin / 16
    tobs = candidate.tobs or 0.0
    steps = np.arange(-nbin, nbin + 1) / nbin
    span = max(tobs, 2 * period)
    periods, pdots = 1 / (1 / period + steps / span), steps * 2 * (period / span) ** 2
    stats = _cell_statistics(cube.mean(axis=2), variances, tobs / dt / npart, nbin)

    counts = (len(dms), len(periods), len(pdots), nsub, npart, nbin, nsub, 1, 1, 1, 1, 1)
    names = ("psrvet", candidate.source, candidate.telescope or "Unknown", "/null")
    strings = [name.encode(errors="replace") for name in names]
    ra = "Unknown" if candidate.ra is None else sexagesimal(candidate.ra, hours=True)
    dec = "Unknown" if candidate.dec is None else sexagesimal(candidate.dec)
    barycentred = candidate.frame == BARYCENTRIC
    numbers = (
        *(dt, 0, 1, candidate.mjd or 0, candidate.mjd_bary or 0, 0, lofreq, chan_wid, dm),
        *((0, 0, 0, 0) if barycentred else (0, period, pdot, 0)),
        *((0, period, pdot, 0) if barycentred else (0, candidate.period_bary or 0, 0, 0)),
        *(barycentred, 1 / period, -pdot / period**2, 0),
        *(0,) * 7,
    )
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(struct.pack("<" + _COUNTS, *counts))
        file.writelines(struct.pack("<i", len(string)) + string for string in strings)
        file.write(struct.pack("<" + _POSITION + _NUMBERS, ra.encode(), dec.encode(), *numbers))
        file.writelines(
            array.astype("<f8").tobytes() for array in (dms, periods, pdots, cube, stats)
        )


def _cell_variances(cube: FloatArray) -> FloatArray:
    """The noise that each cell stands for, from the scatter between sub-integrations.

    A cube built from two panels has far less of its own, and PRESTO's chi-squared divides by this.
    """
    live, subints = cube.any(axis=2), cube.sum(axis=1)
    rows = subints[cube.any(axis=(1, 2))]
    if not len(rows):
        return np.zeros(live.shape)
    scatter = rows.var(axis=0, ddof=1).mean() if len(rows) > 1 else 0
    return live * ((scatter or rows.var()) * len(rows) / live.sum())


def _cell_statistics(
    means: FloatArray, variances: FloatArray, samples: float, nbin: int
) -> FloatArray:
    per_bin = max(samples / nbin, 1)
    columns = (samples, means / per_bin, variances / per_bin, nbin, means, variances, 1)
    return np.stack(np.broadcast_arrays(*columns), axis=-1)
