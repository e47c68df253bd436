import shutil
from pathlib import Path

import numpy as np
import pytest
from followup_kit import turns_of_par, write_table
from hypothesis import given, settings
from hypothesis import strategies as st
from scoring_kit import rows_of

import psrvet
from psrvet.candidate import Cube
from psrvet.formats.npz import write_npz
from psrvet.formats.pfd import write_pfd
from psrvet.observing.confirming import confirm
from psrvet.observing.pulse_search import PulseSearch
from psrvet.physics.spin import Spin

MJD, TOBS, DUTY = 57000.25, 600, 0.06
FREQS = np.linspace(1200, 1500, 16)
SLOW = {"period": 0.3123457, "dm": 210, "snr": 12, "duty": DUTY}
FAST = {"period": 0.005123457, "dm": 55, "snr": 20, "duty": DUTY}


def fold(seed, period=SLOW["period"], snr=0.0, *, drift=0, pulse_dm=None, lit=np.s_[:], **more):
    """White noise and a pulse of this S/N, which comes `drift` turns later at the end."""
    rng, header = np.random.default_rng(seed), {"dm": 210, "mjd": MJD + 30, "dec": -40} | more
    sweep = 0 if pulse_dm is None else (pulse_dm - header["dm"]) / 2.41e-4 / FREQS**2 / period
    late = rng.random() + drift * np.linspace(-0.5, 0.5, 32)[:, None] + sweep + np.zeros(16)
    phase = (np.arange(64) / 64 - late[..., None]) % 1 - 0.5
    pulse = np.zeros(phase.shape)
    pulse[lit] = np.exp(-4 * np.log(2) * (phase[lit] / DUTY) ** 2)
    pulse -= pulse.mean(axis=2, keepdims=True)
    cube = rng.normal(snr * pulse / np.linalg.norm(pulse)).astype(np.float32)
    return psrvet.Candidate(
        subints=cube.sum(1), subbands=cube.sum(0), freqs=FREQS, period=period, tobs=TOBS, ra=255,
        frame="topocentric", telescope="Parkes", **header,
    ).changed(cube=Cube(cube, FREQS))  # fmt: skip


@pytest.fixture(scope="module")
def follow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("confirm")
    faint = {"period": 0.7712345, "dm": 300, "snr": 7, "duty": DUTY}
    table = write_table(folder / "t.csv", {"slow.ar": SLOW, "fast.ar": FAST, "faint.ar": faint})
    psrvet.followup(table, folder / "follow")
    return folder / "follow"


def period_on(folder, mjd, name="312"):
    """At Parkes in the middle of an observation, by astropy."""
    (par,) = folder.glob(f"*_{name}*.observe.par")
    return 2 / np.ptp(turns_of_par(par.read_text(), mjd, TOBS / 2 + np.array([-1.0, 1.0])))


def judged(folder, tmp_path, *folds):
    for number, each in enumerate(folds):
        write_pfd(each, tmp_path / f"{number}.pfd")
    return confirm(folder, [tmp_path / f"{number}.pfd" for number in range(len(folds))])


def chances(snr, count):
    steady, widest = np.array([1e-4, 0, 3]), np.array([7e-4, 0, 8])
    folds = (fold(seed, snr=snr, drift=0.3 * np.sin(seed)) for seed in range(count))
    searches = (PulseSearch(each, Spin(0, 0), 0) for each in folds)
    return np.array([search.likeliest(steady, widest, DUTY)[0].chance for search in searches])


def test_the_chance_is_how_often_noise_does_as_well():
    found = chances(0, 200)
    assert (found <= 1e-3).sum() <= 1
    assert 0.04 < (found <= 0.1).mean() < 0.13


def test_most_pulsars_of_sn_six_and_a_half_are_confirmed():
    assert (chances(6.5, 50) <= 1e-3).mean() >= 0.85


def test_each_fold_is_matched_to_its_signal_half_a_year_later(follow, tmp_path):
    later = MJD + 100
    slow, fast = period_on(follow, later), period_on(follow, later, "5.12")
    table = judged(
        follow,
        tmp_path,
        fold(0, slow, 9, mjd=later),
        fold(1, fast * (1 + 2e-5), 12, mjd=later, dm=55, drift=-2e-5 * TOBS / fast),
        fold(2, fast * (1 + 2e-3), 12, mjd=later, dm=55),
        fold(3, slow / 2, 9, mjd=later),
        fold(4, slow * 1.0731, 30, mjd=later),
    )
    assert list(table.verdict) == [*["confirmed"] * 4, "matches no signal"]
    assert [name[11:15] for name in table.name] == ["312.", "5.12", "5.12", "312.", ""]
    assert list(table.harmonic) == ["1", "1", "1", "1/2", ""]
    assert table.period[1] == pytest.approx(fast, 1e-6)
    assert table.snr[:4] == pytest.approx([9, 12, 12, 9], abs=2.5)


def test_a_pulse_outside_the_ranges_confirms_nothing(follow, tmp_path):
    table = judged(follow, tmp_path, fold(0, period_on(follow, MJD + 30), 9, drift=3))
    assert (table.verdict[0], table.searched[0]) == ("not detected", 1)
    assert table.snr[0] + 1.6 < table.snr_limit[0] < 6.5


def test_a_non_detection_says_how_little_of_an_orbit_it_searched(follow, tmp_path):
    table = judged(follow, tmp_path, fold(0, period_on(follow, MJD + 30, "5.12"), dm=55))
    assert (table.verdict[0], 0 < table.searched[0] < 0.05) == ("not detected", True)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"pulse_dm": 0, "snr": 40}, "RFI at DM 0"),
        ({"lit": np.s_[:, 3:5]}, "in a small part of the band"),
        ({"mjd": MJD}, "the data that found it"),
        ({"mjd": MJD + 400 / 86400}, "the data that found it"),
        ({"mjd": MJD, "dec": -40.005}, "confirmed"),
        ({"mjd": None}, "without dates"),
        ({"mjd": MJD, "dec": -40.005, "period": 0.7712345, "dm": 300}, "may share the noise"),
    ],
)
def test_only_a_dispersed_pulse_in_other_data_confirms(follow, tmp_path, change, verdict):
    table = judged(follow, tmp_path, fold(0, **{"snr": 15} | change))
    assert verdict in table.verdict[0]
    assert table.chance[0] < 1e-3


@pytest.mark.parametrize(("pulse_dm", "verdict"), [(None, "confirmed"), (0, "not detected")])
def test_bursts_confirm_only_if_they_are_dispersed(follow, tmp_path, pulse_dm, verdict):
    table = judged(follow, tmp_path, fold(0, snr=50, lit=np.s_[9:11], pulse_dm=pulse_dm))
    assert table.verdict[0] == verdict


def test_without_its_table_of_folds_the_lead_fold_still_cannot_confirm_itself(follow, tmp_path):
    (out := tmp_path / "follow").mkdir()
    shutil.copy(follow / "shortlist.csv", out)
    assert "data that found it" in judged(out, tmp_path, fold(0, snr=15, mjd=MJD)).verdict[0]


@pytest.mark.parametrize("dm", [0, 210])
def test_a_time_series_confirms_only_at_the_signals_dm(follow, tmp_path, dm):
    series = fold(0, snr=15, dm=dm).changed(subbands=None, freqs=None, cube=None)
    assert (judged(follow, tmp_path, series).verdict[0] == "confirmed") == (dm == 210)


@pytest.mark.filterwarnings("error")
@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.tuples(*[st.sampled_from([1, 2, 5, 16])] * 2, st.sampled_from([2, 3, 8, 64])),
    st.sampled_from([0, 1e-20, 1, 1e20]),
    st.sampled_from([None, 1e-9, 0.5, 600, 1e5]),
    st.sampled_from([None, -5, 210]),
)
def test_an_odd_fold_of_noise_gets_a_verdict_and_confirms_nothing(follow, shape, scale, tobs, dm):
    cube = scale * np.random.default_rng(0).normal(size=shape)
    header = {"period": SLOW["period"], "dm": dm, "tobs": tobs, "mjd": MJD + 30}
    odd = psrvet.Candidate(
        subints=cube.sum(1), subbands=cube.sum(0), freqs=FREQS[: shape[1]], **header
    )
    write_npz(odd, path := follow.parent / "odd.npz")
    assert confirm(follow, path).verdict[0] not in ("", "confirmed")


def test_the_command_names_what_it_cannot_read_and_the_shortlist_shows_the_rest(
    cli, follow, tmp_path
):
    out = Path(shutil.copytree(follow, tmp_path / "follow"))
    (new := tmp_path / "new").mkdir()
    write_pfd(fold(0, snr=12), new / "there.pfd")
    write_pfd(fold(1, mjd=MJD + 31), new / "absent.pfd")
    (new / "cut.pfd").write_bytes((new / "there.pfd").read_bytes()[:3000])
    done = cli("confirm", out, new, "-o", out / "confirmed.csv")
    verdicts = [row["verdict"][:14] for row in rows_of((out / "confirmed.csv").read_text())]
    assert (done.status, verdicts) == (1, ["not detected", "cannot be read", "confirmed"])
    assert "cut.pfd: cannot be read: truncated" in done.err
    for _ in range(2):
        page = (out / "shortlist.html").read_text()
        assert "confirmed on MJD 57030.250" in page and "is excluded" in page
        assert cli("followup", follow.parent / "t.csv", "-o", out).status == 0
    assert cli("confirm", out, new / "there.pfd", "-o", out / "confirmed.csv").status == 0
    assert "give the folder that followup wrote" in cli("confirm", new, new).err


def test_a_folder_of_the_last_release_confirms_and_is_replaced_whole(follow, tmp_path):
    old = Path(shutil.copytree(Path(__file__).parents[1] / "stored/v2/followup", tmp_path / "old"))
    table = judged(old, tmp_path, fold(0, snr=12), fold(1, snr=12, mjd=MJD), fold(2))
    assert list(table.verdict) == ["confirmed", "these are the data that found it", "not detected"]

    (edited,) = old.glob("*_5.12*.observe.par")
    edited.write_text(edited.read_text() + "# Seen by eye too.\n")
    other = write_table(tmp_path / "t.csv", {"a.ar": SLOW | {"ra": 30, "mjd": MJD + 9}})
    (entry,) = psrvet.followup(other, old)
    assert {path.name for path in old.glob("*.par")} == {*entry.par_files, edited.name}
    assert [path.name[:5] for path in old.glob("beams/*")] == ["57009"] * 2


def test_noise_that_dspsr_folded_at_a_candidates_ephemeris_is_a_non_detection(
    shared_data, tmp_path
):
    folds = [shared_data / "cases/refolding" / name for name in ("noise.ar", "candidate.ar")]
    psrvet.followup(psrvet.rank(folds, jobs=1), tmp_path, telescope="MeerKAT")
    table = confirm(tmp_path, folds)
    assert list(table.verdict) == ["not detected", "these are the data that found it"]
    assert table.chance[0] > 0.01
