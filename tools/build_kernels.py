"""Compile the modules of `psrvet.folds.kernels` that have changed, beside their source.

python tools/build_kernels.py [--checked]
"""

import argparse
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

KERNELS = Path(__file__).parents[1] / "src/psrvet/folds/kernels"
HEADERS = Path(sysconfig.get_path("include"))
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")

# Sums may be reordered, which lets them be vectorised. Unlike -ffast-math, this keeps NaN and inf.
_FLAGS = [
    "-shared", "-fPIC", "-g0", "-fwrapv", "-fno-strict-aliasing", "-fno-math-errno",
    "-fno-trapping-math", "-fno-signed-zeros", "-fassociative-math",
    *(["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []),
    # Debian keeps a part of Python's headers in the folder above.
    f"-I{HEADERS}", "-idirafter", str(HEADERS.parent),
]  # fmt: skip
_FLAGS_OF_BUILD = {"baseline": ["-O3"], "avx2": ["-O3", "-mavx2", "-mfma"], "checked": ["-O1"]}
SHIPPED = ("baseline", "avx2") if platform.machine() == "x86_64" else ("baseline",)

# Without a target, Zig builds for this very processor and needs the system's C headers.
ZIG = [
    *(sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline"),
    *(["-target", sysconfig.get_config_var("MULTIARCH")] if sys.platform == "linux" else []),
]


def system_compiler():
    """The command of a C compiler that works here, or None."""
    command = shlex.split(os.environ.get("CC") or "cc")
    if not shutil.which(command[0]):
        return None
    trial = [*command, *_FLAGS, "-fsyntax-only", "-x", "c", "-"]
    done = subprocess.run(trial, input=b"#include <Python.h>", capture_output=True)
    return None if done.returncode else command


def compile_kernels(folder, builds):
    """Bring each build under `folder` up to date."""
    compiler = system_compiler() or ZIG
    sources = sorted(KERNELS.glob("[!_]*.py"))
    for module in folder.glob(f"*/*{SUFFIX}"):
        if not (KERNELS / module.name.replace(SUFFIX, ".py")).exists():
            module.unlink()
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [
            pool.submit(_compile, source, folder, builds, compiler, Path(scratch))
            for source in sources
        ]
        for job in jobs:
            job.result()


def _compile(source, folder, builds, compiler, scratch):
    modules = {build: folder / build / (source.stem + SUFFIX) for build in builds}
    changed = max(path.stat().st_mtime for path in [source, Path(__file__), *KERNELS.glob("*.pxd")])
    for build, module in modules.items():
        if module.exists() and module.stat().st_mtime > changed:
            continue
        is_checked = build == "checked"
        translated = scratch / f"{source.stem}-{is_checked}.c"
        if not translated.exists():
            _translate(source, translated, is_checked)
        module.parent.mkdir(parents=True, exist_ok=True)
        # A process that has the old module loaded keeps it only if the file is a new one.
        module.unlink(missing_ok=True)
        subprocess.run(
            [*compiler, *_FLAGS, *_FLAGS_OF_BUILD[build], translated, "-o", module, "-lm"],
            env=os.environ
            | {f"ZIG_{kind}_CACHE_DIR": str(scratch) for kind in ("GLOBAL", "LOCAL")},
            check=True,
        )


def _translate(source, translated, is_checked):
    directives = (
        f"boundscheck={is_checked},initializedcheck={is_checked},wraparound=False,cdivision=True"
    )
    command = [sys.executable, "-m", "cython", "-3", "-X", directives, source, "-o", translated]
    subprocess.run(command, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--checked", action="store_true", help="with bounds checks, for PSRVET_KERNELS=checked"
    )
    parser.add_argument("--only", choices=SHIPPED, help="this build alone")
    arguments = parser.parse_args()
    wanted = ["checked"] if arguments.checked else [arguments.only] if arguments.only else SHIPPED
    compile_kernels(KERNELS / "built", wanted)
