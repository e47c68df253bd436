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
# Cython's code for arrays is most of each module's, so it is compiled once, as a module of its own.
_SHARED = "_arrays"

# Sums may be reordered, which lets them be vectorised. Unlike -ffast-math, this keeps NaN and inf.
_FLAGS = [
    "-shared", "-fPIC", "-g0", "-fwrapv", "-fno-strict-aliasing", "-fno-math-errno",
    "-fno-trapping-math", "-fno-signed-zeros", "-fassociative-math", "-fcx-limited-range",
    *(["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []),
    # Debian keeps a part of Python's headers in the folder above.
    f"-I{HEADERS}", "-idirafter", str(HEADERS.parent),
]  # fmt: skip
_DIRECTIVES = "wraparound=False,cdivision=True,infer_types=True"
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
    names = [_SHARED, *sorted(source.stem for source in KERNELS.glob("[!_]*.py"))]
    for module in folder.glob(f"*/*{SUFFIX}"):
        if module.name.removesuffix(SUFFIX) not in names:
            module.unlink()
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(_compile, name, folder, builds, compiler, scratch) for name in names]
        for job in jobs:
            job.result()


def _compile(name, folder, builds, compiler, scratch):
    sources = [Path(__file__), *KERNELS.glob(f"{name}.py"), *KERNELS.glob("*.pxd")]
    changed = max(path.stat().st_mtime for path in sources)
    environment = os.environ | {"ZIG_GLOBAL_CACHE_DIR": scratch, "ZIG_LOCAL_CACHE_DIR": scratch}
    for build in builds:
        module = folder / build / (name + SUFFIX)
        if module.exists() and module.stat().st_mtime > changed:
            continue
        translated = _translated(name, Path(scratch), is_checked=build == "checked")
        module.parent.mkdir(parents=True, exist_ok=True)
        # A process that has the old module loaded keeps it only if the file is a new one.
        module.unlink(missing_ok=True)
        command = [*compiler, *_FLAGS, *_FLAGS_OF_BUILD[build], translated, "-o", module, "-lm"]
        subprocess.run(command, env=environment, check=True)


def _translated(name, scratch, is_checked):
    """The C file of a module."""
    translated = scratch / ("checked" if is_checked else "shipped") / f"{name}.c"
    if translated.exists():
        return translated
    translated.parent.mkdir(exist_ok=True)
    if name == _SHARED:
        arguments = [f"--generate-shared={translated}"]
    else:
        directives = f"boundscheck={is_checked},initializedcheck={is_checked},{_DIRECTIVES}"
        arguments = ["-3", "-X", directives, f"--shared=psrvet.folds.kernels.{_SHARED}"]
        arguments += [KERNELS / f"{name}.py", "-o", translated]
    subprocess.run([sys.executable, "-m", "cython", *arguments], check=True)
    return translated


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--checked", action="store_true", help="with bounds checks, for PSRVET_KERNELS=checked"
    )
    parser.add_argument("--only", choices=SHIPPED, help="this build alone")
    arguments = parser.parse_args()
    wanted = ["checked"] if arguments.checked else [arguments.only] if arguments.only else SHIPPED
    compile_kernels(KERNELS / "built", wanted)
