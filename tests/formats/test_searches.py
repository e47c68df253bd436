import csv
import tarfile
from dataclasses import astuple
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from search_kit import accel_text, inf_text, overview_text

from psrvet.files.discovery import as_strings
from psrvet.formats.searches.presto import single_trial_sigma
from psrvet.observing.picking.reading import Reading
from psrvet.physics.beam import Beam

C = 299_792_458
ACCEL = accel_text([(60.0, 4, "100000.50(13)", "20.00(50)")])
OVERVIEW = overview_text([(0.01, 30, 50, 12)])
LIST = """\
Removed 3 duplicates
#      file:candnum      DM     SNR    sigma   numharm   ipow   cpow    P(ms)     r     z   numhits
beam_DM30.00_ACCEL_20:1   30.00  9.1  8.50   4   60.0  50.0  9.999950  100000.50  20.00   (2)
  DM= 28.00 SNR= 7.00 Sigma= 6.50   **
  DM= 30.00 SNR= 9.10 Sigma= 8.50   **
"""


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reading_of(paths, given):
    failures = []
    reading = Reading(as_strings(paths), given, failures.append)
    return SimpleNamespace(**vars(reading), failures=failures)


def read(files, given=Beam()):  # noqa: B008
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    return reading_of(".", given)


def only(files):
    reading = read(files)
    assert not reading.failures
    (search,) = reading.searches
    return search.beam, search.candidates[0]


def test_accel_file_gives_its_spin_at_the_middle_of_the_data_without_their_padding():
    text = accel_text([(60.0, 4, "100000.50(13)", "2.0(1.0)x10")], last_bin=799_999)
    beam, found = only({"beam_DM30.00_ACCEL_20": text})
    facts = ("beam", 270, -0.5, 60000.25, 800, 1000, 1200, 1600, "Parkes", "topocentric", (0, 1))
    assert astuple(beam) == facts
    assert (found["f0"], found["f1"], found["dm"]) == pytest.approx((99.9985, 2e-5, 30), rel=1e-12)


def test_jerk_file_gives_the_frequency_at_the_middle_and_not_its_mean():
    text = accel_text([(60.0, 1, "1.00000(1)x10^5", "-8.0(2.0)", "240(20)")], True, barycentred=1)
    beam, found = only({"beam_DM30.00_ACCEL_20_JERK_300": text})
    assert (found["f0"], found["f1"], found["f2"]) == pytest.approx((99.99, -8e-6, 2.4e-7), 1e-12)
    assert beam.frame == "barycentric"


@pytest.mark.parametrize(
    ("powers", "multiple"),
    [([15, 14, 12, 9], 1), ([1, 30, 0.5, 25], 2), ([0.7, 2, 55, 1.1], 3), ([4, 1, 50, 50], 1)],
)
def test_a_candidate_moves_to_the_harmonics_that_hold_its_power(powers, multiple):
    text = accel_text([(60.0, 4, "1000.00(13)", "2.00(50)")], powers=powers)
    _, found = only({"beam_DM30.00_ACCEL_20": text})
    assert (found["f0"], found["f1"]) == pytest.approx((multiple, 2e-6 * multiple))


@given(st.sampled_from([1, 2, 4, 8, 16, 32]), st.floats(4, 35))
def test_summed_power_becomes_the_significance_of_one_trial(harmonics, sigma):
    power = stats.gamma.isf(stats.norm.sf(sigma), harmonics)
    assert single_trial_sigma(power, harmonics) == pytest.approx(sigma, abs=0.02)


def test_accel_files_agree_with_what_accel_sift_read_in_them(shared_data):
    folder = shared_data / "searches/presto"
    searches = reading_of(folder / "a-search.tar.xz", Beam()).searches
    by_file = {search.path.rpartition("/")[2]: search.candidates for search in searches}
    for row in csv.DictReader((folder / "a-accel_sift.csv").read_text().splitlines()):
        found = by_file[row["file"]][int(row["number"]) - 1]
        # Its frequency holds at the middle of 167.772 s, of which the last 1.884 s are padding.
        at_middle = float(row["frequency"]) - float(row["z"]) / 167.772**2 * 1.884 / 2
        harmonic = round(found["f0"] / at_middle)
        assert found["f0"] / harmonic == pytest.approx(at_middle, abs=1e-5)


def test_accel_sifts_list_gives_every_hit_and_takes_its_beam_from_an_inf_beside_it():
    (alone,) = read({"cands.txt": LIST}).searches
    assert alone.beam.tobs == pytest.approx(1000) and np.isnan(alone.beam.ra)
    (search,) = read({"beam_DM0.00.inf": inf_text()}).searches
    assert astuple(search.beam)[:4] == ("beam", 270, -0.5, 60000.25)
    assert set(search.candidates[["dm", "snr"]].tolist()) == {(28, 6.5), (30, 8.5)}
    assert search.candidates[0].tolist()[:2] == pytest.approx((100.0005, 2e-5), rel=1e-12)


@pytest.mark.parametrize(
    ("size", "segment", "seconds_to_middle", "start"),
    [
        (2**20, None, (1000 - 1048.576) / 2, 0),
        (0, None, (1000 - 524.288) / 2, 0),
        (2**19, 60000.2588211, (500 - 524.288) / 2, 500),
        (2**19, 60000.2578125, (500 - 262.144) / 2, 500),
    ],
    ids=["padded", "cut", "segment", "segment of an old build"],
)
def test_peasoups_period_moves_from_the_middle_of_the_fft_to_that_of_the_data(
    size, segment, seconds_to_middle, start
):
    more = (
        "<segment_parameters><segment_start_sample>500000</segment_start_sample><segment_nsamples>"
        f"500000</segment_nsamples><segment_pepoch>{segment}</segment_pepoch></segment_parameters>"
    )
    text = overview_text([(0.01, 30, 50, 12)], size, more=more if segment else "")
    beam, found = only({"overview.xml": text})
    f1 = -50 * 100 / C
    assert (found["f0"], found["f1"]) == pytest.approx((100 + f1 * seconds_to_middle, f1), 1e-12)
    assert (*astuple(beam)[1:5], beam.low_mhz, beam.high_mhz) == pytest.approx(
        (78.497625, -0.5, 60000.25 + start / 86400, 1000 - start, 1200, 1600), rel=1e-12
    )
    assert (beam.beam, beam.telescope, beam.part) == ("cfbf00007", "MeerKAT", (start / 1000, 1))


def test_real_files_of_peasoup_and_riptide_are_read_whole(shared_data):
    folders = [shared_data / "searches" / name for name in ("peasoup", "riptide")]
    reading = reading_of(folders, Beam())
    assert [len(search.candidates) for search in reading.searches[:4]] == [23, 28, 10, 8]
    assert not reading.failures


@pytest.mark.parametrize(
    "text",
    [
        "period,dm,snr,pdot\n0.01,30,9,1e-12\n",
        "A title\nP (ms);DM;S/N;F1\n10,0;30;9;-1e-8\n",
        f"#id dm acc F0 F1 S/N\n1 30 {1e-10 * C} 100 0 9\n",
        "frequency\tDM\tsigma\tz\ttobs\n100\t30\t9\t-0.01\t1000\n",
    ],
)
def test_a_table_may_give_the_spin_in_any_usual_way(text):
    _, found = only({"found.csv": text})
    assert found[["f0", "f1", "dm", "snr"]].tolist() == pytest.approx((100, -1e-8, 30, 9), 1e-12)


def test_what_a_table_lacks_comes_from_beside_it_or_else_from_options_and_is_said():
    table = "period,dm,snr\n0.5,30,9\n"
    files = {"a/peaks.csv": table, "a/x_DM30.00.inf": inf_text(), "b/peaks.csv": table}
    reading = read(files, Beam(ra=10, dec=20))
    assert [astuple(search.beam)[:3] for search in reading.searches] == [
        ("a", 270, -0.5),
        ("b", 10, 20),
    ]
    assert [each for each in reading.assumed if "position" in each[1] or "--mjd" in each[1]] == [
        ("a/peaks.csv", "the position is taken from a file in the same folder"),
        ("b/peaks.csv", "the position is taken from --position"),
        ("b/peaks.csv", "the date is not known; give --mjd"),
    ]


def test_an_archive_gives_what_its_folder_gives_and_other_files_are_passed_over():
    others = {"s/x_ACCEL_20.cand": "\0", "s/log.txt": "done", "s/r.csv": "score,period,dm,snr\n"}
    on_disk = read({"s/x_ACCEL_20": ACCEL, "s/overview.xml": OVERVIEW, "s/c.txt": LIST, **others})
    with tarfile.open("s.tgz", "w:gz") as tar:
        tar.add("s")
    packed = reading_of("s.tgz", Beam())
    assert [f"s.tgz::{search.path}" for search in on_disk.searches] == [
        search.path for search in packed.searches
    ]
    assert len(packed.searches) == 3 and not packed.failures + on_disk.failures


LAUGHS = '<!DOCTYPE x [<!ENTITY a "30">]>' + OVERVIEW.replace("<dm>30", "<dm>&a;")
BANK = overview_text([], more="<template_bank_file>orbits.txt</template_bank_file>")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("x_ACCEL_20", ACCEL[:400], "truncated"),
        ("x_ACCEL_20", "", "not a table of accelsearch"),
        ("x_ACCEL_20", ACCEL.replace("100000.50", "1OOOOO"), "damaged"),
        ("x/overview.xml", OVERVIEW[:-40], "truncated"),
        ("x/overview.xml", LAUGHS, "&a;"),
        ("x/overview.xml", BANK, "template bank"),
        ("x/overview.xml", OVERVIEW.replace("<snr>12</snr>", ""), "0 elements <snr>"),
        ("x.csv", "period,dm,snr\n0.1,thirty,9\n", "line 2"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_file_is_named_and_the_rest_are_read(name, text, cause):
    reading = read({name: text, "z_ACCEL_20": ACCEL})
    (failure,) = map(str, reading.failures)
    assert failure.startswith(name) and cause in failure
    assert [search.path for search in reading.searches] == ["z_ACCEL_20"]


def test_an_impossible_candidate_is_reported_and_the_others_of_its_file_are_kept():
    rows = [(0.01, 30, 0, "nan"), ("inf", 30, 0, 9), (-1, 30, 0, 9), (0.5, 40, 0, 9)]
    reading = read({"overview.xml": overview_text(rows)})
    assert reading.searches[0].candidates["dm"].tolist() == [40]
    assert "overview.xml: left out 3 of its candidates" in str(reading.failures[0])


@given(st.sampled_from([ACCEL, OVERVIEW, LIST]), st.data())
def test_a_garbled_file_is_read_or_refused_and_never_crashes(text, data):
    start = data.draw(st.integers(0, len(text)))
    garbage = data.draw(st.text("019.-e( \n<", max_size=6))
    Path("file").write_text(text[:start] + garbage + text[start + data.draw(st.integers(0, 9)) :])
    reading = reading_of("file", Beam())
    assert all((search.candidates["f0"] > 0).all() for search in reading.searches)
