"""Compile `psrvet.folds.kernels`, if it has changed, beside its source.

python tools/build_kernels.py [--checked]
"""

import argparse
import ast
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
# Each slice that is passed on is copied whole, with room for 8 axes unless Cython is told less.
_CYTHON = """
from Cython.Compiler import Main, Options
Options.buffer_max_dims = 3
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
# Kernels hold the GIL, so the users of an array's memory need no atomic count. Only before C11 does
# Cython count by a function that can be replaced.
_FLAGS += [
    "-std=gnu99", "-DCYTHON_CCOMPLEX=1",
    "-D__sync_fetch_and_add(count,one)=((*(count))++)",
    "-D__sync_fetch_and_sub(count,one)=((*(count))--)",
]  # fmt: skip
_DIRECTIVES = "wraparound=False,cdivision=True,infer_types=True,auto_pickle=False"
# -O3 takes longer, and rearranges the loops of `product` for the worse.
_FAST = ["-O2", "-ftree-vectorize", "-fpeel-loops"]
_FLAGS_OF_BUILD = {"baseline": _FAST, "avx2": [*_FAST, "-mavx2", "-mfma"], "checked": ["-O1"]}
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


class _AsC(ast.NodeTransformer):
    """Spells out for Cython the rules that `psrvet.folds.kernels` states once."""

    def __init__(self):
        self.meanings = {"int": ast.Name("cython.Py_ssize_t"), "bool": ast.Name("cython.bint")}

    def joined(self, text):
        module = ast.parse(text)
        for line in module.body:
            if isinstance(line, ast.Assign):
                sides = [getattr(side, "elts", [side]) for side in (line.targets[0], line.value)]
                for name, value in zip(*sides, strict=False):
                    if isinstance(value, ast.Constant):
                        self.meanings[name.id] = value
        return ast.unparse(self.visit(module))

    def visit_ImportFrom(self, node):
        return None if node.level else node

    def visit_Name(self, node):
        return self.meanings.get(node.id, node) if isinstance(node.ctx, ast.Load) else node

    def visit_Call(self, node):
        if ast.unparse(node.func) == "int":
            node.func, node.args = ast.Name("cython.cast", ast.Load()), [node.func, *node.args]
        return self.generic_visit(node)

    def visit_ClassDef(self, node):
        self.generic_visit(node)
        node.decorator_list += [ast.Name("cython.final"), ast.Name("cython.cclass")]
        return node

    def visit_FunctionDef(self, node):
        self.generic_visit(node)
        marks = [ast.unparse(mark) for mark in node.decorator_list]
        if node.name != "__init__" and all("exceptval" in mark for mark in marks):
            # Those that cannot fail are of numbers alone, and are used inside vectorised loops.
            kinds = ["cython.cfunc", "cython.inline"] if marks else ["cython.cfunc"]
            node.decorator_list[:0] = map(ast.Name, kinds)
        if node.name != "__init__" and ast.unparse(node.returns) == "None":
            node.returns = None if "cython.ccall" in marks else ast.Name("cython.void")
        return node


def _translated(sources, scratch, is_checked):
    """The C file of the sources, joined without their imports of each other."""
    joined = scratch / "kernels.py"
    joined.write_text(_AsC().joined("".join(source.read_text() for source in sources)))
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
