import json
from pathlib import Path
from random import Random

import pytest
from scoring_kit import rows_of, write_fold, write_tar
from sidecar_kit import bestprof, cands

from psrvet import read

EXPECTED = {"a.pfd": 12.5, "b_00002.ar": 9.25, "b_00003.ar": None, "cut.pfd": None,
            "stale.pfd": None, "own.pfd": 7.0, "alone.pfd": None}  # fmt: skip


@pytest.fixture
def files():
    for name in EXPECTED:
        write_fold(Path("run", name), period=0.25, snr=7 if name == "own.pfd" else None)
    sidecars = {
        "a.pfd.bestprof": bestprof(0.25, 12.5),
        "own.pfd.bestprof": bestprof(0.25, 12.5),
        "cut.pfd.bestprof": bestprof(0.25, 12.5)[:270],
        "stale.pfd.bestprof": bestprof(0.3, 12.5),
        "b.cands": cands({1: (0.25, 5), 2: (0.25, 9.25)}),
    }
    for name, content in sidecars.items():
        Path("run", name).write_bytes(content)
    return {str(path): path for path in sorted(Path("run").iterdir())}


def snrs(text):
    cells = {Path(row["path"]).name: row["file_snr"] for row in rows_of(text)}
    return {name: float(cell) if cell else None for name, cell in cells.items()}


def test_table_read_and_info_give_the_folding_programs_snr(files, score, cli):
    assert snrs(score("run").out) == EXPECTED
    assert {name: read(f"run/{name}").snr for name in EXPECTED} == EXPECTED
    assert json.loads(cli("info", "run/b_00002.ar", "--json").out)["file_snr"] == 9.25


@pytest.mark.parametrize(("mode", "jobs"), [("w", 1), ("w:gz", 1), ("w:gz", 2)])
@pytest.mark.parametrize("step", [1, -1])
def test_sidecars_may_stand_anywhere_in_an_archive(files, score, mode, jobs, step):
    write_tar("run.tar", dict(list(files.items())[::step]), mode)
    for _ in range(2):
        outcome = score("run.tar", "-j", jobs, "-o", "t.csv", "--resume")
        assert snrs(Path("t.csv").read_text()) == EXPECTED
        rows = {row["path"]: row for row in rows_of(Path("t.csv").read_text())}
        assert rows["run.tar::run/a.pfd"]["telescope"] == "Parkes"
    assert "0 now" in outcome.err
    assert {name: read(f"run.tar::run/{name}").snr for name in EXPECTED} == EXPECTED


def test_looking_for_a_sidecar_past_the_damage_loses_no_member(files):
    whole = write_tar(
        Path("run.tgz"), files | {"z": Random(0).randbytes(50_000)}, "w:gz"
    ).read_bytes()
    Path("run.tgz").write_bytes(whole[:-2000])
    assert [read(f"run.tgz::run/{name}.pfd").snr for name in ("alone", "a", "alone")] == [
        None,
        12.5,
        None,
    ]


def test_resume_sees_a_sidecar_that_was_written_later(files, score):
    score("run", "-o", "t.csv", "--resume")
    Path("run/alone.pfd.bestprof").write_bytes(bestprof(0.25, 30))
    assert "1 now" in score("run", "-o", "t.csv", "--resume").err
    assert snrs(Path("t.csv").read_text())["alone.pfd"] == 30
