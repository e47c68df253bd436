"""Measure refinement: what it recovers, how honest its errors are, and its cost beside pdmp.

python benchmarks/refinement.py [DATA]
"""

import argparse
import csv
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import QuantileRegressor

import psrvet
from psrvet.folds import refine as refining
from psrvet.folds.evidence import measure
from psrvet.folds.kernels.spectra import Spectra
from psrvet.folds.refine import refine

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from refinement_kit import Truth, in_errors, misfolded_archive

TRIALS = 200


def simulated() -> None:
    print("| S/N | duty | moved | S/N kept | within 1 error: period, derivative, DM | past 3 |")
    print("|---" * 6 + "|")
    rng = np.random.default_rng(0)
    for snr, duty in [(0, 0.05), *((s, d) for s in (8, 10, 15, 50) for d in (0.03, 0.1))]:
        truths = [Truth.off_by(*rng.uniform(-1, 1, 3) * [1, 0.5, 0.3]) for _ in range(TRIALS)]
        options = {"duty": duty, "shape": (32, 16, 64)}
        folds = refine([misfolded_archive(t, snr, seed=n, **options) for n, t in enumerate(truths)])
        right = [misfolded_archive(Truth(), snr, seed=n, **options) for n in range(TRIALS)]
        kept = np.median(measure(folds)["snr"] / measure(right)["snr"])
        pairs = [pair for pair in zip(folds, truths, strict=True) if pair[0].refinement.moved]
        misses = np.abs([in_errors(*pair) for pair in pairs] or np.full((1, 3), np.inf))
        within = ", ".join(f"{share:.2f}" for share in (misses < 1).mean(axis=0))
        print(
            f"| {snr} | {duty} | {len(pairs) / TRIALS:.3f} | {kept:.2f} | {within} | "
            f"{(misses > 3).mean():.3f} |"
        )


def error_factor() -> None:
    """Fit `TEMPLATE_NOISE`, so that 68% of the truths lie within one error at any S/N."""
    rng = np.random.default_rng(1)
    snrs, squares = [], []
    with patch.object(refining, "TEMPLATE_NOISE", (1.0, 0.0)):
        for seed in range(6 * TRIALS):
            truth = Truth.off_by(*rng.uniform(-1, 1, 3) * [1, 0.5, 0.3])
            snr, duty = np.exp(rng.uniform(np.log([8, 0.03]), np.log([40, 0.2])))
            fold = psrvet.refine(misfolded_archive(truth, snr, duty=duty, seed=seed))
            if fold.refinement.moved:
                snrs += [Spectra(fold.subints).rough_snr] * 3
                squares += list(in_errors(fold, truth) ** 2)
    line = QuantileRegressor(quantile=0.683, alpha=0)
    line.fit(1 / np.maximum(np.square(snrs), 10)[:, None], squares)
    print(f"\nFrom {len(snrs) // 3} folds, the variances need the factor a + b / S/N^2, with")
    print(f"({line.intercept_:.2f}, {line.coef_[0]:.0f}). The code has {refining.TEMPLATE_NOISE}.")


def intermittent() -> None:
    """On for 1 to 8 of 32 rows, together or apart; with a cube or not; well folded or not."""
    rng = np.random.default_rng(2)
    misses = []
    for seed in range(3 * TRIALS):
        count = rng.integers(1, 9)
        together = rng.integers(33 - count) + np.arange(count)
        flux = np.zeros((32, 16))
        flux[together if seed % 2 else rng.choice(32, count, replace=False)] = 1
        truth = Truth.off_by(*rng.uniform(-1, 1, 2) * [1, 0.5] * rng.choice([0, 0.2, 1]))
        options = {"duty": rng.uniform(0.03, 0.15), "flux": flux, "shape": (32, 16, 64)}
        fold = misfolded_archive(truth, rng.uniform(30, 200), seed=seed, **options)
        fold = psrvet.refine(fold if rng.random() < 0.5 else replace(fold))
        misses.append(np.abs(in_errors(fold, truth)[:2]).max())
    share = np.mean(np.array(misses) > 4)
    print(f"\nOf {len(misses)} intermittent pulsars, {share:.1%} are past four errors.")


def duties() -> None:
    rng = np.random.default_rng(3)
    widths = np.exp(rng.uniform(np.log(0.02), np.log(0.25), TRIALS))
    shape = (24, 16, 128)
    folds = [
        misfolded_archive(Truth(), 40, duty=w, seed=n, shape=shape) for n, w in enumerate(widths)
    ]
    misses = measure(folds)["duty"] / widths - 1
    print(f"\nAt S/N 40, the duty is off by {misses.mean():+.1%} +/- {misses.std():.1%}.")


def other_folder(folder: Path) -> None:
    """Archives that PulsarX folded off a known ephemeris."""
    rows = list(csv.DictReader((folder / "truth.csv").read_text().splitlines()))
    held = 0
    for row in rows:
        fold = psrvet.refine(folder / row["path"])
        period, pdot, pepoch, dm, duty = (
            float(row[key]) for key in ("period", "pdot", "pepoch", "dm", "duty")
        )
        t = np.linspace(-0.5, 0.5, 21) * fold.tobs
        missed = fold.period - period - pdot * (fold.pepoch - pepoch) * 86400
        drift = np.ptp(missed * t + (fold.pdot - pdot) * t * t / 2) / period**2
        sweep = abs(fold.dm - dm) / 2.41e-4 * np.ptp(fold.freqs**-2) / period
        held += max(drift, sweep) < duty
    print(f"\nThe ephemeris holds to a pulse width for {held} of {len(rows)} misfolded archives.\n")


def pdmp(archive: Path, *options: str) -> tuple[float, float]:
    """Its best S/N, and seconds of CPU."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = ["pdmp", "-g", "/null", *options, archive.name]
    printed = subprocess.check_output(command, cwd=archive.parent, text=True, timeout=120)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return float(re.search(r"Best S/N = +(\S+)", printed)[1]), seconds


def beside_pdmp(files: list[Path]) -> None:
    """pdmp measures both S/Ns: after its own search, and at our period and DM with none."""
    print("| archive | pdmp's CPU over ours | pdmp's S/N | its S/N at our period and DM | ours |")
    print("|---" * 5 + "|")
    for file in files:
        with tempfile.TemporaryDirectory() as scratch:
            archive = Path(shutil.copy(file, Path(scratch, "a.ar")))
            theirs, seconds = pdmp(archive)
            links = [shutil.copy(file, Path(scratch, f"{n}.ar")) for n in range(64)]
            psrvet.score(links[:2])
            started = time.process_time()
            psrvet.score(links)
            ours = (time.process_time() - started) / len(links)
            read, fold = psrvet.read(file), psrvet.refine(file)
            moved = ["-po", 1e6 * (fold.period - read.period), "-do", fold.dm - read.dm]
            fixed = [word for flag in ("-pr", "-ps", "-dr", "-ds") for word in (flag, "1e-4")]
            at_ours, _ = pdmp(archive, *map(str, moved), *fixed)
        name, snr = file.name[:24], measure([fold])["snr"][0]
        print(f"| {name} | {seconds / ours:.0f} | {theirs:.1f} | {at_ours:.1f} | {snr:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="?", help="real folds; else simulations alone")
    data = parser.parse_args().data
    simulated()
    error_factor()
    intermittent()
    duties()
    if data is None:
        return
    other_folder(data / "cases/misfolded")
    if shutil.which("pdmp"):
        names = (
            "cases/misfolded/J*",
            "cases/*/control.ar",
            "samples/timer/*.ar2",
            "cases/misfolded/beam0*",
            "samples/pulsarx/*0000[12].ar",
        )
        beside_pdmp([file for pattern in names for file in sorted(data.glob(pattern))])


if __name__ == "__main__":
    main()
