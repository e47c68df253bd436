import os
import resource
import signal
from pathlib import Path

import pytest
from scoring_kit import (
    first_number_model,
    link_many,
    rows_of,
    start,
    wait_until,
    write_fold,
    write_tar,
)

from psrvet.files import members
from psrvet.workers import tasks

TABLE, JOURNAL = Path("t.csv"), Path(".t.csv.journal")
RESUME = ("-o", TABLE, "--resume")


@pytest.fixture
def read_since(monkeypatch):
    """A function that gives the locations read since it was last called."""
    locations = []
    load = tasks.load
    monkeypatch.setattr(tasks, "load", lambda at, **how: locations.append(at) or load(at, **how))
    return lambda: {locations.pop() for _ in range(len(locations))}


@pytest.fixture
def paused_run(beam, model):
    """A two-worker run without --resume, stopped after it has recorded some rows."""
    link_many(Path("many"), beam, 2000)
    # Tests started as a background job ignore Ctrl-C, and the run would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = start(
        "score", "many", "--model", model, "-j", 2, "-o", TABLE, start_new_session=True
    )  # fmt: skip
    with process:
        wait_until(lambda: JOURNAL.exists() and JOURNAL.read_bytes().count(b"\n") > 1)
        process.send_signal(signal.SIGSTOP)
        yield process
        process.kill()


def test_only_new_changed_and_failed_files_are_read_again(beam, score, read_since):
    Path("beam/late.npz").touch()
    assert score("beam", *RESUME).status == 1
    write_fold(Path("beam/late.npz"), 2)
    write_fold(Path("beam/new.npz"), 7)
    write_fold(beam[0], 9)
    beam[1].unlink()
    read_since()
    assert "(3 earlier, 3 now)" in score("beam", *RESUME).err
    assert read_since() == {"beam/late.npz", "beam/new.npz", str(beam[0])}
    assert TABLE.read_text() == score("beam").out


@pytest.mark.parametrize("in_place", [True, False])
def test_a_file_replaced_by_one_of_the_same_size_and_time_is_read_again(beam, score, in_place):
    score("beam", *RESUME)
    before, other = beam[0].stat(), beam[0] if in_place else Path("other.npz")
    other.write_bytes(beam[1].read_bytes())
    os.utime(other, ns=(before.st_atime_ns, before.st_mtime_ns))
    other.replace(beam[0])
    assert beam[0].stat().st_size == before.st_size
    assert "1 now" in score("beam", *RESUME).err
    assert TABLE.read_text() == score("beam").out


def test_files_are_recognised_however_their_path_is_spelled(beam, score, read_since):
    score("./beam", *RESUME)
    read_since()
    assert score(Path("beam").resolve(), *RESUME, "--format", "pics").status == 0
    assert not read_since() and TABLE.read_text().count("/beam/") == len(beam)


def test_a_finished_archive_is_not_opened_again(beam, score, monkeypatch):
    write_tar("beam/b.tgz", {path.name: path for path in beam}, "w:gz")
    expected = score("beam").out
    score("beam", *RESUME)
    monkeypatch.setattr(members, "members", None)
    assert score("beam", *RESUME).status == 0 and TABLE.read_text() == expected


def test_a_journal_cut_at_any_byte_loses_and_doubles_nothing(beam, score, monkeypatch, read_since):
    monkeypatch.setattr(tasks, "CANDIDATES_PER_CALL", 2)
    write_tar("beam/b.tgz", {path.name: path for path in beam}, "w:gz")
    write_tar("beam/d.tar", {"good.npz": beam[0], "bad.npz": b"x"})
    expected = score("beam").out
    score("beam", *RESUME)
    whole = JOURNAL.read_bytes()
    line_ends = [at for at, byte in enumerate(whole) if byte == ord("\n")]
    for cut in {0, *(end + step for end in line_ends for step in (-30, 0, 1))}:
        JOURNAL.write_bytes(whole[:cut])
        for _ in range(2):
            read_since()
            score("beam", *RESUME)
            assert TABLE.read_text() == expected, cut
        assert read_since() == {"beam/d.tar::bad.npz"}


def test_a_line_spoilt_by_a_crash_is_scored_again(beam, score, monkeypatch):
    monkeypatch.setattr(tasks, "CANDIDATES_PER_CALL", 2)
    write_tar("b.tar", {path.name: path for path in beam})
    score("b.tar", *RESUME)
    lines = JOURNAL.read_bytes().split(b"\n")
    lines[2] = bytes(len(lines[2]))
    JOURNAL.write_bytes(b"\n".join(lines))
    assert "(3 earlier, 2 now)" in score("b.tar", *RESUME).err


def test_two_models_scores_are_never_mixed(beam, score, cli):
    score("beam", *RESUME)
    before = TABLE.read_bytes(), JOURNAL.read_bytes()
    other = first_number_model("other.psrvet", threshold=1)
    refused = cli("score", "beam", "--model", other, *RESUME)
    assert refused.status == 2 and "another model" in refused.err
    assert (TABLE.read_bytes(), JOURNAL.read_bytes()) == before
    cli("score", "beam", "--model", other, "-o", TABLE)
    assert "earlier" not in score("beam", *RESUME).err and TABLE.read_bytes() == before[0]


def test_a_newer_journal_is_refused(beam, score):
    score("beam", *RESUME)
    JOURNAL.write_text(JOURNAL.read_text().replace('journal": 3', 'journal": 4'))
    outcome = score("beam", *RESUME)
    assert outcome.status == 2 and "newer psrvet" in outcome.err


def test_a_second_run_is_refused_until_the_first_is_killed_and_then_continues(paused_run, score):
    second = score("many", *RESUME)
    assert second.status == 2 and "another run" in second.err
    paused_run.kill()
    paused_run.communicate(timeout=60)  # The pipes close only when the workers have gone too.
    assert not TABLE.exists()
    assert "earlier" in score("many", *RESUME).err
    assert TABLE.read_text() == score("many").out


def test_ctrl_c_stops_cleanly_and_keeps_the_rows(paused_run, score):
    os.killpg(paused_run.pid, signal.SIGINT)
    paused_run.send_signal(signal.SIGCONT)
    _, err = paused_run.communicate(timeout=60)
    assert (paused_run.returncode, err) == (130, "psrvet: stopped; add --resume to continue\n")
    assert not TABLE.exists() and "earlier" in score("many", *RESUME).err
    assert len(rows_of(TABLE.read_text())) == 2000


def test_a_batch_systems_signal_ends_the_workers_and_leaves_only_the_journal(paused_run):
    paused_run.terminate()
    paused_run.send_signal(signal.SIGCONT)
    assert paused_run.communicate(timeout=60) == ("", "") and paused_run.returncode == 143
    assert list(Path().glob(".*")) == [JOURNAL]
    with pytest.raises(ProcessLookupError):
        os.killpg(paused_run.pid, 0)


@pytest.mark.parametrize("fills_on", ["journal", "table"])
def test_a_full_disk_leaves_earlier_results_whole(beam, score, fills_on):
    score("beam", *RESUME)
    if fills_on == "journal":
        link_many(Path("beam/more"), beam, 50)
    before = TABLE.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    room = JOURNAL.stat().st_size + 100 if fills_on == "journal" else 100
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        outcome = score("beam", *RESUME)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome.status == 2 and "t.csv: cannot be written" in outcome.err
    assert TABLE.read_bytes() == before
    assert set(Path().iterdir()) == {Path("beam"), TABLE, JOURNAL, Path(".t.csv.sha256")}
    assert "5 earlier" in score("beam", *RESUME).err and TABLE.read_text() == score("beam").out
