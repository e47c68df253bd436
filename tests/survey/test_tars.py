import gzip
import io
import tarfile
import tracemalloc
from pathlib import Path

import pytest
from scoring_kit import rows_of, write_tar

from psrvet import read
from psrvet.errors import ReadError
from psrvet.files import tars
from psrvet.files.discovery import find, scan
from psrvet.files.locations import load
from psrvet.workers.mapping import map_candidates


def members_of(beam):
    return {f"./dir/{path.name}": path for path in beam}


def scores_by_name(outcome):
    return {Path(row["path"]).name: row["score"] for row in rows_of(outcome.out)}


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    ("name", "mode"),
    [("b.tar", "w"), ("b.tgz", "w:gz"), ("b.tar.bz2", "w:bz2"), ("b.tar.xz", "w:xz"),
     ("unnamed", "w"), ("unnamed", "w:gz")],
)  # fmt: skip
def test_an_archive_scores_as_its_files_do(beam, score, name, mode, jobs):
    litter = {"dir/plot.png": b"\x89PNG", "dir/._c000.npz": b"x", "empty": b""}
    write_tar(name, members_of(beam) | litter, mode)
    outcome = score(name, "-j", jobs)
    assert outcome.status == 0
    assert rows_of(outcome.out)[0]["path"] == f"{name}::dir/c004.npz"
    assert scores_by_name(outcome) == scores_by_name(score("beam"))


def test_workers_share_a_folder_of_archives_and_files(beam, score):
    for n in range(4):
        write_tar(f"beam/c00{n}.tar.gz", members_of(beam), "w:gz")
    alone = score("beam", "-j", 1)
    assert len(rows_of(alone.out)) == 25
    assert score("beam", "-j", 2).out == alone.out


def test_a_compressed_archive_is_read_once(beam, score, monkeypatch):
    size = write_tar(Path("b.tgz"), members_of(beam), "w:gz").stat().st_size
    read_bytes = []

    class Counted(io.FileIO):
        def readinto(self, buffer):
            read_bytes.append(super().readinto(buffer))
            return read_bytes[-1]

        def readall(self):
            raise AssertionError("not streamed")

    monkeypatch.setattr(tars, "open", lambda p, _: io.BufferedReader(Counted(p)), raising=False)
    assert score("b.tgz").status == 0
    assert sum(read_bytes) == size


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz"])
def test_members_are_found_again_in_any_order(beam, mode):
    write_tar("a::b.tar", members_of(beam), mode)
    locations = list(find("a::b.tar"))
    assert locations == [f"a::b.tar::dir/{path.name}" for path in beam]
    for n in (2, 1, 0, 3, 1, 4, 0, 2):
        assert load(locations[n]).period == read(beam[n]).period
    with pytest.raises(ReadError, match=r"holds no dir/gone\.npz"):
        load("a::b.tar::dir/gone.npz")


def test_a_rewritten_archive_is_not_served_from_memory(beam):
    for path in beam[:2]:
        write_tar("new.tar", {"c.npz": path})
        Path("new.tar").replace("b.tar")
        assert load("b.tar::c.npz").period == read(path).period


def test_links_inside_an_archive_get_their_own_rows(beam, score):
    Path("beam/hard.npz").hardlink_to(beam[0])
    Path("beam/soft.npz").symlink_to("c001.npz")
    Path("beam/a.unlisted").symlink_to("c002.npz")
    Path("beam/z.unlisted").hardlink_to(beam[3])
    Path("beam/loop.npz").symlink_to("loop.npz")
    with tarfile.open("b.tgz", "w:gz") as tar:
        tar.add("beam")
    assert scores_by_name(score("b.tgz")) == scores_by_name(score("beam"))


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_an_archive_cut_anywhere_is_never_taken_for_whole(beam, mode):
    whole = write_tar(Path("b.tar"), members_of(beam), mode).read_bytes()
    end = len(whole.rstrip(b"\0"))
    for cut in {*range(0, end, 1536), 100, end - 1}:
        Path("b.tar").write_bytes(whole[:cut])
        batches = map_candidates(len, scan("b.tar"), jobs=1)
        assert "b.tar" in [failure.path for done in batches for failure in done.failures], cut


def test_members_before_the_damage_are_still_scored(beam, score):
    whole = write_tar(Path("b.tar"), members_of(beam)).read_bytes()
    Path("b.tar").write_bytes(whole.replace(b"./dir/c003", b"./dir/cXXX"))
    outcome = score("b.tar")
    assert [bool(row["score"]) for row in rows_of(outcome.out)] == [True, True, True, False]
    assert outcome.status == 1 and "members may be missing" in outcome.err


def test_members_that_cannot_be_scored_are_named(beam, score, monkeypatch):
    monkeypatch.setattr(tars, "MAX_MEMBER_BYTES", 50_000)
    odd = {"bad.pfd": b"x", "inner.tar": b"x", "big.ar": bytes(60_000), "dir/c000.npz": beam[1]}
    inner = write_tar(Path("inner"), members_of(beam[:1])).read_bytes()
    odd |= {"big.calib": beam[0].read_bytes() + bytes(60_000), "unnamed": inner, "c.ar.xz": b"x"}
    write_tar("b.tar", members_of(beam) | odd | {"raw.fil": bytes(60_000)})
    failed = {row["path"] for row in rows_of(score("b.tar").out) if row["error"]}
    assert failed == {f"b.tar::{name}" for name in odd}


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_concatenated_archives_are_read_whole_and_junk_after_one_is_named(beam, score, mode):
    first = write_tar(Path("1"), members_of(beam[:2]), mode).read_bytes()
    second = write_tar(Path("2"), members_of(beam[2:]), mode).read_bytes()
    Path("b.tar").write_bytes(first + second)
    assert scores_by_name(score("b.tar")) == scores_by_name(score("beam"))
    assert read("b.tar::dir/c004.npz").period == read(beam[4]).period
    Path("b.tar").write_bytes(first + second[:100])
    assert "members may be missing" in score("b.tar").err


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE])
def test_a_small_archive_cannot_ask_for_much_memory(kind):
    header = tarfile.TarInfo("bomb.ar")
    header.type, header.size = kind, 100 << 20
    Path("b.tgz").write_bytes(gzip.compress(header.tobuf()) + gzip.compress(bytes(1 << 20)) * 100)
    tracemalloc.start()
    locations = list(find("b.tgz"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 << 20 and locations[0].cause
