"""A damaged fold, a file that is no fold, and one past the limits each get their own error."""

import gzip
import io
import os
import struct
import tracemalloc
import zipfile

import fold_files as files
import numpy as np
import pytest
from fold_files import EVERY_KIND

from psrvet import read
from psrvet.errors import ReadError, UnknownFormatError
from psrvet.formats import checks, parse


def refusal(data):
    with pytest.raises(ReadError) as caught:
        parse(data, "beam/c.dat")
    assert str(caught.value).startswith("beam/c.dat: ")
    return caught.value


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def fits_image():
    from astropy.io import fits

    stream = io.BytesIO()
    fits.PrimaryHDU(np.eye(40)).writeto(stream)
    return stream.getvalue()


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_a_fold_cut_anywhere_is_called_truncated(kind):
    data = EVERY_KIND[kind]()
    # The padding that ends a FITS file holds nothing.
    end = len(data.rstrip(b"\0") if "psrfits" in kind else data.rstrip())
    for length in (*range(700, end, 397), *range(2880, end, 2880), end - 32, end - 2):
        error = refusal(data[:length])
        assert type(error) is ReadError and "truncated" in error.cause, length


def test_damaged_gzip_streams_are_refused():
    packed = gzip.compress(files.phcx())
    assert "truncated gzip" in refusal(packed[:-20]).cause
    assert "damaged gzip" in refusal(packed[:-8] + bytes(8)).cause


@pytest.mark.parametrize("data", [b"", gzip.compress(b"")])
def test_an_empty_file_is_damaged_not_foreign(data):
    error = refusal(data)
    assert (type(error), error.cause) == (ReadError, "empty file")


@pytest.mark.parametrize("make", [files.pfd, files.timer])
def test_bytes_after_the_end_are_refused(make):
    assert "header implies" in refusal(make() + bytes(8)).cause


@pytest.mark.parametrize(
    "make",
    [
        lambda: b"# Input file       =  beam.fil\n" * 40,
        lambda: b"%PDF-1.4\n" + bytes(range(256)) * 9,
        lambda: gzip.compress(b"%!PS-Adobe-3.0\n" * 90),
        lambda: b'{"beam": 7}',
        lambda: b"<html></html>",
        lambda: bytes(5000),
        lambda: np.arange(1, 5000, dtype=np.int32).tobytes(),
        lambda: zipped({"model.json": "{}"}),
        lambda: files.riptide(__type__="Periodogram"),
        lambda: files.psrfits().replace(b"'HISTORY '", b"'AXES    '"),
        lambda: zipped({"weights.npy": "x"}),
        fits_image,
    ],
)
def test_files_that_are_no_fold_are_unknown(make):
    assert type(refusal(make())) is UnknownFormatError


@pytest.mark.parametrize("magic", [b"GIF89a", b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"])
def test_a_damaged_picture_may_have_been_a_plot_so_it_is_no_unknown_file(magic):
    pytest.importorskip("cv2", reason="without the plots extra, the error asks for that")
    error = refusal(magic + bytes(range(256)) * 9)
    assert (type(error), "damaged picture" in error.cause) == (ReadError, True)


def test_paths_that_are_no_readable_file_get_our_error(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    causes = {"pipe": "plain file", "loop": "links", "absent": "No such", "": "folder", "\0": "NUL"}
    for name, cause in causes.items():
        with pytest.raises(ReadError, match=cause):
            read(tmp_path / name)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"HEADER_START", "not a candidate"),
        (lambda: files.psrfits(primary={"OBS_MODE": "SEARCH"}), "search-mode"),
        (files.pfd, "past the limit of 4,096 MiB"),
    ],
)
def test_a_huge_file_is_judged_by_its_start(tmp_path, make, cause):
    (tmp_path / "huge").write_bytes(make())
    os.truncate(tmp_path / "huge", 1 << 36)
    with pytest.raises(ReadError, match=cause):
        read(tmp_path / "huge")


def pfd_claiming(nsub, npart, nbin):
    return (data := files.pfd())[:12] + struct.pack("<3i", nsub, npart, nbin) + data[24:]


def npy_claiming(shape):
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: pfd_claiming(1000, 1000, 1000), r"truncated \(.* of 8,056,"),
        (lambda: pfd_claiming(8, 8, 1 << 20), "each axis"),
        (lambda: pfd_claiming(8, 60_000, 60_000), "values in a panel"),
        (lambda: pfd_claiming(60_000, 60_000, 8), "profiles"),
        (lambda: files.phcx().replace(b"nSub='8'", b"nSub='99999999'"), "each axis"),
        (lambda: zipped({"subints.npy": npy_claiming((10**6, 10**6))}), "too few"),
        (lambda: zipped({"subints.npy": bytes(70_000_000)}), "past the limit"),
        (lambda: gzip.compress(bytes(1 << 20)) * 2000, "not a candidate"),
        (lambda: gzip.compress(files.pfd()) + gzip.compress(bytes(1 << 20)) * 2000, "unpacks past"),
    ],
)
def test_false_sizes_and_bombs_are_refused_before_allocation(make, cause, monkeypatch):
    monkeypatch.setattr(checks, "MAX_GUNZIPPED_BYTES", 2 << 20)
    data = make()
    tracemalloc.start()
    with pytest.raises(ReadError, match=cause):
        parse(data, "c")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


def test_a_small_gzip_file_cannot_take_much_memory():
    data = gzip.compress(files.pfd()) + gzip.compress(bytes(1 << 20)) * 900
    tracemalloc.start()
    with pytest.raises(ReadError, match="unpacks past 64 MiB"):
        parse(data, "c")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_npz_is_never_unpickled(tmp_path):
    data = files.npz(subints=np.array([Trap(str(tmp_path / "sprung"))]))
    assert "pickled" in refusal(data).cause
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"without": ["period"]}, "no 'period'"),
        ({"without": ["dm"]}, "no 'dm'"),
        ({"without": ["freqs"]}, "subbands need freqs"),
        ({"period": -1}, "positive"),
        ({"period": [1, 2]}, "one number"),
        ({"subints": np.ones((2, 3, 4))}, "shape"),
        ({"subints": np.ones((2, 8), complex)}, "real numbers"),
        ({"subints": np.full((2, 8), np.nan)}, "no finite value"),
        ({"freqs": files.band(8) * 1e6}, "MHz"),
    ],
)
def test_npz_that_is_no_fold_says_why(changes, cause):
    assert cause in refusal(files.npz(**changes)).cause


def test_npz_with_a_flipped_bit_fails_its_checksum():
    data = bytearray(files.npz())
    data[500] ^= 1
    assert "checksum" in refusal(data).cause
