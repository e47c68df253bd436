"""CPU time to read one fold of each format, beside `md5sum` of the same files in the same run.

    python benchmarks/readers.py [FOLDER...]

Generated files are always timed. Real ones under each FOLDER are timed too, grouped by suffix.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import gzip
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from psrvet import read
from psrvet.errors import ReadError

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import fold_files

ROUNDS = 3
BYTES_A_ROUND = 50e6
MAX_FILES_A_ROUND = 500
MEMORY_PROBE = """
import sys, psrvet
psrvet.read(sys.argv[1])
print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])
"""


def planes(nsubint, nchan, nbin):
    one = fold_files.dispersed_cube(1, nchan, nbin).astype(np.float32)
    return np.broadcast_to(one[:, None], (nsubint, 1, nchan, nbin))


GENERATED = {
    ".pfd 40x32x100": lambda: fold_files.pfd(40, 32, 100),
    ".pfd 64x1x64": lambda: fold_files.pfd(64, 1, 64),
    ".phcx.gz 32x16x128": lambda: gzip.compress(
        fold_files.phcx(cube=fold_files.pulsar_cube(32, 16, 128))
    ),
    ".npz 8x8x32": fold_files.npz,
    "riptide 8x32": fold_files.riptide,
    "Timer 64x16x128": lambda: fold_files.timer(planes(64, 16, 128)),
    "PSRFITS 32x32x64": lambda: fold_files.psrfits(planes(32, 32, 64)),
    "PSRFITS 1x1024x1024": lambda: fold_files.psrfits(planes(1, 1024, 1024)),
    "PSRFITS 200x1024x256": lambda: fold_files.psrfits(planes(200, 1024, 256)),
    "PSRFITS 50x1024x1024": lambda: fold_files.psrfits(planes(50, 1024, 1024)),
}


def reading_seconds(paths):
    start = time.process_time()
    for path in paths:
        read(path)
    return time.process_time() - start


def md5sum_seconds(paths):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(["md5sum", *paths], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report(title, paths):
    size = np.mean([path.stat().st_size for path in paths])
    count = max(len(paths), min(int(BYTES_A_ROUND / size), MAX_FILES_A_ROUND))
    work = [paths[index % len(paths)] for index in range(count)]
    rounds = [(reading_seconds(work), md5sum_seconds(work)) for _ in range(ROUNDS)]
    ours, yardstick = np.min(rounds, axis=0) / count * 1e3
    line = f"{title:34}{len(paths):6}{size / 1e6:9.2f}{ours:9.3f}{yardstick:10.3f}"
    line += f"{ours / yardstick:7.2f}"
    if size > BYTES_A_ROUND and sys.platform == "linux":
        peak = subprocess.check_output([sys.executable, "-c", MEMORY_PROBE, paths[0]])
        line += f"  peak memory {int(peak) / 1024:.0f} MB"
    print(line, flush=True)


def real_files(folders):
    groups = defaultdict(list)
    for folder in folders:
        for path in sorted(Path(folder).rglob("*")):
            with suppress(ReadError):
                read(path)
                groups[f"{Path(folder).name}/*{path.suffix}"].append(path)
    return groups


def main():
    print(f"{'':34}{'files':>6}{'MB':>9}{'read ms':>9}{'md5sum ms':>10}{'ratio':>7}")
    for title, paths in real_files(sys.argv[1:]).items():
        report(title, paths)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fold"
        for title, make in GENERATED.items():
            path.write_bytes(make())
            report(f"generated {title}", [path])


if __name__ == "__main__":
    main()
