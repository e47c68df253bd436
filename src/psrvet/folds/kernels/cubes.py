"""A fold's cube: summed, moved, and cleaned of interference while sparing the pulsar."""

import numpy as np
from cython.cimports.libc.math import fabs, floor, sqrt

from .arrays import Matrix, Single, Vector
from .fourier import harmonics_of, moved, profiles_of
from .matrices import in_groups, medians, row_dots, transposed
from .memory import as_parts, as_rows, blank, reshaped, vector, zeros
from .summing import roll_onto, wrapped
from .sums import absolute, add_to, centred, dot, largest, live_quantile, median, plus, total

_TUKEY = 4.0
# A channel is turned down by as much as its power passes this many times the usual.
_LOUD_CHANNEL = 2.5
# A loud profile is the pulsar's if it correlates this well with the sum of the others, in which
# each loud one counts as so many of the usual.
_LIKENESS, _VOTE = 0.55, 4.0
_SIGMA_PER_MAD = 1.4826
_LOUD_ROW_SIGMAS, _SPIKE_SIGMAS, _SPIKE_EDGE_SIGMAS = 8.0, 5.0, 2.0
_MOST_SPIKES = 0.08
# By this factor a burst's peak at one DM must pass that at the other.
_CLEARLY = 1.2


class Profiles:
    """`values` has a row for each, by time and then channel: its bins or, if `in_harmonics`, the
    parts of those. `weights` and `powers` are time x channel."""

    values: Matrix
    in_harmonics: bool
    nbin: int
    weights: Matrix
    powers: Matrix

    def __init__(self, cube: object) -> None:
        stored = cube.stored if cube.stored.flags.writeable else cube.stored.copy()
        self.values = stored.reshape(-1, stored.shape[2])
        self.in_harmonics, self.nbin = cube.nbin > 0, cube.nbin or self.values.shape[1]
        self.weights = blank(len(stored), stored.shape[1])
        self.weights[:, :] = 1

    def in_bins(self) -> Matrix:
        if self.in_harmonics:
            self.values, self.in_harmonics = profiles_of(self.values, self.nbin), False
        return self.values

    def advance(self, in_time: Vector, in_band: Vector) -> None:
        if not self.in_harmonics:
            self.values = as_parts(harmonics_of(self.values, self.nbin // 2))
        self.values = as_parts(moved(as_rows(self.values), in_time, in_band))
        self.in_harmonics = True

    def scrunched(self, nsubint: int, nchan: int, width: int) -> Matrix:
        """The first columns of the weighted values, summed into so many times and channels."""
        values, weights, sums = self.values, self.weights, zeros(nsubint * nchan, width)
        for time in range(len(weights)):
            first: int = time * nsubint // len(weights) * nchan
            for channel in range(weights.shape[1]):
                cell, index = first + channel * nchan // weights.shape[1], time * weights.shape[1]
                weight: Single = weights[time, channel]
                for column in range(width):
                    sums[cell, column] += weight * values[index + channel, column]
        return sums

    def panel(self, nsubint: int, nchan: int) -> Matrix:
        """`scrunched`, in bins."""
        sums = self.scrunched(nsubint, nchan, self.values.shape[1])
        return profiles_of(sums, self.nbin) if self.in_harmonics else sums

    def weigh(self) -> None:
        """Turn down loud channels, and cut outliers by Tukey's rule as in clfd (Morello 2019)."""
        nsubint, nchan = len(self.weights), self.weights.shape[1]
        self.powers = powers = reshaped(_powers(self.in_bins()), nsubint, nchan)
        levels, by_channel, ratios = vector(nchan), transposed(powers), blank(nsubint, nchan)
        for channel in range(nchan):
            levels[channel] = live_quantile(by_channel[channel], 0.5)
        for time in range(nsubint):
            for channel in range(nchan):
                ratios[time, channel] = powers[time, channel] / max(levels[channel], 1e-37)
            # A row that is bright across the band may be a giant pulse.
            ratios[time, :] = plus(ratios[time], 0, 1 / max(live_quantile(ratios[time], 0.5), 1))
        every = reshaped(ratios, 1, nsubint * nchan)[0]
        low, high = live_quantile(every, 0.25), live_quantile(every, 0.75)
        most: float = max(high + _TUKEY * (high - low), 1.5) if nsubint >= 4 else 3e38
        loudest: float = _LOUD_CHANNEL * live_quantile(levels, 0.6)
        for time in range(nsubint if nchan >= 4 else 0):
            for channel in range(nchan):
                if powers[time, channel]:
                    is_good: bool = ratios[time, channel] <= most
                    self.weights[time, channel] = min(loudest / levels[channel], 1) * is_good

    def spare_the_pulse(self) -> None:
        """Give back their weight to profiles that are loud only because the pulse is bright."""
        values, profile = self.in_bins(), centred(self.panel(1, 1)[0])
        weights = reshaped(self.weights, 1, len(values))[0]
        vote: float = _VOTE * sqrt(live_quantile(reshaped(self.powers, 1, len(values))[0], 0.5))
        # One scintle may hold all of the pulsar, so the loud profiles vouch for each other too.
        for index in range(len(values)):
            if weights[index] < 1:
                add_to(profile, _shape_of(values[index]), vote)
        for index in range(len(values)):
            if weights[index] < 1:
                shape, others = _shape_of(values[index]), plus(profile, 0)
                add_to(others, shape, -vote)
                if dot(shape, others) > _LIKENESS * (sqrt(dot(others, others)) + 1e-20):
                    weights[index] = 1


def _shape_of(profile: Vector) -> Vector:
    """With a mean of 0 and a power of 1."""
    rest = centred(profile)
    return plus(rest, 0, 1 / (sqrt(dot(rest, rest)) + 1e-20))


def _powers(profiles: Matrix) -> Matrix:
    """As one row, each profile's about its mean; 0 if it is zapped."""
    powers = blank(1, len(profiles))
    for index in range(len(profiles)):
        level: Single = 0
        squares: Single = 0
        for phase in range(profiles.shape[1]):
            value: Single = profiles[index, phase] - profiles[index, 0]
            level += value
            squares += value * value
        powers[0, index] = squares - level * level / profiles.shape[1]
    # A zapped profile may keep a rounding ripple.
    least: float = 1e-9 * live_quantile(powers[0], 0.9)
    for index in range(len(profiles)):
        powers[0, index] *= powers[0, index] > least
    return powers


def cut_bursts(cube: Profiles, dm_turns: Vector) -> float:
    """From a straightened cube whose channels had these dispersion delays. Gives the share cut."""
    cube.values, to_dm0 = np.array(cube.in_bins()), vector(len(dm_turns))
    sweep: float = fabs(dm_turns[0] - dm_turns[len(to_dm0) - 1]) * cube.nbin
    for channel in range(len(to_dm0) if sweep < 1e9 else 0):
        to_dm0[channel] = wrapped(floor(0.5 - dm_turns[channel] * cube.nbin), cube.nbin)
    is_spread: bool = 2 < sweep < 1e9 and len(to_dm0) >= 4 and cube.nbin >= 16
    bins: float = _cut_undispersed(cube, to_dm0) if is_spread else 0
    subints = cube.panel(len(cube.weights), 1)
    bins += _cut_spikes(cube, subints, to_dm0) if _has_spikes(subints) else 0
    return bins / (len(subints) * cube.nbin)


def _cut_undispersed(cube: Profiles, to_dm0: Vector) -> float:
    """Bursts that the fold's DM has spread over the turn, in rows louder than one nearby."""
    shares = in_groups(cube.powers, 1)[0]
    for channel in range(len(shares)):
        shares[channel] = 1 / (shares[channel] + 1e-30)
    levels, at_own_dm, bins = row_dots(cube.powers, shares), vector(len(shares)), 0.0
    most: float = 1 + _LOUD_ROW_SIGMAS * sqrt(2.0 / (cube.nbin * len(shares)))
    for time in range(len(levels)):
        is_loud: bool = False
        for away in (-4, -2, -1, 1, 2, 4):
            is_loud |= 0 < most * levels[wrapped(time + away, len(levels))] < levels[time]
        if is_loud:
            sizes, at_dm = _row_sizes(cube, time, to_dm0), _row_sizes(cube, time, at_own_dm)
            if largest(sizes) > _CLEARLY * largest(at_dm):
                spikes = _spikes(sizes, _SIGMA_PER_MAD * median(sizes))
                bins += _patch(cube, time, to_dm0, spikes, vector(cube.nbin))
    return bins


def _has_spikes(subints: Matrix) -> bool:
    profile, means, most = in_groups(subints, 1)[0], vector(len(subints)), 0.0
    for time in range(len(subints)):
        rest = plus(profile, 0, -1.0 / len(subints))
        add_to(rest, subints[time])
        sizes = absolute(centred(rest))
        means[time], most = total(sizes) / len(sizes), max(most, largest(sizes))
    return most > _SPIKE_SIGMAS * 1.25 * median(means) and min(len(means), len(profile)) >= 8


def _cut_spikes(cube: Profiles, rest: Matrix, to_dm0: Vector) -> float:
    """Those of the time-phase panel that are off the pulse, do not recur and are not dispersed."""
    nrow, nbin = len(rest), cube.nbin
    peaks, mads, repeats, spikes = vector(nrow), vector(nrow), vector(nbin), zeros(nrow, nbin)
    for time in range(nrow):
        rest[time, :] = plus(rest[time], -median(rest[time]))
        peaks[time] = largest(absolute(rest[time]))
    steady = medians(transposed(rest))
    for time in range(nrow):
        add_to(rest[time], steady, -1)
        mads[time] = median(absolute(rest[time]))
    usual, count, bins = median(mads), 0.0, 0.0
    for time in range(nrow):
        sigma: float = _SIGMA_PER_MAD * max(mads[time], usual)
        add_to(spikes[time], _spikes(absolute(rest[time]), sigma))
        for phase in range(nbin):
            repeats[phase] += spikes[time, phase] * (rest[time, phase] > _SPIKE_EDGE_SIGMAS * sigma)
    spared = _could_be_pulse(steady, 1.25 * (_SIGMA_PER_MAD * usual + 1e-20) / sqrt(nrow), repeats)
    for time in range(nrow):
        for phase in range(nbin):
            spikes[time, phase] *= not spared[phase]
        count += total(spikes[time])
    for time in range(nrow if count < _MOST_SPIKES * nrow * nbin else 0):
        at_dm0 = largest(_row_sizes(cube, time, to_dm0)) if total(spikes[time]) else -1
        if peaks[time] <= _CLEARLY * at_dm0:
            bins += _patch(cube, time, vector(len(to_dm0)), spikes[time], steady)
    return bins


def _could_be_pulse(steady: Vector, noise: float, repeats: Vector) -> Vector:
    """The phases at which spikes recur, or the steady profile has its pulse."""
    least: float = max(2 + 5 * total(repeats) / len(repeats), 0.5 * largest(repeats))
    spared = _widened(_widened(_above(repeats, least - 1e-3)))
    on_pulse = _above(steady, max(4 * noise, 0.2 * largest(steady)))
    # Only a narrow pulse can hide in a spike. A burst on top of a broad one is still a burst.
    if total(on_pulse) < 0.15 * len(steady) or largest(steady) > 10 * noise:
        add_to(spared, _widened(on_pulse))
    return spared


def _row_sizes(cube: Profiles, time: int, shifts: Vector) -> Vector:
    """How far from their median a sub-integration's bins lie, with each channel rolled left."""
    sums = vector(cube.nbin)
    for channel in range(len(shifts)):
        profile: Vector = cube.values[time * len(shifts) + channel]
        roll_onto(sums, profile, shifts[channel], cube.weights[time, channel])
    return absolute(plus(sums, -median(sums)))


def _patch(cube: Profiles, time: int, shifts: Vector, spikes: Vector, steady: Vector) -> float:
    """Fill the bins of these spikes with each baseline and its share of the steady profile."""
    for channel in range(len(shifts)):
        profile, is_spike = cube.values[time * len(shifts) + channel], vector(cube.nbin)
        roll_onto(is_spike, spikes, -shifts[channel])
        baseline = (total(profile) - dot(profile, is_spike)) / max(cube.nbin - total(spikes), 1)
        for phase in range(cube.nbin):
            if is_spike[phase]:
                profile[phase] = baseline + steady[phase] / len(shifts)
    return total(spikes)


def _spikes(sizes: Vector, sigma: float) -> Vector:
    """1 at outliers and their skirts."""
    spikes = _above(sizes, _SPIKE_SIGMAS * sigma + 1e-20)
    for _ in range(min(len(sizes) // 16, 8) if total(spikes) else 0):
        spikes = _widened(spikes)
        for phase in range(len(sizes)):
            spikes[phase] *= sizes[phase] > _SPIKE_EDGE_SIGMAS * sigma
    return _widened(spikes)


def _above(values: Vector, least: Single) -> Vector:
    mask = vector(len(values))
    for phase in range(len(values)):
        mask[phase] = values[phase] > least
    return mask


def _widened(mask: Vector) -> Vector:
    """By a bin to either side."""
    near = vector(len(mask))
    for shift in range(-1, 2):
        roll_onto(near, mask, shift)
    return _above(near, 0)
