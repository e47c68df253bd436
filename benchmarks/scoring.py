"""Time `psrvet score`, each case beside its yardstick in the same run.

    python benchmarks/scoring.py DATA [CASE...] [--model NAME|FILE] [--files N]

DATA is a folder of real folds; it is searched for .pfd, .phcx.gz and archives, and each case scores
links to them. The cases that compare wall time (jobs, dask) need two idle cores. The `growth` case
is run only when named.
"""

import argparse
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psrvet
from psrvet.candidate import PASS_SCORE
from psrvet.files.discovery import find
from psrvet.workers.mapping import map_candidates

PSRVET = str(Path(sys.executable).with_name("psrvet"))
SMALL_ARCHIVE_BYTES = 600_000
FILES_PER_FOLDER = 1000


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    """Peak memory of the largest process."""


def run(*command: object) -> Cost:
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as messages:
        words = list(map(str, command))
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            messages.seek(0)
            sys.exit(f"{words[0]} failed: {messages.read()}")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, peak)


def cpu_of_family() -> float:
    """CPU time of this process, which hosts the Dask scheduler, and of its living workers."""
    import psutil

    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:2]) for process in family)


def report(case: str, measured: str, yardstick: str, figure: str, target: str) -> None:
    print(f"| {case} | {measured} | {yardstick} | {figure} | {target} |", flush=True)


class Bench:
    def __init__(self, data: Path, scratch: Path, model: str | None, count: int) -> None:
        self.scratch, self.count = scratch, count
        self.options = ["-o", scratch / "ranked.csv", *(["--model", model] if model else [])]
        readable = map_candidates(len, find(data.resolve()), jobs=1)
        # A member of a tar cannot be linked to.
        found = (Path(location) for done in readable for location in done.locations)
        self.folds = [path for path in found if path.exists()]

    def named(self, *suffixes: str) -> list[Path]:
        return [path for path in self.folds if path.name.endswith(suffixes)]

    def links(self, name: str, files: list[Path], count: int) -> Path:
        if not files:
            sys.exit(f"the data folder has no files for the case {name}")
        root = self.scratch / f"{name}-{count}"
        if not root.exists():
            for number, file in enumerate(islice(cycle(files), count)):
                folder = root / f"beam{number // FILES_PER_FOLDER:04}"
                if number % FILES_PER_FOLDER == 0:
                    folder.mkdir(parents=True)
                (folder / f"{number:07}_{file.name}").symlink_to(file)
        return root

    def pfd_cubes(self) -> list[Path]:
        # Time-series folds are tiny, and are not what a survey's search leaves.
        return [path for path in self.named(".pfd") if path.stat().st_size > 100_000]

    def pfd_links(self, count: int) -> Path:
        return self.links("pfd", self.pfd_cubes(), count)

    def score(self, *arguments: object) -> Cost:
        return run(PSRVET, "score", *arguments, *self.options)

    def beside_md5sum(self, case: str, folder: Path, *targets: str) -> None:
        """`targets` are for scoring with refinement and without."""
        files = [path for path in folder.rglob("*") if not path.is_dir()]
        megabytes = sum(path.stat().st_size for path in files) / len(files) / 1e6
        md5sum = run("find", "-L", folder, "-type", "f", "-exec", "md5sum", "{}", "+")
        for option, target in zip(("--refine", "--no-refine"), targets, strict=True):
            ours = self.score(folder, "-j", 1, option)
            report(
                f"{len(files):,} {case} of {megabytes:.2f} MB, `-j 1 {option}`",
                f"{1e3 * ours.cpu / len(files):.2f} ms CPU a file",
                f"md5sum: {1e3 * md5sum.cpu / len(files):.2f} ms",
                f"{ours.cpu / md5sum.cpu:.2f} times",
                target,
            )

    def pfd(self) -> None:
        self.beside_md5sum("`.pfd`", self.pfd_links(self.count), "0.35 times", "")

    def noise(self) -> None:
        """Nearly all that a survey folds is noise, which costs less to refine."""
        cubes = self.pfd_cubes()
        scores = psrvet.score(cubes)
        files = [path for path, score in zip(cubes, scores, strict=True) if score < PASS_SCORE]
        folder = self.links("noise", files, self.count)
        self.beside_md5sum("`.pfd` that do not pass", folder, "0.35 times", "")

    def phcx(self) -> None:
        folder = self.links("phcx", self.named(".phcx.gz"), self.count)
        self.beside_md5sum("`.phcx.gz`", folder, "about 1 ms", "")

    def archives(self) -> None:
        files = self.named(".ar", ".ar2", ".fits")
        small = [path for path in files if path.stat().st_size < SMALL_ARCHIVE_BYTES]
        large = [path for path in files if path not in small]
        self.beside_md5sum("archives", self.links("large", large, self.count // 2), "1 times", "")
        self.beside_md5sum("archives", self.links("small", small, self.count // 2), "2.5 times", "")

    def startup(self) -> None:
        folder = self.pfd_links(30)
        imports = (sys.executable, "-c", "import numpy, onnxruntime")
        pairs = [(self.score(folder), run(*imports)) for _ in range(9)]
        for clock in ("cpu", "wall"):
            ours, theirs = (median(getattr(p[side], clock) for p in pairs) for side in (0, 1))
            report(
                "30 `.pfd`, with start-up",
                f"{ours:.3f} s {clock}",
                f"importing numpy and onnxruntime: {theirs:.3f} s",
                f"{ours / theirs:.2f} times",
                "2.5 times",
            )

    def jobs(self) -> None:
        folder = self.pfd_links(4 * self.count)
        one, two = self.score(folder, "-j", 1), self.score(folder, "-j", 2)
        report(
            f"{4 * self.count:,} `.pfd`, `-j 2`",
            f"{two.wall:.1f} s ({two.cpu:.1f} s CPU)",
            f"`-j 1`: {one.wall:.1f} s ({one.cpu:.1f} s CPU)",
            f"{one.wall / two.wall:.2f} times as fast",
            "1.8 times",
        )
        few = self.score(self.pfd_links(self.count // 10), "-j", 2)
        report(
            "memory of the largest process",
            f"{two.megabytes:.0f} MB",
            f"{self.count // 10:,} files: {few.megabytes:.0f} MB",
            f"{two.megabytes / few.megabytes:.2f} times",
            "400 MB",
        )

    def tar(self) -> None:
        count = self.count // 10
        folder, packed = self.pfd_links(count), self.scratch / "beam.tar.gz"
        with tarfile.open(packed, "w:gz", dereference=True, compresslevel=1) as archive:
            archive.add(folder, "beam")
        ours, listing = self.score(packed, "-j", 1), run("tar", "tzf", packed)
        report(
            f"{count:,} `.pfd` in a `.tar.gz`, `-j 1`",
            f"{1e3 * ours.cpu / count:.2f} ms CPU a file",
            f"`tar tzf`: {1e3 * listing.cpu / count:.2f} ms",
            f"{ours.cpu / listing.cpu:.2f} times",
            "",
        )

    def dask(self) -> None:
        from distributed import LocalCluster

        folder = self.pfd_links(4 * self.count)
        local = self.score(folder, "-j", 2)
        with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
            before = cpu_of_family()
            remote = self.score(folder, "--scheduler", cluster.scheduler_address)
            cpu = remote.cpu + cpu_of_family() - before
        report(
            f"{4 * self.count:,} `.pfd`, two Dask workers",
            f"{remote.wall:.1f} s ({cpu:.1f} s CPU)",
            f"`-j 2`: {local.wall:.1f} s ({local.cpu:.1f} s CPU)",
            f"{remote.wall / local.wall:.2f} times",
            "1.25 times",
        )

    def growth(self) -> None:
        """A million files by default."""
        smallest = sorted(self.named(".pfd"), key=lambda path: path.stat().st_size)[:4]
        count = 200 * self.count
        few = self.score(self.links("tiny", smallest, count // 100), "-j", 1)
        folder = self.links("tiny", smallest, count)
        for case in (f"{count:,} of the smallest `.pfd`, `-j 1`", "again, with `--resume`"):
            many = self.score(folder, "-j", 1, "--resume")
            report(
                case,
                f"{1e3 * many.cpu / count:.3f} ms CPU a file, {many.megabytes:.0f} MB",
                f"a hundredth as many: {1e5 * few.cpu / count:.3f} ms, {few.megabytes:.0f} MB",
                f"{many.cpu / few.cpu / 100:.2f} times",
                "no dearer; 1,000 MB for a million",
            )


USUAL_CASES = ["pfd", "noise", "phcx", "archives", "startup", "jobs", "tar", "dask"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder of real folds")
    parser.add_argument("cases", nargs="*", help=f"{', '.join(USUAL_CASES)}, growth")
    parser.add_argument("--model")
    parser.add_argument("--files", type=int, default=5000, help="scales every case")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - {*USUAL_CASES, "growth"}:
        parser.error(f"no such case: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.data, Path(scratch), arguments.model, arguments.files)
        report("case", "psrvet", "yardstick", "ratio", "target")
        report(*["---"] * 5)
        for case in arguments.cases or USUAL_CASES:
            getattr(bench, case)()


if __name__ == "__main__":
    main()
