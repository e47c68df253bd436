"""PRESTO's .pfd: a cube as it was folded, and the best period and DM that the search then found."""

import os
import struct
from functools import lru_cache

import numpy as np

from psrvet.candidate import BARYCENTRIC, TOPOCENTRIC, Candidate, FloatArray
from psrvet.folds.align import Sums, roll_left, sum_rolled, whole_bins
from psrvet.folds.cube import cube_from_panels
from psrvet.folds.kernels.summing import remove_baselines
from psrvet.formats.checks import (
    Buffer,
    Refusal,
    c_string,
    check_length,
    check_shape,
    positive,
    telescope_name,
)
from psrvet.formats.signatures import pfd_byte_order
from psrvet.output import replacing
from psrvet.physics.dispersion import DISPERSION_CONSTANT, dispersion_delay
from psrvet.physics.sky import degrees_of, sexagesimal

_COUNTS = "12i"
_POSITION = "16s 16s"
# The observation; the topocentric, barycentric and folding spins, each after a power; the orbit.
_NUMBERS = "9d 8x3d 8x3d f4x3d 56x"
_POSITION_BYTES, _NUMBERS_BYTES = (struct.calcsize("<" + part) for part in (_POSITION, _NUMBERS))
# Each cell's statistics: numdata, data_avg, data_var, numprof, prof_avg, prof_var, redchi.
_STATS, _NUMDATA, _PROF_VAR = 7, 0, 5
_FEATURELAB_DMS = 100


class _Pfd:
    """The file's contents, under PRESTO's names."""

    def __init__(self, data: Buffer) -> None:
        order = pfd_byte_order(bytes(data[:52])) or "<"
        counts = struct.unpack_from(order + _COUNTS, data)
        numdms, numperiods, numpdots, self.nsub, npart, self.nbin, self.numchan = counts[:7]
        check_shape(npart, self.nsub, self.nbin)
        trials, cells = numdms + numperiods + numpdots, npart * self.nsub
        body = _NUMBERS_BYTES + 8 * (trials + cells * (self.nbin + _STATS))

        offset, strings = struct.calcsize(_COUNTS), []
        for _string in ("input file", "candidate", "telescope", "plot device"):
            if offset + 4 > len(data):
                check_length(data, offset + _POSITION_BYTES + body)
            (length,) = struct.unpack_from(order + "I", data, offset)
            strings.append(slice(offset + 4, offset + 4 + length))
            offset += 4 + length
        self.ra = self.dec = ""
        # Files from before 2003 have no position; any other length is damage. A later file that has
        # lost exactly as many bytes gives itself away by the text where the numbers should start.
        if len(data) != offset + body or _is_position(data[offset : offset + 8]):
            check_length(data, offset + _POSITION_BYTES + body, exact=True)
            self.ra, self.dec = map(c_string, struct.unpack_from(_POSITION, data, offset))
            offset += _POSITION_BYTES
        self.candnm, self.telescope = c_string(data[strings[1]]), c_string(data[strings[2]])

        numbers: tuple[float, ...] = struct.unpack_from(order + _NUMBERS, data, offset)
        self.dt, _start, _end, self.tepoch, self.bepoch = numbers[:5]
        self.avgvoverc, self.lofreq, self.chan_wid, self.bestdm = numbers[5:9]
        # P, Pdot and Pddot after the search, but f, fdot and fddot with which the cube was folded.
        self.topo, self.bary, self.folded = numbers[9:12], numbers[12:15], numbers[16:19]
        self.is_barycentred = numbers[15] == 1
        self.best = self.bary if self.is_barycentred else self.topo
        if not 0 < self.folded[0] < np.inf:
            raise Refusal(f"damaged: its folding frequency is {self.folded[0]:g} Hz")
        if max(self.numchan, 1) < self.nsub:
            raise Refusal(f"damaged: {self.nsub:,} sub-bands from {self.numchan:,} channels")

        values = np.frombuffer(data, order + "f8", offset=offset + _NUMBERS_BYTES)
        self.dms = values[:numdms]
        self.cube = values[trials : -cells * _STATS].reshape(npart, self.nsub, self.nbin)
        self.stats = values[-cells * _STATS :].reshape(npart, self.nsub, _STATS)

    def drift(self) -> list[float]:
        """Bins by which data must roll right to follow the best period, for each power of time."""
        (p, pd, pdd), (f, fd, fdd) = self.best, self.folded
        if p == 0:
            return [0.0] * 3
        df = 1 / p - f
        dfd = -pd * f * f - fd
        dfdd = 2 * fd * fd / f - pdd * f * f - fdd if pdd else 0.0
        return [self.nbin * df, self.nbin * dfd / 2, self.nbin * dfdd / 6]

    def band(self, dm: float | FloatArray, doppler: float) -> tuple[FloatArray, FloatArray]:
        """Each sub-band's centre in MHz, and the bins by which it must roll left."""
        centres, lags = _band(self.lofreq, self.chan_wid, self.numchan, self.nsub, doppler)
        return centres.copy(), DISPERSION_CONSTANT * dm * lags * (self.folded[0] * self.nbin)


def parse(data: Buffer, recipe: str | None) -> Candidate:
    pfd = _Pfd(data)
    has_band = pfd.nsub > 1
    freqs, delays = pfd.band(pfd.bestdm, pfd.avgvoverc)
    tobs, middles, powers = _parts(pfd.stats[:, 0, _NUMDATA].astype(np.float64).tobytes(), pfd.dt)
    at_starts, at_middles = powers.dot(pfd.drift())
    dm_shifts, time_shifts = _rounded(delays), _rounded(at_starts)
    sums = sum_rolled(pfd.cube, dm_shifts - time_shifts[:, None], keep_cube=recipe is None)
    profile = sums.subints.sum(axis=0)
    remove_baselines(sums.subints)
    remove_baselines(sums.subbands)
    _blank_dead_rows(sums, pfd.stats[:, :, _PROF_VAR])

    period = pfd.best[0] or 1 / pfd.folded[0]
    has_vectors = recipe == "featurelab" and has_band and len(pfd.dms)
    candidate = Candidate(
        subints=sums.subints,
        subbands=sums.subbands if has_band else None,
        freqs=freqs,
        top_mhz=pfd.lofreq + (pfd.numchan - 1) * pfd.chan_wid if pfd.lofreq > 0 else None,
        profile=profile,
        period=period,
        pdot=pfd.best[1] if pfd.best[0] else -pfd.folded[1] * period**2,
        pddot=pfd.best[2],
        epoch_fraction=0.0,
        frame=BARYCENTRIC if pfd.is_barycentred else TOPOCENTRIC,
        period_bary=positive(pfd.bary[0]),
        dm=pfd.bestdm if has_band or pfd.bestdm else None,
        tobs=positive(tobs),
        ra=degrees_of(pfd.ra, hours=True),
        dec=degrees_of(pfd.dec),
        mjd=positive(pfd.tepoch) or positive(pfd.bepoch),
        mjd_bary=positive(pfd.bepoch),
        source=pfd.candnm,
        telescope=telescope_name(pfd.telescope),
        recipe_vectors={"featurelab": _featurelab_vectors(pfd)} if has_vectors else {},
    )
    slips = (time_shifts - at_middles) / pfd.nbin, (delays - dm_shifts) / pfd.nbin
    return candidate.changed(cube=sums.cube(freqs, middles, *slips))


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


@lru_cache(maxsize=16)
def _band(
    lofreq: float, chan_wid: float, numchan: int, nsub: int, doppler: float
) -> tuple[FloatArray, FloatArray]:
    """Centres, and 1/MHz^2 less that of the highest. PRESTO goes by each sub-band's top channel."""
    per_subband = numchan // nsub
    first_channels = np.arange(nsub) * per_subband
    tops = (lofreq + (first_channels + per_subband - 1) * chan_wid) * (1 + doppler)
    lags = 1 / (tops * tops) if nsub > 1 else np.zeros(1)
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


def _featurelab_vectors(pfd: _Pfd) -> tuple[FloatArray, FloatArray]:
    """PulsarFeatureLab corrects neither for the best period nor for the Doppler shift."""
    subbands = sum_rolled(pfd.cube, np.zeros(pfd.cube.shape[:2])).subbands
    remove_baselines(subbands)
    dms = np.append(pfd.bestdm, np.linspace(pfd.dms[0], pfd.dms[-1], _FEATURELAB_DMS))
    _, delays = pfd.band(dms[:, None], doppler=0.0)
    shifts = (_rounded(delays) % pfd.nbin).astype(np.intp)
    windows = np.lib.stride_tricks.sliding_window_view(np.tile(subbands, 2), pfd.nbin, axis=1)
    profiles = np.zeros((len(dms), pfd.nbin))
    for subband, rolls in zip(windows, shifts.T, strict=True):
        profiles += subband[rolls]
    profile = profiles[0] - profiles[0].min()
    variance = pfd.stats[:, :, _PROF_VAR].sum()
    curve = (np.square(profiles[1:]).sum(axis=1) / variance / (pfd.nbin - 1)).astype(np.float32)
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

    lofreq, chan_wid, dms = candidate.top_mhz or 0.0, 0.0, np.empty(0)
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
    means, samples = cube.mean(axis=2), tobs / dt / npart
    per_bin = max(samples / nbin, 1)
    columns = (samples, means / per_bin, variances / per_bin, nbin, means, variances, 1)
    stats = np.stack(np.broadcast_arrays(*columns), axis=-1)

    counts = (len(dms), len(periods), len(pdots), nsub, npart, nbin, nsub, 1, 1, 1, 1, 1)
    names = ("psrvet", candidate.source, candidate.telescope or "Unknown", "/null")
    strings = [name.encode(errors="replace") for name in names]
    ra = "Unknown" if candidate.ra is None else sexagesimal(candidate.ra, hours=True)
    dec = "Unknown" if candidate.dec is None else sexagesimal(candidate.dec)
    is_barycentred, spin = candidate.frame == BARYCENTRIC, (period, pdot, 0)
    numbers = (
        *(dt, 0, 1, candidate.mjd or 0, candidate.mjd_bary or 0, 0, lofreq, chan_wid, dm),
        *((0, 0, 0, *spin) if is_barycentred else (*spin, candidate.period_bary or 0, 0, 0)),
        *(is_barycentred, 1 / period, -pdot / period**2, 0),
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
