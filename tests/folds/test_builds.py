import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import fold_files as files
import pytest
from refinement_kit import Truth, raw_cube

from psrvet.folds import kernels

PROGRAM = """
import json, sys, psrvet
from psrvet.folds.views import model_inputs
inputs = model_inputs([psrvet.read(sys.argv[1])])
fold = inputs.pop("folds")[0]
turns = fold.tobs / fold.period % 1
views = [value for array in inputs.values() for value in array.ravel().tolist()]
print(json.dumps([turns, *fold.refinement[:7], *views]))
"""


def numbers(build, path):
    environment = os.environ | {"PSRVET_KERNELS": build}
    command = [sys.executable, "-c", PROGRAM, path]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return json.loads(done.stdout), done.stderr


def test_every_build_gives_the_numbers_of_the_uncompiled_source(tmp_path):
    cube = raw_cube(Truth.off_by(0.6, 0.2, 0.1), 30, duty=0.1, shape=(16, 16, 32))
    cube[:, 5] *= 4
    (tmp_path / "a.ar").write_bytes(files.timer(cube[:, None]))
    expected, warning = numbers("none", tmp_path / "a.ar")
    assert "very slow" in warning and expected[1] == pytest.approx(0.6, abs=0.05)
    built = {folder.name for folder in Path(kernels.__file__).parent.glob("built/*")}
    for build in built & {"baseline", "checked", *["avx2"] * kernels.HAS_AVX2}:
        found, warning = numbers(build, tmp_path / "a.ar")
        assert found == pytest.approx(expected, rel=1e-3, abs=1e-3, nan_ok=True), build
        assert not warning


def test_no_two_files_of_the_kernels_define_one_name():
    names = []
    for source in Path(kernels.__file__).parent.glob("[!_]*.py"):
        for line in ast.parse(source.read_text()).body:
            if isinstance(line, ast.Assign):
                names += ast.unparse(line.targets[0]).strip("()").split(", ")
            elif isinstance(line, ast.FunctionDef | ast.ClassDef):
                names.append(line.name)
    assert len(names) == len(set(names)) > 100
