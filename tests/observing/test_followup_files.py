import math
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from astropy.coordinates import EarthLocation
from followup_kit import (
    BINARY,
    PARKES,
    commands,
    followup_files,
    option,
    par_values,
    target_of,
    turns_of_par,
    turns_of_period,
    written,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import psrvet
from psrvet.catalogue.reading import read_catalogue
from psrvet.folds.evidence import measure
from psrvet.physics.sites import site_of

NAN = math.nan
SECONDS = np.linspace(0, 1800, 13)
TRUE_TURNS = turns_of_period(SECONDS - 900, 0.005, 2e-10, 3e-14)
STEADY = {"period": 0.5, "pdot": 0, "pddot": 0}


def drift(turns):
    return np.ptp(turns - TRUE_TURNS)


def turns_of_candidate(text, script):
    *_, acceleration, f0, f1, f2, _ = map(float, text.splitlines()[-1].split())
    (words,) = commands(script, "psrfold_fil")
    since = SECONDS - (option(words, "--pepoch") - BINARY["mjd"]) * 86400
    assert acceleration == 0
    return since * (f0 + since * (f1 / 2 + since * f2 / 6))


def turns_of_prepfold(words, seconds=SECONDS):
    return turns_of_period(seconds, *(option(words, name) for name in ("-p", "-pd", "-pdd")))


@settings(max_examples=10)
@given(st.floats(50000, 60000), st.floats(0.1, 359.9), st.floats(-89, 89))
def test_the_ephemeris_to_refold_gives_the_folds_phases_by_astropy(mjd, ra, dec):
    _, files = written({"mjd": mjd, "pepoch": mjd + 900 / 86400, "ra": ra, "dec": dec})
    assert drift(turns_of_par(files["refold.par"], mjd, SECONDS)) < 1e-3


def test_a_leap_second_at_the_end_of_the_day_does_not_stretch_it():
    mjd = 57753.5  # Astropy counts 86,401 s in this day, and files do not.
    _, files = written({"mjd": mjd, "pepoch": mjd + 900 / 86400})
    assert drift(turns_of_par(files["refold.par"], mjd - 0.5 / 86400, SECONDS)) < 1e-3


AT_START = {
    "path": "cand.pfd", "pepoch": 57000.25, "period": 0.005 - 900 * 2e-10 + 450 * 900 * 3e-14,
    "pdot": 2e-10 - 900 * 3e-14,
}  # fmt: skip
HARMONIC = {"period": 0.0025, "pdot": 1e-10, "pddot": 1.5e-14, "ratio": 0.5}


@pytest.mark.parametrize("row", [{}, AT_START, HARMONIC])
def test_every_program_is_given_the_same_phases_at_its_own_epoch(row):
    entry, files = written(row)
    (prepfold,) = commands(files["sh"], "prepfold")
    assert ({"-topo", "-nosearch"} <= set(prepfold), option(prepfold, "-dm")) == (True, 55)
    assert drift(turns_of_prepfold(prepfold)) < 1e-3
    assert drift(turns_of_candidate(files["cands"], files["sh"])) < 1e-3
    assert drift(turns_of_par(files["refold.par"], BINARY["mjd"], SECONDS)) < 1e-3
    assert (entry.notes, commands(files["sh"], "dspsr")[0][2]) == (
        [],
        f"$here/../{entry.par_files[1]}",
    )


@pytest.mark.parametrize("start_is_barycentric", [True, False])
def test_a_barycentred_fold_goes_back_to_the_telescope_for_pulsarx(start_is_barycentric):
    par = par_values(written({})[1]["refold.par"])
    f0, f1, f2, epoch = (float(par[key]) for key in ("F0", "F1", "F2", "PEPOCH"))
    spin = {"period": 1 / f0, "pdot": -f1 / f0**2, "pddot": 2 * f1**2 / f0**3 - f2 / f0**2}
    mjd = epoch - 900 / 86400 if start_is_barycentric else BINARY["mjd"]
    _, files = written(spin | {"frame": "barycentric", "pepoch": epoch, "mjd": mjd})
    (prepfold,) = commands(files["sh"], "prepfold")
    assert drift(turns_of_candidate(files["cands"], files["sh"])) < 1e-3
    assert drift(turns_of_par(files["refold.par"], BINARY["mjd"], SECONDS)) < 1e-3
    assert "-topo" not in prepfold
    start = float(re.search(r"must start at MJD ([\d.]+);", files["sh"])[1])
    assert start == pytest.approx(BINARY["mjd"], abs=0.2 / 86400)
    assert option(prepfold, "-p") == pytest.approx(1 / (f0 - 900 * f1 + 450 * 900 * f2), 1e-10)


def test_the_ephemeris_to_observe_again_has_no_derivative_and_names_its_pulsar(tmp_path):
    entry, files = written({}, ra=255.01, dec=-0.51)
    observe, refold = par_values(files["observe.par"]), par_values(files["refold.par"])
    assert set(refold) - set(observe) == {"F1", "F2"}
    assert (observe["PSRJ"], observe["DECJ"]) == ("J1700-0030", "-00:30:36.0000")
    assert float(observe["F0"]) == pytest.approx(float(refold["F0"]), 3e-8)
    ranges = "period {period_min:.10g} to {period_max:.10g} s".format_map(entry.shortlist_row())
    assert ranges in files["observe.par"]
    (tmp_path / "a.par").write_text(files["observe.par"])
    (source,) = read_catalogue(tmp_path / "a.par").sources
    assert (source.ra, source.dec, source.dm) == pytest.approx((255.01, -0.51, 55))


LATER = {"mjd": 57180.25, "pepoch": 57180.26, "pointing": 1, "snr": 10}


@pytest.mark.parametrize(
    ("rows", "period", "acceleration"),
    [
        ([STEADY], 4.4e-4, 0),
        ([STEADY | {"pdot": 1e-9}], 4.4e-4, 0),
        ([STEADY | {"period_err": 5e-5}], 1e-3, 0),
        ([STEADY, STEADY | LATER | {"period": 0.5 * (1 - 1e-4)}], 5.4e-4, 0),
        ([STEADY, STEADY | LATER | {"period": 0.5 * (1 + 9e-4)}], 3.4e-3, 50),
        ([STEADY | {"pdot": 1e-9, "pdot_err": 1e-10}], 2.5e-3, 50),
        ([STEADY | {"period": 0.0227}], 2.5e-3, 50),
        ([{"pdot": 0.005 * 60 / 3e8}], 2.5e-3, 120),
    ],
)
def test_the_ranges_to_search_allow_for_an_orbit_where_there_may_be_one(rows, period, acceleration):
    cells = target_of(*rows).cells
    ranges = cells["period_max"] / cells["period"] - 1, cells["acceleration_max"]
    assert ranges == pytest.approx((period, acceleration), rel=0.1)


def test_each_epoch_has_its_own_ephemeris_and_each_beam_lists_its_signals():
    first = target_of({}, {"beam": "08", "snr": 9}, {"snr": 8}, LATER | HARMONIC)
    other = target_of({"period": 0.3, "pdot": 0, "pddot": 0, "tobs": 1790, "beam": "08"})
    entries, texts = followup_files([first, other, other])
    assert [len(entry.par_files) for entry in entries] == [3, 2, 2]
    assert len({name for entry in entries for name in entry.par_files}) == 7
    frequencies = {
        name: [round(float(line.split()[3])) for line in text.splitlines() if line[0].isdigit()]
        for name, text in texts.items()
        if name.endswith(".cands")
    }
    assert frequencies == {
        "beams/57000.2500_07.cands": [200],
        "beams/57000.2500_08.cands": [200, 3, 3],
        "beams/57180.2500_07.cands": [200],
    }


@pytest.mark.parametrize(
    ("row", "kinds", "programs", "words"),
    [
        ({"telescope": ""}, "observe.par cands", "prepfold psrfold_fil", "with --telescope"),
        (STEADY | {"telescope": "Dish"}, "observe.par cands", "prepfold dspsr psrfold_fil",
         "'Dish'"),
        ({"ra": 0, "dec": 0}, "cands", "prepfold psrfold_fil", "the position is not known"),
        ({"mjd": NAN, "pepoch": NAN}, "cands", "prepfold psrfold_fil", "the date is not known"),
        ({"dm": NAN}, "observe.par refold.par", "prepfold dspsr", "the DM is not known"),
        ({"frame": "barycentric", "telescope": ""}, "observe.par refold.par", "prepfold dspsr",
         "no PulsarX candidate, because the telescope is not known"),
        ({"frame": "", "path": "a.pfd"}, "observe.par cands", "prepfold psrfold_fil",
         "both frames"),
    ],
)  # fmt: skip
def test_what_cannot_be_written_is_left_out_and_named(row, kinds, programs, words):
    entry, files = written(row)
    assert set(files) == {"sh", *kinds.split()}
    found = [name for name in ("prepfold", "dspsr", "psrfold_fil") if commands(files["sh"], name)]
    assert found == programs.split()
    assert words in " ".join(entry.notes)


def test_an_unknown_telescope_costs_the_next_observation_only_the_earths_spin():
    def spin(*rows, **more):
        cells = target_of(*rows, **more).cells
        return cells["period"], cells["pepoch"]

    assert 0 < abs(spin({"telescope": ""})[0] / spin({})[0] - 1) < 1.6e-6
    assert spin({"telescope": ""}, telescope="PKS") == spin({})
    assert spin({"telescope": ""}, {"snr": 9}, telescope="GBT") == spin({})


@pytest.mark.parametrize(
    ("row", "words"),
    [({"path": "a_PSR_1700-00.pfd"}, "timing ephemeris"), ({"dec": 0.5}, "drops the sign")],
)
def test_what_a_pfd_may_have_lost_is_named(row, words):
    assert [words in note for note in written(AT_START | row)[0].notes] == [True]


def test_a_derivative_from_outside_the_observation_is_not_extrapolated():
    (prepfold,) = commands(written({"pepoch": 57003})[1]["sh"], "prepfold")
    assert (option(prepfold, "-p"), option(prepfold, "-pd")) == (0.005, 0)
    assert "-nosearch" not in prepfold


@pytest.mark.parametrize(
    ("row", "turns"),
    [
        ({"pdot": NAN}, 0),
        ({"pdot": 0, "plot": True}, 0),
        ({"period": 0.005000123, "period_err": 5e-10}, 0),
        ({"period": 0.005012, "period_err": 5e-8}, 8),
        ({"pdot_err": 5e-11}, 2),
    ],
)
def test_a_spin_that_is_unknown_or_rounded_is_searched_for(row, turns):
    entry, files = written(row)
    (prepfold,) = commands(files["sh"], "prepfold")
    assert ("-nosearch" in prepfold, option(prepfold, "-npfact")) == (False, turns)
    assert "let the folding program search" in entry.notes[0]


def test_a_topocentric_epoch_loses_the_dispersion_delay_of_the_top_of_the_band():
    low, high = (par_values(written({"high_mhz": mhz})[1]["refold.par"]) for mhz in (152, 1e6))
    seconds = (float(high["PEPOCH"]) - float(low["PEPOCH"])) * 86400
    assert seconds == pytest.approx(55 / 0.000241 / 152**2, abs=1e-3)


@pytest.mark.parametrize("name", ["Parkes", "PKS", "7", "parkes "])
def test_a_site_goes_by_its_names_and_codes(name):
    _, longitude, latitude, height = site_of(name)
    here = EarthLocation.from_geodetic(longitude, latitude, height)
    assert math.dist(here.value.tolist(), PARKES.value.tolist()) < 100


odd = st.sampled_from([NAN, -1e300, -1, 0, 1e-300, 0.3, 45, 57000.25, 1e9, 1e300])
odd_names = st.sampled_from(["pdot", "pddot", "pepoch", "mjd", "tobs", "dm", "ra", "dec", "duty"])


@pytest.mark.filterwarnings("error")
@settings(max_examples=100)
@given(st.dictionaries(odd_names, odd, max_size=4), st.sampled_from(["", "barycentric"]))
def test_an_absurd_header_gives_no_crash_and_no_nan(row, frame):
    for text in written(row | {"frame": frame})[1].values():
        assert not {"nan", "inf", "-inf"} & set(text.split())


def row_of(fold, **changes):
    names = ("period", "pdot", "pddot", "pepoch", "frame", "dm", "ra", "dec", "mjd", "tobs")
    row = {name: getattr(fold, name) for name in (*names, "telescope")}
    return {name: NAN if value is None else value for name, value in row.items()} | changes


@pytest.mark.parametrize(
    "name",
    [
        "pfd/Ter5_080912_short2bits_8.66ms_Cand.pfd",
        "pfd/LOTAAS_1_PFD_Candidate_1.pfd",
        "pfd/PFFTS_1184_00_0001_DM110.40_Z0_ACCEL_Cand_6.pfd",
        "phcx/HTRU_1_PHCX_Candidate_2.phcx",
    ],
)
def test_barycentring_agrees_with_real_folds_that_hold_both_periods(shared_data, name):
    fold = psrvet.read(shared_data / "samples" / name)
    par = par_values(written(row_of(fold))[1]["refold.par"])
    frequency = float(par["F0"]) + float(par["F1"]) * fold.tobs * (fold.epoch_fraction - 0.5)
    assert 1 / frequency == pytest.approx(fold.period_bary, 1e-8)


@pytest.mark.skipif(not shutil.which("pam"), reason="needs PSRCHIVE")
def test_psrchive_finds_a_misfolded_pulsar_with_our_ephemeris(shared_data, tmp_path):
    archive = Path(shutil.copyfile(shared_data / "cases/misfolded/beam0_2.ar", tmp_path / "a.ar"))
    truth = {"period": 0.0434165732692, "pdot": -1.37185e-07, "pepoch": 60060.250970904}
    row = row_of(before := psrvet.read(archive), **truth, pddot=0, dm=138.266, telescope="Parkes")
    (tmp_path / "a.par").write_text(written(row)[1]["refold.par"])
    for options in (["--site", "Parkes"], ["-E", "a.par", "--update_dm"]):
        subprocess.run(["pam", "-m", *options, archive], cwd=tmp_path, check=True)
    lost, found = measure([before, psrvet.read(archive)])["snr"]
    assert lost < 5 < 16 < found
