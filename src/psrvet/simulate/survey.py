"""A survey's search and folds: each pulsar and source of RFI, many times over.

Much of its RFI looks like a pulsar in any one beam.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count as counting
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from psrvet.candidate import TOPOCENTRIC, Candidate
from psrvet.folds.snr import gaussian_harmonics
from psrvet.physics.dispersion import dispersion_delay, sweep_per_dm
from psrvet.physics.frames import earth_doppler
from psrvet.physics.sky import unit_vectors
from psrvet.simulate.canvas import Signal
from psrvet.simulate.draws import chance, log_normal, log_uniform, pick
from psrvet.simulate.receiver import white_canvas
from psrvet.simulate.search import add_search_selection
from psrvet.simulate.telescope import Telescope, random_dm, random_period

_SEARCH_THRESHOLD, _FOLDING_THRESHOLD = 5.0, 7.5
_SIDE_LOBES = 0.02
_HARMONICS = {(1, 2): 0.8, (1, 3): 0.6, (2, 1): 0.4, (1, 4): 0.4, (2, 3): 0.3, (3, 2): 0.2}
_SIGNAL_SHARE = 0.6


class Receiver(NamedTuple):
    name: str
    telescope: Telescope
    beams: int
    spacing: float
    """Degrees."""
    fwhm: float
    site: str

    @property
    def offsets(self) -> np.ndarray:
        """Degrees east and north, as complex numbers, from the centre out on a hexagonal grid."""
        steps = np.arange(-6, 7)
        grid = (steps + steps[:, None] * np.exp(1j * np.pi / 3)).ravel()
        return self.spacing * grid[np.argsort(np.abs(grid).round(6), kind="stable")[: self.beams]]


RECEIVERS = (
    Receiver("tied-array", Telescope(900, 1670, tobs=900), 37, 15 / 3600, 21 / 3600, "MeerKAT"),
    Receiver("13-beam", Telescope(1180, 1580, tobs=540), 13, 29 / 60, 14.4 / 60, "Parkes"),
    Receiver("one-beam", Telescope(300, 400, tobs=180), 1, 0.0, 0.6, "GBT"),
    Receiver("19-beam", Telescope(1050, 1450, tobs=300), 19, 5.8 / 60, 3 / 60, "FAST"),
)


@dataclass(frozen=True)
class Source:
    name: str
    kind: str
    """`pulsar`, `noise`, or RFI: `tick` at DM 0, `mimic` at one DM, `transmitter` at any.

    What a second look does not find again is `absent`.
    """
    period: float
    dm: float
    duty: float
    snr: float
    offset: complex = 0j
    orbit: float = 0.0
    """The fraction by which it moves the period."""


@dataclass(frozen=True)
class Pointing:
    name: str
    receiver: Receiver
    ra: float
    dec: float
    mjd: float

    def header(self, beam: int) -> dict[str, Any]:
        """Where and when this beam observed, under the names of a candidate's fields."""
        offset = self.receiver.offsets[beam]
        ra = (self.ra + offset.real / np.cos(np.radians(self.dec))) % 360
        when = {"mjd": self.mjd, "tobs": self.receiver.telescope.tobs, "frame": TOPOCENTRIC}
        return {"ra": ra, "dec": self.dec + offset.imag, **when, "telescope": self.receiver.site}


@dataclass(frozen=True)
class Found:
    """A fold that the search would make."""

    source: Source
    pointing: Pointing
    beam: int
    period: float
    """As it was on the day, and at this ratio."""
    dm: float
    """The trial's."""
    true_dm: float
    snr: float
    ratio: tuple[int, int] = (1, 1)


def simulate_survey(count: int, seed: int, later: bool) -> tuple[list[Found], Iterator[Candidate]]:
    """The truth, and the folds: of one pointing after another, or of a `later` look at signals."""
    rng = np.random.default_rng(seed)
    plan = _plan(count, rng)
    if later:
        plan = list(_second_look(plan, rng))
    else:
        plan = [plan[index] for index in rng.permutation(len(plan))]
        plan.sort(key=lambda found: (found.pointing.name, found.beam))
    return plan, (_fold_of(found, rng) for found in plan)


def simulate_search(count: int, seed: int) -> dict[str, list[dict[str, object]]]:
    """The search behind that survey's folds: the rows of a table for each pointing."""
    rng = np.random.default_rng(seed)
    tables = defaultdict(list)
    for found in _plan(count, rng):
        telescope = found.pointing.receiver.telescope
        beam = {"beam": f"beam{found.beam:02}", **found.pointing.header(found.beam)}
        beam |= {"low_mhz": telescope.low_mhz, "high_mhz": telescope.high_mhz}
        for period, dm, snr in _trials(found, rng):
            trial = {"period": period, "dm": round(dm, 3), "snr": round(snr, 2)}
            tables[found.pointing.name].append(trial | beam)
    return tables


def _trials(found: Found, rng: Generator) -> Iterator[tuple[float, float, float]]:
    """The period, DM and S/N of each trial that passes the search's threshold."""
    if found.source.kind == "noise":
        yield found.period, found.dm, _SEARCH_THRESHOLD + rng.exponential(0.2)
    elif found.dm == found.true_dm:
        telescope, duty = found.pointing.receiver.telescope, found.source.duty
        width = duty * found.source.period / sweep_per_dm(telescope.low_mhz, telescope.high_mhz)
        for widths_out in range(-6, 7):
            dm = found.dm + widths_out * width
            snr = rng.normal(found.snr / (1 + widths_out**2) ** 0.25, 0.3)
            turns_out = rng.normal(0, duty / found.snr)
            if dm >= 0 and snr > _SEARCH_THRESHOLD:
                yield found.period * (1 + turns_out * found.period / telescope.tobs), dm, snr


def _fold_of(found: Found, rng: Generator) -> Candidate:
    telescope = found.pointing.receiver.telescope
    canvas = white_canvas(telescope, rng, found.period, found.dm)
    if found.source.kind == "noise":
        add_search_selection(canvas, rng)
    elif found.source.kind != "absent":
        peaks, overlaid = found.ratio
        duty = found.source.duty * overlaid / peaks
        # A search's period and DM are off by a part of the pulse's width.
        turns, sweep = rng.normal(0, 2 * duty / found.snr + 0.1 * duty, 2)
        canvas.period *= 1 - turns * found.period / telescope.tobs
        canvas.dm = max(found.dm + canvas.dm_sweeping(sweep), 0)
        shape = gaussian_harmonics(duty, canvas.harmonics) * (canvas.harmonics % peaks == 0)
        time = canvas.track(rng.random() + turns * canvas.times / 2) * shape
        canvas.add_at_snr(Signal(time, canvas.track_at_dm(found.true_dm)), found.snr)
    return canvas.fold(**found.pointing.header(found.beam), pdot=0.0)


def _plan(count: int, rng: Generator) -> list[Found]:
    """`count` folds, of fields that the receivers take in turn. Every other one is seen twice."""
    everywhere = [_interference(rng, f"line{number}") for number in (1, 2)]
    found: list[Found] = []
    pointings: list[Pointing] = []
    for field in counting():
        receiver = RECEIVERS[field % len(RECEIVERS)]
        first = Pointing("", receiver, rng.uniform(0, 360), rng.uniform(-60, 30), 60000.5 + field)
        is_cluster = receiver.name == "tied-array"
        dm = random_dm(rng, receiver.telescope.low_mhz)
        pulsars = [
            _pulsar(rng, f"pulsar{field}{letter}", receiver, dm if is_cluster else None)
            for letter in "abc"[: 3 if is_cluster else rng.integers(1, 3)]
        ]
        for epoch in range(1 + (field + field // len(RECEIVERS) + 1) % 2):
            name = f"field{field:03}-{receiver.name}-{epoch + 1}"
            pointing = replace(first, name=name, mjd=first.mjd + epoch * rng.uniform(20, 200))
            pointings.append(pointing)
            for pulsar in pulsars:
                found += _of_pulsar(pulsar, pointing, rng)
            local = [_interference(rng, f"rfi{field}-{epoch + 1}")] * (receiver.beams > 1)
            for source in local + [each for each in everywhere if chance(rng, 0.7)]:
                found += _of_interference(source, pointing, rng)
        if len(found) >= _SIGNAL_SHARE * count:
            break
    while len(found) < count:
        pointing = pointings[rng.integers(len(pointings))]
        noise = Source(f"noise{len(found)}", "noise", np.nan, np.nan, np.nan, np.nan)
        period, dm = random_period(rng), random_dm(rng, pointing.receiver.telescope.low_mhz)
        beam = int(rng.integers(pointing.receiver.beams))
        found.append(Found(noise, pointing, beam, period, dm, dm, np.nan))
    return found[:count]


def _pulsar(rng: Generator, name: str, receiver: Receiver, cluster_dm: float | None) -> Source:
    period = random_period(rng) if cluster_dm is None else log_uniform(rng, 0.002, 0.02)
    period = min(period, rng.uniform(0.5, 1) * receiver.telescope.tobs / 100)
    dm = cluster_dm or random_dm(rng, receiver.telescope.low_mhz)
    beside = rng.choice(receiver.offsets[:19])
    return Source(
        name,
        "pulsar",
        period,
        max(dm, 8) * rng.normal(1, 0.005),
        duty=log_uniform(rng, 0.07, 0.18) if period < 0.03 else log_uniform(rng, 0.025, 0.08),
        snr=log_uniform(rng, *pick(rng, {(14, 30): 6, (30, 80): 3, (80, 400): 1})),
        offset=beside + receiver.fwhm * rng.uniform(0, 0.3) * np.exp(2j * np.pi * rng.random()),
        orbit=log_uniform(rng, 3e-5, 5e-4) if period < 0.03 and chance(rng, 0.5) else 0.0,
    )


def _interference(rng: Generator, name: str) -> Source:
    kind = pick(rng, {"tick": 1, "mimic": 1, "transmitter": 1})
    dm = 0.0 if kind == "tick" else log_uniform(rng, 15, 300)
    period, duty = log_uniform(rng, 0.003, 1.5), log_uniform(rng, 0.03, 0.12)
    return Source(name, kind, period, dm, duty, snr=log_uniform(rng, 12, 40))


def _second_look(survey: list[Found], rng: Generator) -> Iterator[Found]:
    """Each pulsar and source of RFI once more, in its best beam. Only the pulsars are there."""
    signals = [found for found in survey if found.source.kind != "noise" and found.ratio == (1, 1)]
    best = {found.source: found for found in sorted(signals, key=attrgetter("snr"))}
    mjd = max(found.pointing.mjd for found in survey) + rng.uniform(20, 40)
    for hours, (source, first) in enumerate(best.items()):
        pointing = replace(first.pointing, name=f"look{hours:03}", mjd=mjd + hours / 24)
        fold = replace(first, pointing=pointing, dm=first.true_dm)
        if source.kind == "pulsar":
            yield replace(fold, period=_period_on_the_day(source, pointing, rng))
        else:
            yield replace(fold, source=replace(source, kind="absent"))


def _period_on_the_day(pulsar: Source, pointing: Pointing, rng: Generator) -> float:
    direction = unit_vectors(np.array([pointing.ra]), np.array([pointing.dec]))
    doppler = float(earth_doppler(np.array(pointing.mjd), direction)[0])
    return pulsar.period * (1 - doppler + pulsar.orbit * np.sin(2 * np.pi * rng.random()))


def _of_pulsar(pulsar: Source, pointing: Pointing, rng: Generator) -> Iterator[Found]:
    receiver = pointing.receiver
    period = _period_on_the_day(pulsar, pointing, rng)
    gains = np.exp(-4 * np.log(2) * np.abs((receiver.offsets - pulsar.offset) / receiver.fwhm) ** 2)
    gains += _SIDE_LOBES * rng.random(receiver.beams)
    dm_of_width = pulsar.duty * period / dispersion_delay(1, receiver.telescope.freqs)[0]
    for beam, snr in enumerate(log_normal(rng, pulsar.snr, 0.15) * gains):
        fold = Found(pulsar, pointing, beam, period, pulsar.dm, pulsar.dm, snr)
        folds = [fold]
        for (a, b), odds in _HARMONICS.items():
            if chance(rng, odds) and pulsar.duty * b < 0.45:
                dimmed = snr / np.sqrt(a * b) * (1 - pulsar.duty * b) ** 0.5
                folds.append(replace(fold, period=period * a / b, snr=dimmed, ratio=(a, b)))
        for widths in (-3, 2, 5) if snr > 50 else ():
            if (dm := pulsar.dm + widths * dm_of_width) > 0:
                folds.append(replace(fold, dm=dm, snr=snr / (1 + widths**2) ** 0.25))
        yield from (each for each in folds if each.snr > _FOLDING_THRESHOLD)


def _of_interference(source: Source, pointing: Pointing, rng: Generator) -> Iterator[Found]:
    period, share = source.period * rng.normal(1, 1e-5), rng.uniform(0.6, 1)
    for beam in range(pointing.receiver.beams):
        dm = log_uniform(rng, 10, 600) if source.kind == "transmitter" else source.dm
        snr = log_normal(rng, source.snr, 0.2)
        if chance(rng, share) and snr > _FOLDING_THRESHOLD:
            yield Found(source, pointing, beam, period, dm, dm, snr)
