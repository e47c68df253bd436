import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from psrvet.errors import UsageError
from psrvet.output import Kind, check_outputs, fitted_name, replacing, scratch_folder, write_bytes

ANYTHING = Kind("anything", lambda path: True)


def test_what_a_killed_writer_leaves_goes_with_the_next_run(tmp_path):
    (target := tmp_path / "out").write_text("old")
    program = f"""
import os
from psrvet.output import replacing
with replacing({str(target)!r}) as scratch:
    scratch.write_text("half of it")
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert target.read_text() == "old"
    write_bytes(target, b"new")
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "new"


def test_writers_of_one_file_take_turns(tmp_path):
    contents = [bytes([number]) * 100_000 for number in range(40)]
    with ThreadPoolExecutor(4) as writers:
        list(writers.map(lambda content: write_bytes(tmp_path / "out", content), contents))
    assert [path.read_bytes() in contents for path in tmp_path.iterdir()] == [True]


def test_a_private_file_is_never_readable_by_others_and_stays_private(tmp_path):
    with replacing(target := tmp_path / "out", private=True) as scratch:
        scratch.write_bytes(b"secret")
    with replacing(target) as scratch:
        assert scratch.stat().st_mode & 0o777 == 0o600
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_another_name_of_a_file_is_that_file(tmp_path, link):
    (first := tmp_path / "a").write_text("x")
    link(first, second := tmp_path / "b")
    with pytest.raises(UsageError, match="two outputs"):
        check_outputs((first, ANYTHING), (second, ANYTHING), overwrite=True)
    with pytest.raises(UsageError, match="is an input"):
        check_outputs((first, ANYTHING), inputs=[second], overwrite=True)


@given(st.text("aé😀.", min_size=1, max_size=9), st.integers(1, 300))
def test_long_names_fit_and_stay_apart(part, times):
    names = [fitted_name(part * times + end, ".png") for end in "12"]
    assert names[0] != names[1] and all(len(name.encode()) <= 255 for name in names)
    assert len((part * times).encode()) > 250 or names[0] == f"{part * times}1.png"


def test_a_killed_runs_copy_of_the_tables_goes_with_the_next_run(tmp_path, monkeypatch):
    program = """
import os
from psrvet.tables.engine import running
with running():
    os.kill(os.getpid(), 9)
"""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    (mine := tmp_path / "psrvet-results").mkdir()
    (mine / "in-use").touch()
    with scratch_folder() as alive:
        subprocess.run([sys.executable, "-c", program], check=False)
        assert len(list(tmp_path.glob("*/tables.db"))) == 1
        with scratch_folder() as new:
            assert set(tmp_path.iterdir()) == {mine, alive, new}
    assert list(tmp_path.iterdir()) == [mine]
