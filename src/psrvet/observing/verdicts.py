"""What one fold says of one signal."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from psrvet.candidate import BARYCENTRIC, SECONDS_A_DAY, TOPOCENTRIC, Candidate
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.observing.observations import Observation
from psrvet.observing.pulse_search import Pulse, PulseSearch
from psrvet.physics import budget
from psrvet.physics.beam import Beam
from psrvet.physics.sky import degrees_apart
from psrvet.physics.spin import SPEED_OF_LIGHT, Spin
from psrvet.sifting.parameters import LOWEST_DM
from psrvet.tables.followups import CONFIRMED, NOT_DETECTED

CONFIRMING_CHANCE = 1e-3

_ONE_SIDED_95 = 1.645
_SAME_BEAM, _SEPARATE_BEAMS = 2 / 3600, 2 / 60
"""Degrees. Beams closer than the second are tied-array beams, whose noise is partly the same."""
_UNDISPERSED, _DISPERSED = 2, -9
"""The gain in squared S/N at DM 0 above which a pulse may be RFI. The first is more than noise
gives a slow pulsar. The second is for bursts, and for a signal whose range of DM reaches 0."""
_NARROW_BAND = 0.75
"""The share of the S/N in a quarter of the band, above which a pulse may be a transmitter's."""


class Look:
    """`signal` is a row of the shortlist, and `sightings` are the beams that showed it."""

    def __init__(self, seen: Observation, signal: Any, sightings: Sequence[Observation]) -> None:
        self._seen, self._signal = seen, signal
        self._simultaneous = [each for each in sightings if each.overlaps(seen)]
        self._dm = signal.dm if math.isfinite(signal.dm) else seen.folding_dm
        position = Beam(ra=signal.ra, dec=signal.dec).position or seen.position
        self._direction = position if signal.frame == BARYCENTRIC else None
        """From which a barycentric period is brought to the telescope."""

    def at(self, fold: Candidate, ratio: float) -> dict[str, Any]:
        """Cells of the fold's row. `ratio` is its period over the signal's."""
        if not self._seen.duration:
            return {"verdict": "the fold has no duration, so its trials cannot be counted"}
        expected, duty = np.divide(self._expected()[1:], ratio), self._signal.duty / ratio
        error = Spin(0, *(expected - self._seen.folded[1:]))
        dm_error = float(np.nan_to_num(self._dm - self._seen.dm))
        search, (steady, widest) = PulseSearch(fold, error, dm_error), self._boxes(expected[0])
        if not (pulses := search.likeliest(steady, widest, duty)):
            if not search.can_measure_noise:
                return {"verdict": "the fold has too few profiles to measure its noise"}
            return {"verdict": "it was folded too far outside the signal's ranges"}
        best, verdict = pulses[0], self._verdict(search, pulses[0])
        if verdict == NOT_DETECTED:
            # Bursts count only if they are far beyond noise, and their dispersion shows.
            bursts = PulseSearch(fold, error, dm_error, intermittent=True)
            for pulse in bursts.likeliest(steady, steady, duty)[:1]:
                if pulse.snr > SIGNIFICANT_SNR and self._verdict(bursts, pulse) == CONFIRMED:
                    best, verdict = pulse, CONFIRMED

        row = {"snr": best.snr, "chance": best.chance, "verdict": verdict}
        row["separation"] = degrees_apart(self._seen.position, self._direction)
        if best.chance <= CONFIRMING_CHANCE:
            row |= {"period": 1 / (expected[0] + best.offset[0]), "dm": self._dm + best.offset[2]}
        elif verdict == NOT_DETECTED:
            row["snr_limit"] = max(pulse.snr for pulse in pulses) + _ONE_SIDED_95
            row["searched"] = search.share_reached(widest[0], best.duty)
        return row

    def _verdict(self, search: PulseSearch, pulse: Pulse) -> str:
        if self._was_found_within(_SAME_BEAM):
            return "these are the data that found it"
        if pulse.chance > CONFIRMING_CHANCE:
            return NOT_DETECTED
        gain_at_zero, share = search.across_band(pulse, self._dm)
        must_show_dm = search.intermittent or self._signal.dm_min < LOWEST_DM
        if gain_at_zero > (_DISPERSED if must_show_dm else _UNDISPERSED):
            return "the pulse cannot be told from RFI at DM 0"
        if math.isnan(self._seen.dm) and self._dm > 0:
            return "the fold has no DM, so its pulse may be RFI"
        if share > _NARROW_BAND:
            return "the pulse is in a small part of the band, as RFI may be"
        if not (self._seen.has_date and self._signal.pepoch > 0):
            return "without dates, these may be the data that found it"
        if self._was_found_within(_SEPARATE_BEAMS) and self._signal.snr < SIGNIFICANT_SNR:
            return "this beam may share the noise of the one that found it"
        return CONFIRMED

    def _was_found_within(self, degrees: float) -> bool:
        """At this fold's time. A beam without a position may be any."""
        apart = (degrees_apart(self._seen.position, each.position) for each in self._simultaneous)
        return any(not angle > degrees for angle in apart)

    def _expected(self) -> Spin:
        """The signal's own spin in its own epochs, and a steady one in any other."""
        seen = self._seen
        for sighting in self._simultaneous:
            if seen.frame == TOPOCENTRIC and sighting.period > 0:
                spin = sighting.folded
                return spin.after((seen.folded.epoch - spin.epoch) * SECONDS_A_DAY)
        return seen.expected(1 / self._signal.period, self._direction)

    def _boxes(self, f0: float) -> tuple[np.ndarray, np.ndarray]:
        """Half-widths in F0, F1 and DM: if it has no orbit, and of its whole ranges."""
        signal, seen = self._signal, self._seen
        is_predicted = self._direction and seen.frame and seen.has_date
        earth = budget.EARTH_SPIN if is_predicted else 2 * budget.EARTH_DOPPLER
        steady = budget.period_tolerance(signal.period, signal.period_err, signal.tobs, signal.duty)
        whole = signal.period_max / signal.period - 1
        f1 = f0 * signal.acceleration_max / SPEED_OF_LIGHT
        widest = np.nan_to_num([f0 * (whole + earth), f1, signal.dm_max - signal.dm])
        return np.fmin([f0 * (steady + earth), 0, budget.SIGMAS * signal.dm_err], widest), widest
