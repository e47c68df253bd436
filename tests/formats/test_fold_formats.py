"""Generated files of every format. Archives have more tests of their own."""

import gzip
import io
import zipfile

import fold_files as files
import numpy as np
import pytest
from fold_files import DM, EVERY_KIND, PERIOD, PHASE
from pytest import approx

import psrvet
from psrvet.errors import ReadError
from psrvet.formats import parse, reader


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_every_format_gives_the_same_aligned_pulsar(kind):
    fold = parse(EVERY_KIND[kind](), kind)
    assert (fold.period, fold.dm) == approx((PERIOD, DM), rel=1e-6)
    assert (fold.ra, fold.dec, fold.tobs) == approx((files.RA, files.DEC, files.TOBS))
    assert fold.mjd == approx(files.MJD, abs=1e-8)
    assert fold.profile.argmax() == PHASE * 32
    assert np.abs(fold.subints.argmax(axis=1) - PHASE * 32).max() <= 1
    if kind in ("riptide", "pfd-time-series"):
        assert fold.subbands is None
    else:
        assert np.abs(fold.subbands.argmax(axis=1) - PHASE * 32).max() <= 1
        assert fold.freqs == approx(files.band(8))


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_name_gzip_and_mapping_change_nothing(kind, tmp_path, monkeypatch):
    data, path = EVERY_KIND[kind](), tmp_path / "nancay, é:1.png"
    expected = parse(data, kind).subints
    two_members = gzip.compress(data[:999]) + gzip.compress(data[999:])
    for map_from in (len(data) * 2, 1):
        monkeypatch.setattr(reader, "_MAP_FROM_BYTES", map_from)
        for content in (data, gzip.compress(data), two_members):
            path.write_bytes(content)
            assert np.array_equal(psrvet.read(path).subints, expected)


def test_large_gzipped_fold_is_read_whole():
    data = files.pfd(32, 64, 100)
    assert np.array_equal(parse(gzip.compress(data, 1), "c").profile, parse(data, "c").profile)


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_candidate_does_not_keep_the_files_bytes(kind):
    data = bytearray(EVERY_KIND[kind]())
    fold = parse(data, kind)
    data.clear()  # BufferError if any array still looks into it.
    assert fold.profile.argmax() == PHASE * 32


def test_pfd_profile_keeps_its_baseline_and_panels_keep_their_precision():
    plain, raised = (parse(files.pfd(baseline=level), "c") for level in (0.0, 3e8))
    assert raised.profile - 64 * 3e8 == approx(plain.profile, abs=1e-3)
    assert raised.subbands == approx(plain.subbands, abs=1e-4)


@pytest.mark.parametrize("position", [None, ("Unknown", "Unknown"), ("", "")])
def test_pfd_with_no_position_is_read_without_one(position):
    fold = parse(files.pfd(position=position), "c")
    assert (fold.ra, fold.dec, fold.period) == (None, None, PERIOD)


def test_dm_of_zero_is_unknown_only_for_a_time_series():
    assert parse(files.pfd(nchan=1, dm=0.0), "c").dm is None
    assert parse(files.pfd(dm=0.0), "c").dm == 0


def test_dead_rows_of_a_pfd_are_exactly_constant():
    def mask(cube, stats):
        for cells in (np.s_[2], np.s_[:, 5]):
            cube[cells] = 1e6 + 1e-2 * np.sin(np.arange(32))
            stats[cells][..., 5:] = 0, np.nan
        cube[:, 1] = 1e6 / 3  # Zapped by a program that left the statistics alone.

    fold = parse(files.pfd(edit=mask), "c")
    assert np.flatnonzero(np.ptp(fold.subints, axis=1) == 0).tolist() == [2]
    assert np.flatnonzero(np.ptp(fold.subbands, axis=1) == 0).tolist() == [1, 5]


def test_pfd_with_no_variances_at_all_is_not_taken_for_dead():
    fold = parse(files.pfd(edit=lambda cube, stats: stats[..., 1:].fill(0)), "c")
    assert np.array_equal(fold.subints, parse(files.pfd(), "c").subints)


def test_nan_and_infinity_in_a_pfd_cost_only_their_own_cells():
    def spoil(cube, stats):
        cube[1, 2], cube[3, 4, 5], cube[6, 7, 8] = np.nan, np.inf, -np.inf

    clean, spoiled = parse(files.pfd(), "c"), parse(files.pfd(edit=spoil), "c")
    assert np.corrcoef(clean.subints.ravel(), spoiled.subints.ravel())[0, 1] > 0.99
    assert np.corrcoef(clean.subbands.ravel(), spoiled.subbands.ravel())[0, 1] > 0.99


def test_zapped_rows_barely_change_the_score():
    def zap(cube, stats):
        cube[2] = cube[:, 5] = stats[2, :, 4:] = stats[:, 5, 4:] = 0

    folds = [parse(files.pfd(32, 32, 64, amplitude=1.0, edit=edit), "c") for edit in (None, zap)]
    whole, zapped = psrvet.score(folds)
    assert whole > 0.5
    assert zapped == approx(whole, abs=0.05)


@pytest.mark.parametrize(("offset", "scale"), [(-5e7, 1), (0, 1e-12), (0, 1e12), (0, 1e100)])
def test_offset_and_scale_of_a_pfd_leave_the_score_unchanged(offset, scale):
    def change(cube, stats):
        cube[:] = cube * scale + offset

    folds = [parse(files.pfd(amplitude=0.7, edit=edit), "c") for edit in (None, change)]
    plain, changed = psrvet.score(folds)
    assert changed == approx(plain, abs=1e-3)


@pytest.mark.parametrize("level", [0.0, 7.3])
def test_constant_folds_are_read_and_score_low(level):
    flat = np.full((8, 1, 8, 32), level)
    contents = [
        files.pfd(edit=lambda cube, stats: cube.fill(level)),
        files.timer(flat),
        files.psrfits(flat),
        files.npz(subints=flat[0, 0], subbands=flat[0, 0]),
    ]
    assert (psrvet.score([parse(data, "c") for data in contents]) < 0.5).all()


@pytest.mark.parametrize("bandwidth", [-300.0, 300.0])
def test_phcx_subbands_come_low_frequency_first(bandwidth):
    cube = files.pulsar_cube()
    fold = parse(files.phcx(bandwidth=bandwidth, cube=cube), "c")
    assert np.array_equal(fold.subbands, files.stretched(cube.sum(axis=0)))


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"FFT-pdmpd", b"User Defined"),
        lambda text: text.replace(b" nBins='", b"\n\tnBins = '"),
        lambda text: text.replace(b"<Dm>", b"<Dm>\n "),
    ],
)
def test_phcx_saved_another_way_reads_the_same(respell):
    clean, other = parse(files.phcx(), "c"), parse(respell(files.phcx()), "c")
    assert np.array_equal(other.subints, clean.subints)
    assert (other.period, other.dm) == (PERIOD, DM)


def test_the_two_recipes_take_different_dm_curves_from_a_phcx():
    for recipe, curve in (("htru2", files.SEARCH_CURVE), ("featurelab", files.FOLD_PLANE)):
        fold = parse(files.phcx(), "c", recipe=recipe)
        vectors = [vector.tolist() for vector in fold.recipe_vectors[recipe]]
        assert vectors == [fold.profile.tolist(), curve.tolist()]


def test_featurelab_vectors_of_a_pfd_are_a_byte_range_profile_and_100_dms():
    profile, curve = parse(files.pfd(), "c", recipe="featurelab").recipe_vectors["featurelab"]
    assert (profile.min(), profile.max()) == approx((0, 255))
    assert len(curve) == 100
    assert abs(curve.argmax() - 50) < 10


@pytest.mark.parametrize("kind", EVERY_KIND)
@pytest.mark.parametrize("recipe", ["htru2", "featurelab"])
def test_a_recipe_is_refused_where_the_file_lacks_its_vectors(kind, recipe):
    data = EVERY_KIND[kind]()
    able = ("phcx-htru", "phcx-superb", "pfd", "pfd-big-endian")[: 1 if recipe == "htru2" else 4]
    if kind in able:
        assert list(parse(data, kind, recipe=recipe).recipe_vectors) == [recipe]
    else:
        with pytest.raises(ReadError, match=f"{recipe} recipe needs"):
            parse(data, kind, recipe=recipe)
    assert parse(data, kind, recipe="another").recipe_vectors == {}


def test_riptide_candidate_may_have_one_row_and_no_metadata():
    fold = parse(files.riptide(np.arange(16.0), tsmeta={"skycoord": None, "mjd": None}), "c")
    assert fold.subints.tolist() == [list(range(16))]
    assert (fold.ra, fold.mjd, fold.source) == (None, None, "")


@pytest.mark.parametrize("dtype", ["u1", "i2", ">i4", "u8", "f2", ">f4", ">f8", "g"])
@pytest.mark.parametrize("order", "CF")
def test_npz_holds_what_numpy_would_load(dtype, order):
    data = files.npz(subints=np.arange(24).reshape(3, 8).astype(dtype, order), period=[2], note="x")
    fold = parse(data, "c")
    assert np.array_equal(fold.subints, np.load(io.BytesIO(data))["subints"])
    assert fold.period == 2


def test_npz_needs_only_three_arrays_in_any_letter_case(tmp_path):
    np.savez(tmp_path / "c.npz", SubInts=np.eye(4), period=0.1, DM=np.nan)
    with zipfile.ZipFile(tmp_path / "c.npz", "a") as archive:
        archive.comment = b"a note"
    fold = psrvet.read(tmp_path / "c.npz")
    assert (fold.dm, fold.subbands, fold.profile.tolist()) == (None, None, [1, 1, 1, 1])
