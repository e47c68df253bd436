"""Compile `psrvet.folds.kernels`, if it has changed, beside its source.

python tools/build_kernels.py [--checked]
"""

import argparse
import os
import platform
import re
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
_SIBLING_IMPORT = re.compile(r"^from psrvet\.folds\.kernels\..*", re.MULTILINE)
# Each slice that is passed on is copied whole, with room for 8 axes unless Cython is told less.
_CYTHON = """
from Cython.Compiler import Main, Options
Options.buffer_max_dims = 5
Main.main(command_line=1)
"""

# Sums may be reordered, which lets them be vectorised. Unlike -ffast-math, this keeps NaN and inf.
_FLAGS = [
    "-shared", "-fPIC", "-w", "-g0", "-DNDEBUG", "-fno-strict-aliasing", "-fno-math-errno",
    "-fno-trapping-math", "-fno-signed-zeros", "-fassociative-math", "-fcx-limited-range",
    *(["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []),
    # Debian keeps a part of Python's headers in the folder above.
    f"-I{HEADERS}", "-idirafter", str(HEADERS.parent),
]  # fmt: skip
_DIRECTIVES = "wraparound=False,cdivision=True,infer_types=True,auto_pickle=False"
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
    sources = sorted(KERNELS.glob("[!_]*.py"))
    changed = max(path.stat().st_mtime for path in [Path(__file__), *sources])
    modules = {build: folder / build / f"kernels{SUFFIX}" for build in builds}
    stale = [
        b for b, path in modules.items() if not path.exists() or path.stat().st_mtime < changed
    ]
    if not stale:
        return
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        translated = _translated(sources, Path(scratch), is_checked="checked" in builds)
        for job in [pool.submit(_compile, translated, build, modules[build]) for build in stale]:
            job.result()


def _translated(sources, scratch, is_checked):
    """The C file of the sources, joined without their imports of each other."""
    joined = scratch / "kernels.py"
    joined.write_text("".join(_SIBLING_IMPORT.sub("", source.read_text()) for source in sources))
    directives = f"boundscheck={is_checked},initializedcheck={is_checked},{_DIRECTIVES}"
    subprocess.run([sys.executable, "-c", _CYTHON, "-3", "-X", directives, joined], check=True)
    return joined.with_suffix(".c")


def _compile(translated, build, module):
    module.parent.mkdir(parents=True, exist_ok=True)
    # A process that has the old module loaded keeps it only if the file is a new one.
    module.unlink(missing_ok=True)
    compiler = system_compiler() or ZIG
    caches = dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], str(translated.parent))
    command = [*compiler, *_FLAGS, *_FLAGS_OF_BUILD[build], translated, "-o", module, "-lm"]
    subprocess.run(command, env=os.environ | caches, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--checked", action="store_true", help="with bounds checks, for PSRVET_KERNELS=checked"
    )
    parser.add_argument("--only", choices=SHIPPED, help="this build alone")
    arguments = parser.parse_args()
    wanted = ["checked"] if arguments.checked else [arguments.only] if arguments.only else SHIPPED
    compile_kernels(KERNELS / "built", wanted)
