import dataclasses
import struct

import fold_files as files
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_folds import fold_of, plain_cube
from pytest import approx

from psrvet import Candidate, read
from psrvet.errors import OutputError
from psrvet.folds.evidence import measure
from psrvet.formats.npz import write_npz
from psrvet.formats.pfd import write_pfd

NUMBERS = {"tobs": 600.0, "ra": 359.99, "dec": -0.5, "mjd": 6e4, "period_bary": 0.09}


def fold(nsubint=6, nchan=8, nbin=32, **changes):
    cube = files.pulsar_cube(nsubint, nchan, nbin) + 50
    fields = {"subints": cube.sum(1), "subbands": cube.sum(0), "freqs": files.band(nchan)}
    return Candidate(**fields | {"period": files.PERIOD, "dm": files.DM} | NUMBERS | changes)


def centred(rows):
    return rows - rows.mean(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def through_pfd(tmp_path_factory):
    path = tmp_path_factory.mktemp("written") / "c.pfd"
    return lambda candidate: write_pfd(candidate, path) or read(path)


@given(
    shape=st.tuples(st.integers(1, 9), st.integers(2, 9), st.integers(2, 70)),
    period=st.floats(1e-3, 20),
    dm=st.floats(0, 3000),
)
def test_pfd_gives_back_the_candidate(through_pfd, shape, period, dm):
    original = fold(*shape, period=period, dm=dm)
    copy = through_pfd(original)
    assert copy.subints == approx(centred(original.subints), abs=1e-8)
    assert copy.subbands == approx(centred(original.subbands), abs=1e-8)
    assert copy.profile == approx(original.profile)
    assert copy.freqs == approx(original.freqs)
    assert (copy.period, copy.dm) == (period, dm)
    assert {key: getattr(copy, key) for key in NUMBERS} == approx(NUMBERS)


def test_pfd_cube_is_dispersed_on_disk_as_presto_stores_it(tmp_path):
    write_pfd(fold(), tmp_path / "c.pfd")
    data = (tmp_path / "c.pfd").read_bytes()
    numdms, _, _, nsub, npart, nbin = struct.unpack_from("<6i", data)
    assert (numdms, nsub, npart, nbin) == (65, 8, 6, 32)
    cells = npart * nsub
    tail = np.frombuffer(data[-8 * cells * (nbin + 7) :], "<f8")
    cube, stats = tail[: cells * nbin].reshape(npart, nsub, nbin), tail[cells * nbin :]
    lag = files.K * files.DM * (files.band(8) ** -2 - files.band(8)[-1] ** -2) / files.PERIOD
    error = (cube.sum(axis=0).argmax(axis=1) / nbin - files.PHASE - lag + 0.5) % 1 - 0.5
    assert np.abs(error).max() < 1.5 / nbin
    assert stats[4::7] == approx(cube.mean(axis=2).ravel())


def test_pfd_of_noise_has_a_reduced_chi_squared_near_one(tmp_path):
    cube = files.pulsar_cube(32, 16, 256, amplitude=0)
    write_pfd(fold(nchan=16, subints=cube.sum(1), subbands=cube.sum(0)), tmp_path / "c.pfd")
    stats = np.frombuffer((tmp_path / "c.pfd").read_bytes()[-8 * 7 * 32 * 16 :], "<f8")
    assert cube.sum(axis=(0, 1)).var() / stats[5::7].sum() == approx(1, abs=0.3)


def test_pfd_keeps_zapped_rows_zapped(through_pfd):
    cube = files.pulsar_cube()
    cube[2] = cube[:, 5] = 0
    copy = through_pfd(fold(subints=cube.sum(1), subbands=cube.sum(0)))
    assert not copy.subints[2].any() and not copy.subbands[5].any()
    assert copy.subbands == approx(centred(cube.sum(0)))


def test_pfd_of_panels_that_disagree_keeps_both_pictures(through_pfd):
    finer = files.pulsar_cube(nbin=64, noise=0.1).sum(0)
    original = fold(subbands=files.stretched(finer))
    copy = through_pfd(original)
    assert copy.subints == approx(centred(original.subints))
    assert np.corrcoef(copy.subbands.ravel(), finer[:, ::2].ravel())[0, 1] > 0.98


@pytest.mark.parametrize("missing", ["subbands", "dm"])
def test_pfd_invents_nothing_that_the_candidate_lacks(through_pfd, missing):
    copy = through_pfd(fold(**dict.fromkeys([missing, *NUMBERS])))
    assert all(getattr(copy, key) is None for key in (missing, "subbands", *NUMBERS))


@pytest.mark.parametrize(
    "changes",
    [
        {"snr": 9.5, "pdot": 1e-9, "epoch_fraction": 0.0, "frame": "topocentric", "beam": "07"},
        dict.fromkeys(["dm", "subbands", *NUMBERS]),
    ],
)
def test_npz_gives_back_every_field(tmp_path, changes):
    original = fold(**changes)
    write_npz(original, tmp_path / "c")
    found = dataclasses.replace(read(tmp_path / "c"), fingerprint="")
    np.testing.assert_equal(dataclasses.asdict(found), dataclasses.asdict(original))
    assert np.array_equal(np.load(tmp_path / "c", allow_pickle=False)["subints"], original.subints)


@pytest.mark.parametrize("write", [write_npz, write_pfd])
def test_a_path_that_cannot_be_written_gets_our_error(tmp_path, write):
    with pytest.raises(OutputError, match="absent"):
        write(fold(), tmp_path / "absent" / "c")


def test_cutting_a_transmitter_out_of_a_written_cube_leaves_noise(tmp_path):
    noise = plain_cube(0)
    one_channel = (np.arange(32) == 11)[:, None]
    write_pfd(fold_of(noise + (plain_cube(1500) - noise) * one_channel), tmp_path / "a.pfd")
    fold = read(tmp_path / "a.pfd")
    weights = np.tile(~one_channel.T, (32, 1)).astype(np.float32)
    kept = fold.cube.values * weights[..., None]
    assert measure([fold.with_panels(kept.sum(axis=1), kept.sum(axis=0))])["snr"][0] < 6
