"""CPU time of `plot`, and CPU time and memory of `report`.

    python benchmarks/report.py [PATH...] [--rows N...]

PATH holds the folds to draw; without it they are simulated. The tables repeat those folds' rows
over pointings of 400 beams, with random periods and scores.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

import psrvet
from psrvet.files.discovery import find
from psrvet.formats.pfd import write_pfd
from psrvet.simulate import Telescope, simulate
from psrvet.tables.ranked import Ranked
from psrvet.tables.writing import write_pages

FOLDS, BEAMS, FOLDS_IN_BEAM = 100, 400, 25


def simulated_folds(folder: Path) -> list[str]:
    paths = [str(folder / f"fold{number}.pfd") for number in range(FOLDS)]
    telescope = Telescope(nbin=128, nsubint=64, nsubband=32)
    for path, made in zip(paths, simulate(FOLDS, seed=0, telescope=telescope), strict=True):
        write_pfd(made.candidate, path)
    return paths


def pointing(scored: Ranked, number: int) -> Ranked:
    """A hundredth of its folds pass."""
    rng, size = np.random.default_rng(number), BEAMS * FOLDS_IN_BEAM
    rows = scored.take(np.arange(size) % len(scored))
    east, north = np.divmod(np.arange(size) // FOLDS_IN_BEAM, 20)
    mjd = np.full(size, 60000 + number / 24)
    return replace(
        rows, score=rng.random(size) ** 69, period=10 ** rng.uniform(-3, 1, size),
        dm=rng.uniform(2, 1000, size), snr=5 + rng.exponential(0.7, size), mjd=mjd, pepoch=mjd,
        ra=number % 360 + east / 120, dec=north / 120, file_dm=rng.random(size),
        group=np.zeros(size, int), unusual=rng.random(size) < 0.002,
    )  # fmt: skip


def cost(*arguments: object) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    # A process starts with its parent's peak, so a small one stands in between.
    program = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN)\n"
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", program, sys.executable, "-m", "psrvet", *map(str, arguments)]
    seconds, megabytes = map(
        float, subprocess.check_output(command, stderr=subprocess.DEVNULL).split()
    )
    return seconds, megabytes


def time_plots(folder: Path, folds: list[str]) -> None:
    one = cost("plot", folds[0], "-o", folder / "one.png")[0]
    print(f"plot of one fold: {one:.2f} s. Each further fold:")
    base = None
    for what, command in {
        "score": ("score", "-o", folder / "scores.csv"),
        "plot": ("plot", "-o", folder / "plots"),
        "plot --no-refine": ("plot", "-o", folder / "plots", "--no-refine"),
        "plot on a sheet": ("plot", "-o", folder / "sheet.png"),
    }.items():
        first, whole = (cost(*command, *some, "-j1")[0] for some in (folds[:2], folds))
        each = (whole - first) / (len(folds) - 2)
        base = base or each
        print(f"  {what:20}{1e3 * each:6.1f} ms ({each / base:.1f} times score)")


def time_report(folder: Path, scored: Ranked, rows: int) -> None:
    table = folder / "ranked.csv"
    with table.open("w", encoding="utf-8", newline="") as file:
        write_pages((pointing(scored, n) for n in range(-(-rows // BEAMS // FOLDS_IN_BEAM))), file)
    sift, report = cost("sift", table, "-o", folder / "signals.csv"), cost("report", table)
    print(
        f"report of {rows:,} rows: {report[0]:.1f} s and {report[1]:.0f} MB "
        f"({report[0] / sift[0]:.2f} and {report[1] / sift[1]:.2f} times sift)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="*", metavar="PATH")
    parser.add_argument("--rows", type=int, nargs="*", default=[10_000, 1_000_000])
    options = parser.parse_args()
    print(f"CPU time, load average {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folds = list(islice(find(options.paths), FOLDS)) or simulated_folds(folder)
        time_plots(folder, folds)
        for rows in options.rows:
            time_report(folder, psrvet.rank(folds), rows)


if __name__ == "__main__":
    main()
