"""Names that last, and what else a signal's row says."""

import numpy as np
import pytest
from sifting_kit import P, at, ratios, rows, sifted, table, tiling, written

import psrvet
from psrvet.catalogue.reading import Catalogue
from psrvet.catalogue.records import Source
from psrvet.sifting.sifted import epoch_spins
from psrvet.tables.picked import SEARCHED, Searched
from psrvet.tables.writing import save

LATER = {"mjd": 60040.0}


def test_a_name_is_a_position_and_a_period_and_is_given_once():
    found = sifted(rows([P, P], 20, dm=[30, 900], mjd=[60000, 60365.25], ra=150.1)).signals
    assert found.name[0].startswith("J1000+0030_734.") and found.name[1] == f"{found.name[0]}~2"
    assert found.status == ["new", "new"]


@pytest.mark.parametrize("with_old_table", [True, False])
def test_a_signal_keeps_its_name_when_a_brighter_epoch_arrives(cli, tmp_path, with_old_table):
    old = written(tmp_path / "old.csv", rows([P, 0.4321], [12, 10]))
    new = written(tmp_path / "new.csv", rows([P * 1.00006, 0.0987], [40, 9], ra=150.02, **LATER))
    cli("sift", old, "-o", earlier := tmp_path / "earlier.csv")
    before = psrvet.sift(old)
    found = psrvet.sift([old, new] if with_old_table else new, previous=earlier)
    assert found.name[0] == before.name[0] != psrvet.sift(new).name[0]
    assert found.status == ["gained an epoch", *["seen before"] * with_old_table, "new"]


def test_two_signals_that_merge_keep_the_older_name():
    half, third, whole = rows(P / 2, 9), rows(P / 7 * 5, 30, **LATER), rows(P, 50)
    first = psrvet.sift(table(half))
    second = psrvet.sift(table(half, third), previous=first)
    assert (second.status, second.named_in.tolist()) == (["new", "seen before"], [2, 1])
    merged = psrvet.sift(table(half, third, whole, rows(P, 60, **LATER)), previous=second)
    assert merged.name == first.name


def test_previous_must_be_a_table_of_signals(cli, tmp_path):
    folds = written(tmp_path / "folds.csv", rows(P, 20))
    assert "folds.csv: holds folds" in cli("sift", folds, "--previous", folds).err


def test_harmonics_alone_give_the_fundamental_and_its_derivative():
    harmonic = np.array([2, 3, 5])
    spin = {"pdot": 6e-9 / harmonic, "period_err": 1e-6 / harmonic}
    found = sifted(rows(P / harmonic, 40 / harmonic**0.5, **spin))
    row = found.signals
    assert (row.period[0], row.pdot[0], row.period_err[0]) == pytest.approx((P, 6e-9, 1e-6))
    assert ratios(found) == ["1/2", "1/3", "1/5"] and "at 1/2 times" in row.why[0]


@pytest.mark.parametrize(("peaks", "snr", "ratio"), [(3, 30, 3), (1, 30, 1), (2, 7, 1)])
def test_equal_peaks_give_away_a_multiple_unless_they_are_faint(peaks, snr, ratio):
    assert sifted(rows(P, snr, peaks=peaks)).signals.period == pytest.approx([P / ratio])


def test_a_known_pulsar_is_one_row_at_its_own_period():
    known = Catalogue([Source("J1000+0030", P, dm=120, ra=150, dec=0.5)])
    folds = table(rows([P / 3, P / 5 * 2], [20, 15], mjd=[60000, 60300]))
    found = psrvet.sift(folds, catalogue=known)
    assert (found.known, found.harmonic, found.epochs.tolist()) == (["J1000+0030"], ["1"], [2])
    assert found.period == pytest.approx([P])


def test_each_epoch_has_its_barycentric_period_and_acceleration():
    spin = {"period_bary": [P * 1.00005, P / 2 * 0.99997], "pdot": 1e-8, "pdot_err": 1e-9}
    period, _, acceleration, error = epoch_spins(table(rows([P, P / 2], 20, **spin)), P)
    assert period == pytest.approx([P * 1.00005, P * 0.99997], rel=1e-8)
    assert acceleration == pytest.approx(299792458 * 1e-8 / np.array([P, P / 2]))
    assert error == pytest.approx(acceleration / 10)


@pytest.mark.parametrize(
    ("name", "text"), [("a.birdies", "7.3 0.01\n"), ("a.birds", "# Hz\n3.65 0.02 2\n")]
)
def test_a_birdie_list_flags_its_lines_but_not_a_dispersed_pulsar_on_one(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    folds = rows(1 / np.array([7.305, 7.4, 7.3]), 20, dm=[2, 2, 300], mjd=[60000, 60000, 60001])
    found = psrvet.sift(table(folds), catalogue=tmp_path / name)
    assert (found.rfi.tolist(), found.known[2]) == ([False, False, True], "birdie at 7.3 Hz")


def test_the_mains_is_a_prior_and_not_a_veto():
    periods, scores = [0.02 / 7, 0.02 / 9], [0.01, 0.999]
    found = sifted(rows(periods, 12, score=scores, unusual=[1, 0], mjd=[60000, 60001])).signals
    assert found.rfi.tolist() == [False, True] and "mains" in found.why[1]


@pytest.mark.parametrize(("gaps", "epochs"), [([300, 300], 1), ([700, 700], 3), ([500, 700], 2)])
def test_pieces_that_overlap_are_one_epoch(gaps, epochs):
    mjd = 60000 + np.cumsum([0, *gaps]) / 86400
    assert sifted(rows(P, [20, 19, 18], mjd=mjd)).signals.epochs.tolist() == [epochs]


def test_a_search_adds_its_beams_to_a_signal_but_makes_none(tmp_path):
    beams = tiling(13, 0.5)
    found = rows(np.append(np.full(13, P), 0.4321), 20, **at(np.append(beams, 0)))
    searched = Searched(path=["search.xml"] * 14, location=[""] * 14, **found)
    (tmp_path / "picked").mkdir()
    save([searched], tmp_path / "picked" / SEARCHED)
    folds = written(tmp_path / "folds.csv", rows(P, 25))
    alone, both = psrvet.sift(folds), psrvet.sift([folds, tmp_path / "picked"])
    assert (alone.beams.tolist(), alone.rfi.tolist()) == ([1], [False])
    assert (both.folds.tolist(), both.beams.tolist(), both.rfi.tolist()) == ([1], [13], [True])
