"""CPU time and memory of naming, grouping and flagging the rows of simulated ranked tables.

Run: python benchmarks/annotation_speed.py ../shared/data/samples/psrcat/psrcat.db [ROWS]
"""

import sys
import time
import tracemalloc

import numpy as np
from known_sources import annotate

from psrvet.catalogue.reading import read_catalogue
from psrvet.sifting.detections import Detections

SHAPES = ("survey", "one beam", "no positions", "a position a row, 135 MHz")


def table(shape, rows, catalogue):
    """Noise, with a fifth of the rows on 50 bright RFI lines. Beams crowd where pulsars do."""
    rng = np.random.default_rng(0)
    beams = {"survey": max(rows // 150, 1), "one beam": 1}.get(shape, rows)
    beam = rng.integers(beams, size=rows)
    beside = rng.integers(len(catalogue.sources), size=beams)
    ra = (catalogue.columns["ra"][beside] + rng.normal(0, 1, beams)) % 360
    dec = (catalogue.columns["dec"][beside] + rng.normal(0, 1, beams)).clip(-90, 90)
    place = {"ra": ra[beam], "dec": dec[beam], "mjd": 60000 + beam / 100}
    period = 10 ** rng.uniform(-3, 1, rows)
    is_rfi = rng.random(rows) < 0.2
    period[is_rfi] = rng.choice(period[:50], is_rfi.sum()) * rng.normal(1, 2e-5, is_rfi.sum())
    snr = np.where(is_rfi, 8 + 5 * rng.pareto(1.5, rows), rng.normal(6, 1, rows))
    low = 120 if "135" in shape else 1200
    return Detections(
        period=period,
        score=np.sort(rng.beta(0.2, 4, rows))[::-1],
        snr=snr,
        dm=10 ** rng.uniform(0, 3, rows),
        tobs=600,
        low_mhz=low,
        high_mhz=1.25 * low,
        **({} if shape == "no positions" else place),
    )


def seconds(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def main(path, rows=1_000_000):
    took, catalogue = seconds(read_catalogue, path)
    print(f"reading the catalogue: {took:.3f} s")
    small = table("survey", 30, catalogue)
    print(f"30 rows, no catalogue: {seconds(annotate, small)[0]:.3f} s")
    print(f"30 rows: {seconds(annotate, small, catalogue)[0]:.3f} s")
    for shape in SHAPES:
        detections = table(shape, int(rows), catalogue)
        tracemalloc.start()
        took, found = seconds(annotate, detections, catalogue)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        yardstick = seconds(np.argsort, detections.period)[0]
        print(
            f"{len(found):,} rows, {shape}: {took:.1f} s ({took / yardstick:.0f} sorts), "
            f"peak {peak:.0f} MB; {found.group.max():,} groups, "
            f"{found.rfi.mean():.1%} flagged, {np.mean([*map(bool, found.known)]):.2%} named"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
