"""PSRFITS, written by astropy, and Timer."""

import tracemalloc

import fold_files as files
import numpy as np
import pytest
from fold_files import DM, PERIOD, PHASE
from pytest import approx

from psrvet.errors import ReadError
from psrvet.formats import parse

WRITERS = pytest.mark.parametrize("write", [files.psrfits, files.timer])


def noiseless(nsubint=4, nchan=8, nbin=64):
    """Planes as stored, and the profile of one cell once aligned."""
    aligned = files.pulsar_cube(1, 1, nbin, noise=0)[0, 0]
    return files.dispersed_cube(nsubint, nchan, nbin, noise=0)[:, None], aligned - aligned.mean()


@WRITERS
@pytest.mark.parametrize("nbin", [64, 75, 100])
def test_dispersion_is_removed_to_a_fraction_of_a_bin(write, nbin):
    planes, pulse = noiseless(nbin=nbin)
    fold = parse(write(planes + 1000), "c")
    assert fold.subints == approx(np.tile(8 * pulse, (4, 1)), abs=2e-3)
    assert fold.subbands == approx(np.tile(4 * pulse, (8, 1)), abs=2e-3)


@WRITERS
def test_an_archive_marked_dedispersed_is_not_shifted_again(write):
    fold = parse(write(files.pulsar_cube()[:, None], dedispersed=True), "c")
    assert np.abs(fold.subbands.argmax(axis=1) - PHASE * 32).max() <= 1
    assert fold.dm == DM


@pytest.mark.parametrize(
    ("pol_type", "mode", "intensity"),
    [("AABB", 1, [1, 1]), ("AABBCRCI", 2, [1, 1, 0, 0]), ("IQUV", 6, [1, 0, 0, 0])],
)
def test_intensity_is_the_right_sum_of_polarisations(pol_type, mode, intensity):
    """So a pulse that is only in BB is found, and one that is only in Q is not."""
    pulsar, pulse = noiseless()
    for plane, share in enumerate(intensity):
        planes = np.zeros((4, len(intensity), 8, 64))
        planes[:, plane] = pulsar[:, 0]
        for data in (files.psrfits(planes, pol_type=pol_type), files.timer(planes, mode=mode)):
            assert parse(data, "c").profile == approx(32 * share * pulse, abs=1e-2)


@WRITERS
@pytest.mark.parametrize("nbin", [100, 512])
def test_zapped_rows_are_exactly_constant_whatever_they_hold(write, nbin):
    planes = files.dispersed_cube(4, 32, nbin)[:, None]
    planes[:, :, 3] *= 1e6
    planes[:, :, 9] = 17.0
    weights = np.ones((4, 32))
    weights[:, 3] = weights[2] = 0
    fold = parse(write(planes, weights=weights), "c")
    assert np.flatnonzero(np.ptp(fold.subbands, axis=1) == 0).tolist() == [3, 9]
    assert np.flatnonzero(np.ptp(fold.subints, axis=1) == 0).tolist() == [2]
    assert abs(fold.profile.argmax() / nbin - PHASE) < 0.02


@WRITERS
def test_one_channel_gives_no_subbands(write):
    fold = parse(write(files.pulsar_cube(nchan=1)[:, None]), "c")
    assert (fold.subbands, fold.freqs, fold.dm) == (None, None, DM)


def test_a_zapped_channel_with_no_frequency_is_left_out():
    kept = np.arange(8) != 7
    fold = parse(files.psrfits(weights=kept, freqs=files.band(8) * kept), "c")
    assert fold.freqs == approx(files.band(8)[kept])
    assert fold.profile.argmax() == PHASE * 32


@pytest.mark.parametrize(("chan_dm", "dm"), [(DM, DM), ("*", None)])
def test_unset_dm_falls_back_on_the_primary_header(chan_dm, dm):
    assert parse(files.psrfits(subint={"DM": "*"}, primary={"CHAN_DM": chan_dm}), "c").dm == dm


@pytest.mark.parametrize("unset", ["*", 0.0])
@pytest.mark.parametrize("table", ["HISTORY", "PSREPHEM"])
def test_dm_is_found_where_older_writers_keep_it(table, unset):
    data = files.psrfits(subint={"DM": unset}, tables={table: {"DM": ("1D", [1.0, DM])}})
    np.testing.assert_array_equal(parse(data, "c").subbands, parse(files.psrfits(), "c").subbands)


@pytest.mark.parametrize(("dedispersed", "dm"), [(True, DM), (False, 0)])
def test_only_a_dedispersed_template_takes_the_dm_of_its_ephemeris(dedispersed, dm):
    data = files.psrfits(
        subint={"DM": 0.0}, primary={"CHAN_DM": 99.0}, dedispersed=dedispersed,
        tables={"PSRPARAM": {"PARAM": ("128A", [f"DM {DM} 1 0.1"])}},
    )  # fmt: skip
    assert parse(data, "c").dm == dm


def test_shape_and_position_are_found_without_the_newer_keywords():
    position = {"RA": "*", "DEC": "*", "STT_CRD1": files.RA_TEXT, "STT_CRD2": files.DEC_TEXT}
    data = files.psrfits(subint=dict.fromkeys(["NBIN", "NCHAN", "NPOL"], "*"), primary=position)
    old, new = parse(data, "c"), parse(files.psrfits(), "c")
    np.testing.assert_array_equal(old.subbands, new.subbands)
    assert (old.ra, old.dec) == approx((files.RA, files.DEC))


@pytest.mark.parametrize("name", ["guppi34.fits", "v30.rf", "stt_crd_only.ar", "J0437-4715.std"])
def test_older_real_archives_read_as_psrchive_reads_them(shared_data, name):
    fold = parse((shared_data / "cases/old-psrfits" / name).read_bytes(), name)
    expected = (2.645, 69.316) if name.endswith(".std") else (242.342, 267.009)
    assert (fold.dm, fold.ra) == approx(expected, abs=1e-3)


def test_a_start_without_its_seconds_is_unknown_and_not_midnight():
    assert parse(files.psrfits(primary={"STT_SMJD": "*"}), "c").mjd is None


def test_fits_strings_keep_their_quotes_slashes_and_the_word_end():
    name = "it's a/b END      ="
    assert parse(files.psrfits(primary={"SRC_NAME": name}), "c").source == name


def test_fits_column_scaling_is_applied():
    from astropy.io import fits

    data = files.psrfits()
    spare = fits.Card("POL_TYPE", "AA+BB").image.encode()
    scaled = data.replace(spare, fits.Card("TSCAL3", 2.0).image.encode())
    shifted = data.replace(spare, fits.Card("TZERO3", 0.5).image.encode())
    assert (parse(scaled, "c").period, parse(shifted, "c").period) == (2 * PERIOD, PERIOD + 0.5)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: files.psrfits(period=None), "no folding period"),
        (lambda: files.psrfits(primary={"OBS_MODE": "SEARCH"}), "search-mode"),
        (lambda: files.psrfits(subint={"NBIN": 64}), "DATA is not"),
        (lambda: files.psrfits(subint={"NCHAN": 10**6}), "past the limit"),
        (lambda: files.timer(old_layout=True), "old layout"),
    ],
)
def test_unusable_archives_are_refused_with_their_cause(make, cause):
    with pytest.raises(ReadError, match=cause):
        parse(make(), "c")


@pytest.mark.parametrize("nbin", [256, 512])
def test_reading_an_archive_takes_less_memory_than_the_file(nbin):
    data = files.psrfits(np.broadcast_to(files.dispersed_cube(1, 128, nbin), (96, 1, 128, nbin)))
    tracemalloc.start()
    parse(data, "c")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(data) / 2
