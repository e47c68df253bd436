"""Tables as release 0.2.0 wrote them, of a simulated survey."""

import shutil
from pathlib import Path

import pytest
from scoring_kit import rows_of, write_fold

from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import Members, Signals
from psrvet.tables.store import read_as
from psrvet.tables.writing import csv_text

V2 = Path(__file__).with_name("v2")
KINDS = {
    "ranked.csv": Ranked,
    "ranked.parquet": Ranked,
    "signals.csv": Signals,
    "members.csv": Members,
}


@pytest.mark.parametrize("name", KINDS)
def test_every_cell_of_a_stored_table_is_read(name):
    stored = rows_of((V2 / name).with_suffix(".csv").read_text())
    read = rows_of(csv_text(read_as(KINDS[name], V2 / name)))
    columns = stored[0].keys() - {"group"} if "parquet" in name else stored[0].keys()
    for old, new in zip(stored, read, strict=True):
        assert [new[column] for column in columns] == [old[column] for column in columns]


def test_stored_tables_count_as_unedited(cli, tmp_path):
    copies = {name: shutil.copyfile(V2 / name, tmp_path / name) for name in KINDS}
    outputs = ["-o", copies["signals.csv"], "--members", copies["members.csv"]]
    assert cli("sift", V2 / "ranked.csv", *outputs).status == 0
    for name in ("ranked.csv", "ranked.parquet"):
        assert cli("merge", V2 / "ranked.csv", "-o", copies[name]).status == 0


def test_a_stored_journal_of_the_earlier_default_model_is_scored_again(cli, tmp_path):
    shutil.copyfile(V2 / "run.journal", tmp_path / ".ranked.csv.journal")
    done = cli("score", write_fold(tmp_path / "a.npz"), "--resume", "-o", tmp_path / "ranked.csv")
    assert (done.status, "scoring again" in done.err) == (0, True)
