import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import psrvet
from psrvet.cli import COMMANDS

SOURCE = Path(psrvet.__file__).parent
BASE = {"errors", "candidate", "onnx_session", "output", "progress", "__version__"}
# Each may import only those before it.
LAYERS = (
    "metrics", "physics", "folds", "formats", "simulate", "models", "files", "tables", "workers",
    "catalogue", "sifting", "drawing", "survey", "training", "papers", "estimators", "labels",
    "review", "observing",
)  # fmt: skip


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "psrvet" and name[1:])


@pytest.mark.parametrize("part", LAYERS)
def test_imports_run_one_way(part):
    files = [*SOURCE.glob(f"{part}.py"), *SOURCE.glob(f"{part}/**/*.py")]
    assert files
    found = {name for path in files for name in imported_parts(path)}
    assert found - {part} - BASE - set(LAYERS[: LAYERS.index(part)]) == set()


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_needs_no_extra(command):
    extras = [
        "torch",
        "sklearn",
        "scipy",
        "joblib",
        "fastapi",
        "uvicorn",
        "dask",
        "distributed",
        "cv2",
        "pyspng",
    ]
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({extras}));"
        "from psrvet.cli import main; main()"
    )
    arguments = [sys.executable, "-c", program, *command.split(), "--help"]
    assert f"psrvet {command}" in subprocess.check_output(arguments, text=True)


def test_matplotlib_is_first_imported_where_the_home_folder_is_spared():
    importers = [
        path.name
        for path in SOURCE.rglob("*.py")
        if re.search(r"(?m)^(from|import) matplotlib", path.read_text())
    ]
    assert importers == [], "take Figure from psrvet.drawing.figures, and the rest in functions"


def test_no_modules_import_each_other_even_inside_functions():
    names = {
        ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in SOURCE.rglob("*.py")
    }
    del names["psrvet"]  # It imports its names only when they are used.

    def imported(path):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                full = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in names else node.module for name in full)

    graph = {name: names.keys() & imported(path) for name, path in names.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(names)
