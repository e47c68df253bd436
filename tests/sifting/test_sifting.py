"""What makes one signal, which fold leads it, and what context says for and against it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sifting_kit import (
    ARCSEC,
    FIRST_RELEASE,
    P,
    at,
    noise,
    ratios,
    rows,
    sifted,
    small_survey,
    tiling,
)

from psrvet.catalogue.galaxy import galaxy_dm
from psrvet.sifting import survey
from psrvet.sifting.arrays import roots
from psrvet.sifting.sifted import Sifted

LAYOUTS = {
    "tied-array": (tiling(91, 15 * ARCSEC), 20 * ARCSEC),
    "13-beam": (tiling(13, 29 / 60), 14 / 60),
    "19-beam": (tiling(19, 5.8 / 60), 3 / 60),
}
layouts = pytest.mark.parametrize(("beams", "fwhm"), LAYOUTS.values(), ids=LAYOUTS)
either_release = pytest.mark.parametrize("lacking", [{}, FIRST_RELEASE], ids=["today", "0.1.0"])
seeds = st.integers(0, 2**31)


def gain(beams, source, fwhm):
    return 0.5 ** (4 * np.abs((beams - source) / fwhm) ** 2)


@either_release
def test_the_fundamental_leads_though_a_harmonic_scores_higher(lacking):
    ratio, score = np.array([1 / 2, 1, 2, 1 / 3, 2 / 3]), [0.9999, 0.9998, 0.9997, 0.99, 0.9]
    found = sifted(rows(P * ratio, [17, 21, 14, 12, 9], score=score), **lacking)
    assert (found.signals.period.tolist(), found.signals.folds.tolist()) == ([P], [5])
    assert ratios(found) == ["1", "1/2", "2", "1/3", "2/3"]


def test_a_brighter_fold_that_fails_does_not_lead():
    assert sifted(rows([P, P * 2], [20, 24], score=[0.99, 0.1])).signals.period.tolist() == [P]


@pytest.mark.parametrize("ratio", [2 / 3, 3 / 2, 2 / 5, 1 / 8])
def test_a_harmonic_may_be_brighter_than_its_ratio_predicts(ratio):
    assert sifted(rows([P, P * ratio * 1.00002], [40, 32])).signals.folds.tolist() == [2]


@either_release
@pytest.mark.parametrize(
    ("periods", "dms"),
    [
        ([0.00434616799946, 0.00434282669639], [24.40, 24.34]),
        ([0.00492589123, 0.00246259061], [237.97, 238.77]),
        ([0.00454821515292, 0.00227437877393], [238.08, 238.21]),
    ],
    ids=["47 Tuc L and U", "Terzan 5 H and Z", "Terzan 5 au and ao"],
)
@pytest.mark.parametrize("epochs", [1, 3])
def test_periods_resolved_in_one_observation_stay_two(periods, dms, epochs, lacking):
    seen = [
        rows(np.multiply(periods, 1 + doppler), [30, 18], dm=dms, mjd=60000 + 40 * epoch)
        for epoch, doppler in enumerate([0, 6e-5, -8e-5][:epochs])
    ]
    found = sifted(*seen, **lacking).signals
    assert found.period == pytest.approx(periods, rel=1e-4)
    assert found.epochs.tolist() == found.folds.tolist() == [epochs] * 2


@either_release
@pytest.mark.parametrize("later", [0.005 * 1.001, 0.005 / 2 * 1.0001, 0.005 / 2 * 0.9995])
def test_another_epoch_may_have_moved_or_found_only_half_the_period(later, lacking):
    found = sifted(rows([0.0050000001, later], [15, 25], mjd=[60000, 60100]), **lacking)
    assert found.signals.period == pytest.approx([0.005], rel=1.1e-3)
    assert [epoch.mjd for epoch in found.epochs(0)] == [60000, 60100]


def test_a_faint_epoch_at_twice_the_period_does_not_overrule_one_that_found_both():
    found = sifted(rows([P, 2 * P], [30, 21]), rows([2 * P, 2 * P / 3], [10, 8], mjd=60100)).signals
    assert (found.period.tolist(), found.epochs.tolist()) == ([P], [2])


def test_an_epoch_that_fits_either_of_two_pulsars_is_reported_and_not_merged():
    seen = rows([0.0043461, 0.0043428, 0.0043445], [30, 25, 20], mjd=[60000, 60000, 60100])
    found = sifted(seen).signals
    assert found.folds.tolist() == [1, 1, 1]
    assert found.maybe[2] in (1, 2) and "may be signal" in found.why[2]


def test_a_derivative_is_not_carried_to_another_epoch():
    seen = rows(
        [0.0050000001, 0.0050001], 20, mjd=[60000, 60100], pepoch=[60000, 60100], pdot=1e-10
    )
    assert sifted(seen).signals.epochs.tolist() == [2]


@layouts
@either_release
def test_one_period_evenly_in_every_beam_is_one_row_of_rfi_at_the_bottom(beams, fwhm, lacking):
    snr = np.random.default_rng(0).uniform(25, 35, len(beams))
    found = sifted(rows(0.2345678, snr, **at(beams)), rows(P, 9), noise(beams), **lacking)
    assert found.signals.rfi.tolist() == [False, True]
    assert found.signals.beams.tolist() == [1, len(beams)]
    assert "does not fade" in found.signals.why[1]
    assert found.folds.rfi.sum() == len(beams)


@layouts
@settings(max_examples=8)
@given(seed=seeds)
def test_one_period_at_a_dm_of_its_own_in_each_beam_is_rfi(beams, fwhm, seed):
    rng = np.random.default_rng(seed)
    snr, dm = 30 * rng.lognormal(0, 0.2, len(beams)), 10 ** rng.uniform(1, 2.8, len(beams))
    found = sifted(rows(0.02345678, snr, dm=dm, **at(beams)), noise(beams))
    assert found.signals.rfi.tolist() == [True]


def test_one_beam_shows_rfi_by_its_dms_and_a_pulsar_by_their_peak():
    dm = [120, 60, 90, 170, 250, 400]
    assert sifted(rows(0.02345, [20, 19, 21, 18, 20, 19], dm=dm)).signals.rfi.tolist() == [True]
    pulsar = sifted(rows(0.02345, [90, 25, 40, 30, 15, 10], dm=dm)).signals
    assert (pulsar.rfi.tolist(), pulsar.dm.tolist()) == ([False], [120])


def test_a_period_all_over_the_sky_is_one_row_of_rfi_in_a_survey_of_one_beam():
    where = {"ra": 20 + 40.0 * np.arange(8), "mjd": 60000 + np.arange(8.0)}
    found = sifted(rows(0.2345678, 20, **where), rows(P, 10)).signals
    assert (found.rfi.tolist(), found.folds.tolist()) == ([False, True], [1, 8])
    assert "other directions" in found.why[1]


@pytest.mark.parametrize(("dms", "is_rfi"), [(10 + 40.0 * np.arange(13), True), (1, False)])
def test_dispersion_clears_a_signal_at_a_lines_period_only_if_the_line_has_none(dms, is_rfi):
    beams, snr = LAYOUTS["13-beam"][0], np.linspace(31, 28, 13)
    line = [
        rows(0.0234567, snr, dm=dms, ra=30 * n + beams.real, dec=beams.imag, mjd=60000 + n)
        for n in range(1, 7)
    ]
    assert sifted(rows(0.0234567, 25, dm=153, ra=300), *line).folds.rfi[0] == is_rfi


@layouts
@either_release
def test_a_bright_pulsar_in_every_beam_and_at_many_dms_is_one_signal(beams, fwhm, lacking):
    rng = np.random.default_rng(1)
    snr = 900 * (gain(beams, 0.2 * fwhm, fwhm) + rng.uniform(0.015, 0.04, len(beams)))
    trials = {120: 1, 60: 0.4, 200: 0.35, 400: 0.15}
    seen = [rows(0.0894321, snr * dimmed, dm=dm, **at(beams)) for dm, dimmed in trials.items()]
    seen = [{name: x[part["snr"] > 7] for name, x in part.items()} for part in seen]
    found = sifted(*seen, noise(beams), **lacking).signals
    assert (found.rfi.tolist(), found.dm[0], found.beams[0]) == ([False], 120, len(beams))


def test_equal_snr_in_overlapping_beams_is_no_evidence_unless_they_are_said_to_be_small():
    beams = tiling(7, 10 * ARCSEC)
    found = sifted(rows(P, 20, **at(beams))).signals
    assert found.rfi.tolist() == [False] and "fades" not in found.why[0]
    assert sifted(rows(P, 20, **at(beams)), options={"beam_size": 3 * ARCSEC}).signals.rfi[0]


@given(east=st.floats(-30, 30), north=st.floats(-30, 30))
def test_the_beams_place_a_source_to_a_tenth_of_their_width(east, north):
    (beams, fwhm), source = LAYOUTS["tied-array"], complex(east, north) * ARCSEC
    snr = 80 * gain(beams, source, fwhm)
    found = sifted(rows(P, snr[snr > 7], **at(beams[snr > 7])), noise(beams))
    place = complex(found.signals.ra[0] - 150, found.signals.dec[0] - 0.5)
    assert abs(place - source) < fwhm / 10
    beam_map = found.beams(0)
    assert len(beam_map.snr) == len(beams)
    assert np.nansum(beam_map.snr) == pytest.approx(snr[snr > 7].sum())


def test_a_second_detection_raises_a_faint_signal():
    again = rows([P, P * 1.00003], 7.5, mjd=[60000, 60050])
    found = sifted(rows(0.4321, 8.5, dm=50), again).signals
    assert (found.epochs.tolist(), found.period[1]) == ([2, 1], 0.4321)


def test_pairs_among_low_scores_are_found_on_request_and_with_their_chance():
    beams = tiling(7, 0.5)
    pair = rows([0.0456789, 0.0456791], 6, score=0.05, mjd=[60000, 60050])
    parts = pair, noise(beams, 30), noise(beams, 30, seed=1, mjd=60050)
    assert (sifted(*parts).signal_of < 0).sum() == 422
    found = sifted(*parts, options={"faint_pairs": True}).signals
    assert found.period[0] == pytest.approx(0.045679, rel=1e-5) and len(found) <= 2
    assert found.chance[0] < 1e-3 and "chance" in found.why[0]


def test_signals_outside_the_dm_window_come_after_those_inside_and_before_rfi():
    beams = LAYOUTS["13-beam"][0]
    seen = rows([P, 0.0043217], [50, 10], dm=[120, 24.4]), rows(0.2345678, 30, dm=24, **at(beams))
    found = sifted(*seen, options={"dm_range": (23, 26)}).signals
    assert found.dm.tolist() == [24.4, 120, 24] and "outside" in found.why[1]


def test_the_galaxys_dm_is_that_of_ymw16():
    # From pygedm 3.3, at l, b = (45, 5), (120, 60) and (300, -10).
    from astropy.coordinates import SkyCoord

    sky = SkyCoord([45, 120, 300], [5, 60, -10], unit="deg", frame="galactic").icrs
    assert galaxy_dm(sky.ra.deg, sky.dec.deg) == pytest.approx([304.4, 23.01, 228.8], rel=0.01)
    found = sifted(rows([P, 0.4321], [30, 20], ra=[sky.ra.deg[1], 0], dec=[sky.dec.deg[1], 0]))
    assert "5.2 times the Galaxy's" in found.signals.why[0]
    assert np.isnan(found.signals.dm_galaxy[1])


def memberships(found):
    paths = np.array(found.folds.path)
    members = (paths[found.members(signal)] for signal in range(len(found.signals)))
    return [(each[0], set(each)) for each in members], found.signals.why


@settings(max_examples=8)
@given(seeds)
def test_neither_the_order_of_rows_nor_the_size_of_parts_changes_a_signal(seed):
    folds = small_survey(seed)
    whole = Sifted(folds)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(survey, "ROWS_IN_PART", 50)
        shuffled = Sifted(folds.take(np.random.default_rng(seed).permutation(len(folds))))
    assert memberships(shuffled) == memberships(whole)
    assert (whole.signal_of[folds.score >= 0.5] >= 0).all()
    assert whole.signals.folds.sum() + (whole.signal_of < 0).sum() == len(folds)


def test_roots_outlive_a_change_to_the_parents():
    """Undoing a link between epochs needs the roots from before it was made."""
    parent = np.arange(3)
    before = roots(parent)
    parent[2] = 0
    assert before.tolist() == [0, 1, 2]


def test_a_survey_so_large_that_every_period_is_taken_flags_only_its_lines():
    rng, count = np.random.default_rng(0), 30_000
    period = np.append(0.0123456 * rng.normal(1, 2e-5, 200), 10 ** rng.uniform(-2, -1.5, count))
    size = len(period)
    where = {"ra": rng.uniform(0, 360, size), "dec": rng.uniform(-60, 60, size)}
    dm, mjd = 10 ** rng.uniform(1, 3, size), 60000 + np.arange(size) / 100
    flagged = sifted(rows(period, 9, dm=dm, mjd=mjd, **where)).folds.rfi
    assert flagged[:200].mean() > 0.95 and flagged[200:].mean() < 0.002


def test_a_bright_pulsar_in_long_beams_on_a_round_tiling_is_placed_and_not_flagged():
    beams, source = tiling(127, 10 * ARCSEC), (4 + 9j) * ARCSEC
    away = (beams - source) / (14 * ARCSEC)
    snr = 200 * (0.5 ** (4 * (away.real**2 + (away.imag / 4) ** 2)) + 0.02)
    found = sifted(rows(P, snr[snr > 7], **at(beams[snr > 7])), noise(beams)).signals
    assert found.rfi.tolist() == [False] and "fades" in found.why[0]
    assert abs(complex(found.ra[0] - 150, found.dec[0] - 0.5) - source) < 4 * ARCSEC


def test_a_faint_likeness_to_the_mains_does_not_sink_a_bright_pulsar():
    found = sifted(rows([15 / 60.014, 1.2345678], [87, 19], dm=[23.6, 12], score=[0.99, 0.95]))
    assert found.signals.snr.tolist() == [87, 19]


def test_a_fold_without_a_position_says_nothing_of_how_a_signal_fades():
    found = sifted(rows(P, [47, 41], ra=[0, 150], dec=[0, 0.5]))
    assert found.signals.folds.tolist() == [2] and not found.summary.evidence.any()
