import gc
import os
from dataclasses import dataclass
from pathlib import Path

# Tests run side by side, one to a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from psrvet.cli import main

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_make_parametrize_id(val, argname):
    """Gzip and zip bytes hold the time, and workers must agree on the names of the tests."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no worker is left to finish them alone."""
    items.sort(key=lambda item: item.path.name not in ("test_multiview.py", "test_manual.py"))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    """A test that forbids warnings must not collect the sockets that an earlier one left open."""
    if item.get_closest_marker("filterwarnings"):
        gc.collect()
        gc.freeze()
    try:
        return (yield)
    finally:
        gc.unfreeze()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public survey data beside the checkout; the test is skipped without it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run `psrvet ARGUMENTS...` in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
