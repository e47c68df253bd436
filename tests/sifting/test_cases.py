"""Real tables, and other programs' folds, whose right answers are known."""

import numpy as np
import pytest

import psrvet
from psrvet.catalogue.reading import read_catalogue
from psrvet.tables.store import read_tables


@pytest.fixture(scope="module")
def atnf(shared_data):
    return read_catalogue(shared_data / "samples/psrcat/psrcat.db")


@pytest.fixture
def case(shared_data):
    def sifted(*names, **options):
        tables = [shared_data / f"cases/sifting/{name}.csv" for name in names]
        return psrvet.sift(tables, **options)

    return sifted


def near(signals, period, fraction=1e-3):
    return np.flatnonzero(np.abs(signals.period / period - 1) < fraction)


def test_the_fold_with_the_best_snr_and_score_gives_the_period(case):
    assert case("lead_at_twice_the_period").period == pytest.approx([3.650e-3], rel=1e-4)


def test_overlapping_pieces_of_one_observation_are_one_epoch_of_the_mains(case):
    found = case("mains_in_segments")
    assert (found.epochs.tolist(), found.rfi.tolist()) == ([1], [True])
    assert "mains" in found.why[0]


def test_a_signal_keeps_the_name_that_a_fainter_member_earns(case, atnf):
    found = case("name_lost_with_lead", catalogue=atnf)
    assert (found.known, found.period[0]) == (["J1748-2446A"], pytest.approx(0.011561, rel=1e-4))


@pytest.mark.parametrize(
    ("table", "name"), [("zero_dm_named", ""), ("eccentric_cluster_binary", "J1748-2446ap")]
)
def test_a_name_allows_for_an_eccentric_orbit_but_not_for_no_dm(case, atnf, table, name):
    assert case(table, catalogue=atnf).known == [name]


@pytest.mark.parametrize(("table", "is_rfi"), [("rfi_at_two_dms", True), ("four_tabs", False)])
def test_four_beams_show_rfi_by_their_dms_and_a_pulsar_by_its_fading(case, table, is_rfi):
    assert case(table).rfi.tolist() == [is_rfi]


def test_harmonics_join_their_rfi_and_give_a_fundamental_that_was_not_folded(case):
    found = case("pulsarx")
    assert found.period[~found.rfi] == pytest.approx(
        [0.21729, 0.0041368, 0.0057736, 3.317, 0.089322], rel=1e-3
    )
    assert found.rfi[near(found, 0.7311)].tolist() == [True]


def test_multiples_of_a_period_are_one_signal_and_two_programs_share_a_beam(case):
    alone, both = case("riptide"), case("riptide", "pulsarx")
    assert not any(len(near(alone, 0.21729 * multiple)) for multiple in range(2, 17))
    assert both.beams[near(both, 3.317)].tolist() == [1]


@pytest.mark.parametrize(("table", "pulsars"), [("clusters", 240), ("two_slow", 2)])
def test_different_pulsars_in_different_epochs_stay_apart(case, table, pulsars):
    assert len(case(table)) == pulsars


@pytest.mark.parametrize(
    "folds",
    [("sifting/bary.pfd", "sifting/topo.pfd"), ("refolding/candidate.ar", "refolding/noise.ar")],
    ids=["two frames", "noise at its ephemeris"],
)
def test_only_other_data_that_shows_a_signal_adds_an_epoch(shared_data, folds):
    ranked = psrvet.rank([shared_data / "cases" / fold for fold in folds], jobs=1)
    assert psrvet.sift(ranked, faint_pairs=True).epochs.tolist() == [1]


def test_a_real_survey_has_its_pulsars_first_and_named_and_its_mains_flagged(shared_data, atnf):
    found = psrvet.sift(read_tables(shared_data / "surveys/ghrss.csv"), catalogue=atnf)
    assert set(found.known[:4]) == {"J0835-4510", "J1456-48", "J1557-4258", "J1810-5338"}
    harmonic = 1 / found.period[~found.rfi] / 50
    assert (np.abs(harmonic / harmonic.round().clip(1, 30) - 1) < 1e-3).sum() <= 3
    assert (~found.rfi).sum() <= 50


def test_a_clusters_pulsar_leads_at_its_own_period_in_one_epoch(shared_data):
    found = psrvet.sift(shared_data / "surveys/ngc6397.csv")
    assert (found.period[0], found.epochs[0]) == (pytest.approx(3.650e-3, rel=1e-4), 1)


def test_a_real_pulsar_that_peasoup_found_at_many_harmonics_is_picked_first(shared_data, tmp_path):
    search = shared_data / "searches/peasoup/old_overview.xml"
    picked = psrvet.pick(search, tmp_path, total=9, note=lambda _: None)
    assert picked.period[0] == pytest.approx(0.24994, rel=1e-4) and len(picked) <= 2
