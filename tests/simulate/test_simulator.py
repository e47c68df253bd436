import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_folds import fold_of, gaussian, plain_cube, plain_fold
from scipy.stats import binomtest

import psrvet
from psrvet.folds.evidence import measure
from psrvet.formats.npz import write_npz
from psrvet.simulate import Telescope, inject_pulsar, simulate
from psrvet.simulate.interference import WAVEFORMS
from psrvet.simulate.receiver import white_canvas
from psrvet.simulate.search import add_search_selection, found_dm, found_track
from psrvet.simulate.variants import variants
from psrvet.survey.completeness import empty_backgrounds


def test_same_seed_gives_the_same_folds():
    first, again, other = (list(simulate(5, seed=seed)) for seed in (1, 1, 2))
    assert all(
        np.array_equal(a.candidate.subints, b.candidate.subints)
        for a, b in zip(first, again, strict=True)
    )
    assert first[0].candidate.period != other[0].candidate.period


def test_population_has_every_kind():
    folds = list(simulate(300, seed=0, pulsar_fraction=0.25, telescope=Telescope()))
    kinds = np.array([fold.kind for fold in folds])
    assert set(kinds) == {"pulsar", "noise", "red noise", "impostor", *WAVEFORMS}
    assert sum(fold.label for fold in folds) == (kinds == "pulsar").sum() == 75


def test_noise_is_as_bright_as_a_search_makes_it():
    rng, folds = np.random.default_rng(0), []
    for period in np.geomspace(0.002, 2, 150):
        canvas = white_canvas(Telescope(), rng, period, 50)
        add_search_selection(canvas, rng)
        folds.append(psrvet.Candidate(subints=canvas.panels()[0], period=period))
    snr = measure(folds)["snr"]
    assert 4 < np.median(snr) < 6
    assert np.percentile(snr, 98) < 8


@given(st.floats(-12, 12), st.floats(1, 8), st.integers(0, 99))
def test_search_finds_the_frequency_of_a_steady_source(cycles, harmonic, seed):
    turns = cycles / harmonic * np.arange(64) / 64
    left = turns - found_track(np.ones(64), turns, harmonic, np.random.default_rng(seed))
    assert np.ptp(left) * harmonic < 0.3


def test_search_finds_undispersed_rfi_where_channels_are_a_whole_turn_apart():
    turns_per_dm = 0.01 * np.arange(32)[::-1]
    rng = np.random.default_rng(0)
    found = [found_dm(np.ones(32, complex), turns_per_dm, 99.5, 100, rng) for _ in range(20)]
    assert found == pytest.approx([100] * 20, abs=0.4)


@pytest.mark.filterwarnings("error")
@given(
    st.integers(8, 70), st.integers(1, 12), st.integers(1, 12), st.booleans(), st.integers(0, 99)
)
def test_any_telescope_gives_folds_of_its_shape(nbin, nsubint, nsubband, stretched, seed):
    telescope = Telescope(300, 500, nbin, nsubint, nsubband, stretched=stretched)
    for fold in simulate(6, seed=seed, telescope=telescope):
        assert fold.candidate.subints.shape == (nsubint, nbin)
        assert (fold.candidate.subbands is None) == (nsubband == 1)
        assert np.ptp(fold.candidate.subints) > 0
        for label in (0, 1, None):
            assert len(variants(fold.candidate, label, 2, np.random.default_rng(seed))) == 2


def test_injected_pulsar_has_the_asked_snr_in_both_panels():
    rng = np.random.default_rng(0)
    bank = gaussian(64, 0.1, np.arange(64) / 64)
    bank -= bank.mean(axis=1, keepdims=True)
    bank /= np.linalg.norm(bank, axis=1, keepdims=True)
    found = []
    for seed in range(20):
        fold = inject_pulsar(plain_fold(0, seed=seed), rng, 12, duty=0.1)
        for panel in (fold.subints, fold.subbands):
            noise = np.sqrt(panel.var(axis=0, ddof=1).mean() * len(panel))
            found.append((bank @ panel.sum(axis=0)).max() / noise)
    assert np.reshape(found, (-1, 2)).mean(axis=0) == pytest.approx([12, 12], rel=0.12)


def test_injection_leaves_zapped_rows_zapped_and_gives_a_pulsars_dm():
    background = plain_fold(0, dm=0)
    background.subbands[4] = 3
    fold = inject_pulsar(background, np.random.default_rng(0), 30)
    assert np.ptp(fold.subbands[4]) == 0
    assert fold.dm > 2


def test_real_background_appears_in_both_classes():
    made = variants(plain_fold(0), 0, 40, np.random.default_rng(0))
    assert {(fold.kind, fold.label) for fold in made} == {
        ("real", 0),
        ("selected", 0),
        ("injected", 1),
    }


@pytest.mark.parametrize("layout", ["npz", "pfd"])
def test_simulate_writes_labelled_files_that_score_well(cli, tmp_path, layout):
    assert cli("simulate", tmp_path, "-n", 60, "--format", layout, "--bins", 32).status == 0
    rows = list(csv.DictReader((tmp_path / "labels.csv").read_text().splitlines()))
    passed = psrvet.score([tmp_path / row["path"] for row in rows]) >= 0.5
    assert (passed == [row["label"] == "1" for row in rows]).mean() > 0.85
    assert "not empty" in cli("simulate", tmp_path).err


def test_interrupted_simulate_labels_the_folds_that_it_wrote(cli, tmp_path, monkeypatch):
    def three_then_ctrl_c(count, **options):
        yield from simulate(3, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr("psrvet.simulate.simulate", three_then_ctrl_c)
    assert cli("simulate", tmp_path, "--bins", 32).status == 130
    rows = csv.DictReader((tmp_path / "labels.csv").read_text().splitlines())
    written = sorted(path.name for path in tmp_path.glob("*.npz"))
    assert len(written) == 3 and [row["path"] for row in rows] == written


def test_demo_puts_its_pulsars_first_and_can_run_again(cli, tmp_path):
    for _ in range(2):
        shown = cli("demo", "-o", tmp_path)
        assert [line.split()[-1] for line in shown.out.splitlines()[3:8]] == ["pulsar"] * 5
    assert "<html" in (tmp_path / "report.html").read_text()
    later = [line.split(maxsplit=3)[2:] for line in shown.out.split("verdict\n")[1].splitlines()]
    assert len(later) >= 5
    assert all((truth == "pulsar") == (verdict == "confirmed") for truth, verdict in later)


def test_misfolded_pulsars_are_kept_only_with_refinement(cli, tmp_path):
    (tmp_path / "folds").mkdir()
    for seed in range(20):
        write_npz(plain_fold(0, seed=seed), tmp_path / f"folds/{seed}.npz")
    options = ["--snr", 20, "--period", 0.3, "--duty", 0.05, "--misfold", 1.5, "--trials", 40]
    options += ["--plot", tmp_path / "c.png"]
    runs = (
        cli("completeness", tmp_path / "folds", *options, o) for o in ("--refine", "--no-refine")
    )
    refined, as_they_came = (next(csv.DictReader(run.out.splitlines())) for run in runs)
    assert float(as_they_came["fraction"]) < 0.5 < 0.8 < float(refined["fraction"])


def test_rfi_that_injection_cannot_take_out_is_no_background():
    noise = plain_cube(0)
    on_and_off = np.where(np.arange(32) < 16, 1, 0)[:, None, None]
    unsteady = fold_of(noise + (plain_cube(300) - noise) * on_and_off)
    model, rng = psrvet.load_model(), np.random.default_rng(0)
    kept = [len([*empty_backgrounds([fold], model, rng)]) for fold in (fold_of(noise), unsteady)]
    assert kept == [1, 0]


def test_completeness_in_noise_rises_with_snr(cli, tmp_path):
    (tmp_path / "folds").mkdir()
    for seed in range(20):
        write_npz(plain_fold(0, seed=seed), tmp_path / f"folds/{seed}.npz")
    grid = ["--snr", 3, "--snr", 20, "--period", 0.3, "--duty", 0.05]
    assert cli("completeness", tmp_path / "folds", "-o", tmp_path / "c.csv", *grid).status == 0
    faint, bright = csv.DictReader((tmp_path / "c.csv").read_text().splitlines())
    assert float(faint["fraction"]) < 0.1 < 0.85 < float(bright["fraction"])
    exact = binomtest(int(bright["kept"]), 20).proportion_ci(method="wilson")
    assert (float(bright["low"]), float(bright["high"])) == pytest.approx(exact, abs=1e-4)
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")
