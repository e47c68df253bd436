import csv
import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from plain_folds import fold_of, plain_cube, plain_fold
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import psrvet
from psrvet.errors import ModelError
from psrvet.models import save_model
from psrvet.simulate import simulate

LOW_BAND = (120, 150)


def score(fold):
    return psrvet.score([fold])[0]


@pytest.mark.parametrize("shape", [(32, 32, 64), (64, 16, 16), (1, 256, 512), (300, 4, 128)])
def test_pulsar_passes_and_noise_does_not(shape):
    assert score(plain_fold(15, shape=shape, duty=0.08)) > 0.9
    assert score(plain_fold(0, shape=shape)) < 0.1


def test_zapped_rows_barely_change_the_score():
    cube = plain_cube(14)
    whole = score(fold_of(cube))
    cube[5], cube[:, 3] = 0, 7
    assert score(fold_of(cube)) == pytest.approx(whole, abs=0.01)


def test_dm_zero_counts_only_where_the_band_could_measure_a_dm():
    assert score(plain_fold(30, dm=30, band=LOW_BAND)) > 0.9
    assert score(plain_fold(30, dm=0, band=LOW_BAND)) < 0.1
    assert score(plain_fold(30, dm=0, period=0.004, duty=0.1)) < 0.1
    assert score(plain_fold(30, dm=0, period=1.0, duty=0.03)) > 0.5
    assert score(plain_fold(30, dm=3, band=LOW_BAND)) > 0.9


def test_fold_is_scored_on_what_it_has():
    fold = plain_fold(20, band=LOW_BAND)
    assert score(replace(fold, dm=None)) > 0.9
    assert score(replace(fold, subbands=None)) > 0.9
    assert score(replace(fold, subbands=None, dm=None)) > 0.9


def test_narrowband_and_brief_signals_do_not_pass():
    noise = plain_cube(0)
    signal = plain_cube(600) - noise
    one_row = np.arange(32) == 11
    assert score(fold_of(noise + signal * one_row[:, None])) < 0.1
    assert score(fold_of(noise + signal * one_row[:, None, None])) < 0.1


def test_noise_in_bins_narrower_than_a_sample_scores_low():
    cubes = [plain_cube(0, seed=seed) for seed in range(20)]
    shared = [sum(np.roll(cube, shift, axis=-1) for shift in range(5)) for cube in cubes]
    assert psrvet.score([fold_of(cube, period=0.002) for cube in shared]).max() < 0.5


def test_signal_that_bows_across_the_band_does_not_pass():
    turns = 0.3 + 1.5 * np.linspace(-1, 1, 32) ** 2
    assert score(plain_fold(40, duty=0.25, phases=turns, period=0.003)) < 0.1


def test_blank_fold_scores_low():
    assert score(fold_of(np.full((8, 8, 32), 5.0))) < 0.1


def test_bright_pulsars_do_not_tie():
    scores = psrvet.score([plain_fold(snr, seed=snr) for snr in (100, 300, 1000, 3000)])
    assert len(set(scores)) == 4
    assert scores.min() > 0.99


def test_log_odds_keep_rising_for_bright_pulsars():
    snrs = (10, 30, 100, 1000)
    scores = [psrvet.score([plain_fold(snr, seed=seed) for seed in range(5)]) for snr in snrs]
    assert (np.diff(np.median(logit(scores), axis=1)) > 1).all()


def test_log_odds_state_the_evidence_on_unseen_simulations():
    folds, labels, _ = zip(*simulate(1200, seed=2**42), strict=True)
    log_odds, labels = logit(psrvet.score(folds)), np.array(labels)
    unsure = np.abs(log_odds) < 4
    fitted = LogisticRegression().fit(log_odds[unsure, None], labels[unsure])
    assert fitted.coef_.item() == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("seed", range(5))
def test_harmonic_of_a_narrowband_pulse_train_does_not_pass(seed):
    noise = plain_cube(0, shape=(32, 16, 64), seed=seed)
    line = plain_cube(50, shape=(32, 16, 64), duty=0.6, seed=seed) - noise
    lit = np.isin(np.arange(16), [3, 4, 5])
    assert score(fold_of(noise + line * lit[:, None], period=0.07, dm=40)) < 0.5


@pytest.mark.parametrize("period", [0.004, 0.5])
def test_bright_pulsar_that_had_to_be_straightened_is_sure(period):
    times = np.linspace(-1, 1, 32)[:, None]
    assert score(plain_fold(30, period=period, phases=0.5 * times + 0.4 * times**2)) > 0.99


def test_scores_do_not_depend_on_order_or_batch_size():
    folds = [fold.candidate for fold in simulate(100, seed=3)]
    together = psrvet.score(folds)
    assert together.tolist() == [score(fold) for fold in folds]
    assert together.tolist() == psrvet.score(folds[::-1])[::-1].tolist()


def test_saved_model_scores_alike_in_a_process_without_torch(tmp_path):
    path = tmp_path / "mine.psrvet"
    save_model(psrvet.load_model(), path)
    program = (
        "import sys, numpy, psrvet;"
        "c = psrvet.Candidate(subints=numpy.eye(16), period=1);"
        "print(psrvet.score([c], sys.argv[1])[0], {'torch', 'sklearn'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, path], text=True)
    assert printed == f"{score(psrvet.Candidate(subints=np.eye(16), period=1))} set()\n"
    assert path.stat().st_size < 5e6


def test_model_from_a_later_release_is_refused_clearly(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.psrvet", "w") as archive:
        archive.writestr("model.json", json.dumps({"format_version": 99}))
    with pytest.raises(ModelError, match=r"new\.psrvet.*upgrade"):
        psrvet.load_model(tmp_path / "new.psrvet")


def test_real_surveys_are_ranked_well(shared_data):
    folder = shared_data / "candidates"
    rows = list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))
    for survey in ("htru", "lotaas", "effelsberg"):
        own = [row for row in rows if row["survey"] == survey]
        scores = psrvet.score([folder / row["path"] for row in own])
        labels = np.array([int(row["label"]) for row in own])
        assert roc_auc_score(labels, scores) >= 0.95
    assert labels[np.argsort(-scores)[:5]].all()


def test_sample_pulsars_pass_in_every_format_and_noise_does_not(shared_data):
    patterns = ["psrfits/*", "derived/*", "timer/psrchive*", "pulsarx/*_0000[123].ar",
                "riptide/*.json", "pfd/J1*.pfd", "pfd/Ter5*.pfd", "pfd/M*.pfd"]  # fmt: skip
    paths = [path for pattern in patterns for path in (shared_data / "samples").glob(pattern)]
    assert [p.name for p, s in zip(paths, psrvet.score(paths), strict=True) if s < 0.5] == []
    assert psrvet.score(list(shared_data.glob("samples/pulsarx/*_00004.ar")))[0] < 0.5
