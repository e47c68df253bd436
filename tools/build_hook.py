"""The step of the package's build that compiles the kernels."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))
from build_kernels import HEADERS, KERNELS, SHIPPED, compile_kernels, system_compiler

HAS_HEADERS = (HEADERS / "Python.h").exists()


class KernelsHook(BuildHookInterface):
    def dependencies(self):
        return ["ziglang>=0.13"] if HAS_HEADERS and not system_compiler() else []

    def initialize(self, version, build_data):
        self.scratch = TemporaryDirectory()
        folder = KERNELS / "built" if version == "editable" else Path(self.scratch.name)
        if not HAS_HEADERS:
            self.app.display_warning(f"{HEADERS} has no Python.h, so the kernels are not compiled")
            return
        try:
            compile_kernels(folder, SHIPPED)
        except subprocess.CalledProcessError as error:
            self.app.display_warning(f"the kernels are not compiled: {error}")
            return
        if version != "editable":
            build_data["force_include"][str(folder)] = "psrvet/folds/kernels/built"
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version, build_data, artifact_path):
        self.scratch.cleanup()
