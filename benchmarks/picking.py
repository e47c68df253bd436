"""How many pulsars `psrvet pick` gets folded, beside the peers, and what a large survey costs.

python benchmarks/picking.py recall [--data ../shared/data/searches]
python benchmarks/picking.py speed [--beams 1000] [--format xml|accel|csv] [--tail 0.2]
"""

import argparse
import csv
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from psrvet.observing.picking.driver import pick

BUDGET, FIRST_SIGNALS = 40, 50
SECONDS = 167.8
"""Of the two PRESTO surveys. A fold has the true period within half a Fourier bin."""


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def quietly_picked(search, total):
    with tempfile.TemporaryDirectory() as folder:
        return pick(search, folder, total=total, note=lambda _: None)


def pulsars_at_true_period(beams, frequencies, truth):
    return {
        row["name"]
        for beam, frequency in zip(beams, frequencies, strict=True)
        for row in truth
        if row["beam"] == beam and abs(float(row["f0"]) - frequency) * SECONDS < 0.5
    }


def presto_survey(folder, name):
    truth = rows_of(folder / f"{name}-truth.csv")
    listed = sorted(rows_of(folder / f"{name}-accel_sift.csv"), key=lambda r: -float(r["sigma"]))
    beams, frequencies = [r["beam"] for r in listed], [float(r["frequency"]) for r in listed]
    picked = quietly_picked(folder / f"{name}-search.tar.xz", BUDGET)
    ours = pulsars_at_true_period(picked.beam, 1 / picked.period, truth)
    first = pulsars_at_true_period(beams[:BUDGET], frequencies[:BUDGET], truth)
    whole = pulsars_at_true_period(beams, frequencies, truth)
    print(
        f"survey {name}, pulsars at their true period in {BUDGET} folds: {len(ours)}; "
        f"ACCEL_sift.py {len(first)}, and {len(whole)} in its {len(listed)}"
    )
    print("  only in its whole list:", *sorted(whole - ours))


def terzan5(folder):
    picked = quietly_picked(folder / "terzan5.csv", 10_000)
    listed = sorted(rows_of(folder / "terzan5.csv"), key=lambda row: -float(row["snr"]))
    by_snr = np.array(list(dict.fromkeys(f"{float(row['period']):.5g}" for row in listed)), float)
    places, first_by_snr = {}, 0
    for pulsar in rows_of(folder / "terzan5-truth.csv"):
        # Pulsar A's orbit moves its period by 2e-4 within the observation.
        period, tolerance = float(pulsar["period"]), 3e-4 if pulsar["name"][-1] == "A" else 2e-5
        matching = picked.signal[np.abs(picked.period / period - 1) < tolerance]
        places[pulsar["name"][10:]] = int(matching[0]) if len(matching) else None
        first_by_snr += (np.abs(by_snr[:FIRST_SIGNALS] / period - 1) < tolerance + 5e-5).any()
    found = [place for place in places.values() if place]
    print(
        f"Terzan 5, pulsars in the first {FIRST_SIGNALS} signals: "
        f"{sum(place <= FIRST_SIGNALS for place in found)} ({first_by_snr} by S/N alone); "
        f"{len(found)} of {len(places)} in the list of {len(picked):,}\n  places: {places}"
    )


def write_survey(folder, beams, layout, tail, candidates=2000):
    """One pointing of tied-array beams. A tenth of each list is RFI that all beams share.

    The S/N of the rest exceeds 5.5 by `tail` on average.
    """
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    import search_kit

    rng = np.random.default_rng(0)
    lines = np.outer(rng.uniform(1, 50, 10), np.arange(1, candidates // 100 + 1)).ravel()
    for beam in range(beams):
        noise = candidates - len(lines)
        f0 = np.append(rng.normal(lines, 1e-4), rng.uniform(1, 1000, noise))
        snr = np.append(rng.uniform(8, 30, len(lines)), 5.5 + rng.exponential(tail, noise))
        dm, acceleration = rng.uniform(0, 500, candidates), rng.normal(0, 3, candidates)
        acceleration[: len(lines)] = 0
        east, north = 2 * (beam % 32), beam // 32
        if layout == "xml":
            text = search_kit.overview_text(zip(1 / f0, dm, acceleration, snr, strict=True))
            text = text.replace("51359.43", f"{51300 + east / 2}").replace(
                "-3000", f"-30{north:02}00"
            )
            (folder / f"{beam}.xml").write_text(text.replace("cfbf00007", f"cfbf{beam:05}"))
        elif layout == "accel":
            for trial, part in enumerate(np.array_split(rng.permutation(candidates), 20)):
                rows = [
                    (snr[i] ** 2 / 2 + 9, 4, f"{f0[i] * 1000:.2f}(13)", "0.00(50)") for i in part
                ]
                powers = [round(row[0] / 4, 1) for row in rows for _ in range(4)]
                series = {"root": f"b{beam}_DM{trial}", "dm": 10 * trial}
                text = search_kit.accel_text(rows, powers=powers, **series)
                text = text.replace("18:00:00", f"18:00:{east // 2:02}").replace(
                    ":30:", f":{north:02}:"
                )
                (folder / f"b{beam}_DM{trial}_ACCEL_20").write_text(text)
        else:
            place = {"beam": beam, "ra": 270 + east / 480, "dec": -20 + north / 60}
            rows = [search_kit.row(*row) | place for row in zip(f0, dm, snr, strict=True)]
            search_kit.write_rows(folder / f"{beam}.csv", rows)


def speed(beams, layout, tail):
    with tempfile.TemporaryDirectory() as scratch:
        (search := Path(scratch, "search")).mkdir()
        write_survey(search, beams, layout, tail)
        subprocess.run([sys.executable, "-m", "psrvet", "pick", search, "-o", scratch], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, gigabytes = used.ru_utime + used.ru_stime, used.ru_maxrss / 2**20
    print(f"{beams:,} beams of 2,000 as {layout}: {seconds:.1f} s of CPU, {gigabytes:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["recall", "speed"])
    parser.add_argument("--data", type=Path, default=Path("../shared/data/searches"))
    parser.add_argument("--beams", type=int, default=1000)
    parser.add_argument("--format", choices=["xml", "accel", "csv"], default="xml")
    parser.add_argument("--tail", type=float, default=0.2)
    arguments = parser.parse_args()
    if arguments.what == "speed":
        speed(arguments.beams, arguments.format, arguments.tail)
    else:
        presto_survey(arguments.data / "presto", "a")
        presto_survey(arguments.data / "presto", "b")
        terzan5(arguments.data)
