import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from psrvet.folds.align import roll_left, sum_rolled, whole_bins
from psrvet.folds.dedisperse import dedisperse

SHAPES = st.tuples(st.integers(1, 40), st.integers(1, 40), st.integers(2, 130))


def test_halves_round_up_as_in_presto():
    assert whole_bins(np.array([0.5, 1.5, 2.5, -0.5, -1.5, 9.4])).tolist() == [1, 2, 3, 0, -1, 9]


@given(SHAPES, st.sampled_from(["<f8", ">f8"]))
def test_rolling_and_summing_equal_numpys_roll(shape, dtype):
    rng = np.random.default_rng(shape)
    cube, shifts = rng.normal(size=shape).astype(dtype), rng.integers(-999, 999, shape[:2])
    rolled = np.array([np.roll(cube[at], -shifts[at]) for at in np.ndindex(shape[:2])])
    rolled = rolled.reshape(shape)
    assert np.array_equal(roll_left(cube, shifts), rolled)
    sums = sum_rolled(cube, shifts.astype(float), keep_cube=True)
    assert np.allclose(sums.subints, rolled.sum(1)) and np.allclose(sums.subbands, rolled.sum(0))
    kept = sums.cube(np.arange(shape[1]), np.arange(shape[0]) + 0.5).values
    assert np.allclose(np.diff(kept), np.diff(rolled), atol=1e-5)


@given(st.floats())
def test_no_shift_reaches_outside_the_profile(shift):
    sums = sum_rolled(np.arange(24.0).reshape(3, 1, 8), np.full((3, 1), shift))
    assert np.sort(sums.subints).ravel().tolist() == list(range(24))


@pytest.mark.parametrize("drifting", [False, True])
@pytest.mark.parametrize(
    "shape", [(3, 1, 5, 33), (70, 2, 16, 128), (2, 1, 300, 256), (3, 2, 150, 512), (1, 1, 2, 2)]
)
def test_dedispersion_equals_a_plain_fourier_shift(shape, drifting):
    nsubint, _, nchan, nbin = shape
    rng = np.random.default_rng(1)
    counts, gains = rng.integers(-9000, 30000, shape).astype(">i2"), rng.uniform(size=shape[:3])
    turns = rng.uniform(-90, 90, nchan) + drifting * rng.uniform(size=(nsubint, nchan))
    intensity = (counts * gains[..., None]).sum(axis=1)
    intensity -= intensity.mean(axis=2, keepdims=True)
    harmonics = np.arange(nbin // 2 + 1)
    harmonics[-1] *= nbin % 2
    spectra = np.fft.rfft(intensity) * np.exp(2j * np.pi * harmonics * turns[..., None])
    exact = np.fft.irfft(spectra, nbin)

    sums = dedisperse(counts, gains.astype(np.float32), turns, keep_cube=True)
    subints, subbands = sums.subints, sums.subbands
    assert subints == approx(exact.sum(1), abs=3e-3 * exact.sum(1).std())
    # Fine bins leave each sub-band up to half a bin out.
    nearest = roll_left(intensity, turns * nbin)
    expected = (nearest if nbin >= 512 else exact).sum(0)
    assert np.abs(subbands - expected).max() < 1e-3 * expected.std()
    cube = sums.cube(np.arange(nchan), np.arange(nsubint) + 0.5).values
    assert cube.sum(axis=(0, 1)) == approx(expected.sum(0), abs=1e-3 * expected.sum(0).std())


def test_a_large_cube_is_kept_with_its_neighbours_summed():
    cube = np.random.default_rng(0).normal(size=(131, 260, 4))
    kept = sum_rolled(cube, np.zeros(cube.shape[:2]), keep_cube=True)
    values = kept.cube(np.arange(260.0), np.arange(131) + 0.5).values
    expected = np.add.reduceat(np.add.reduceat(cube, range(0, 131, 2)), range(0, 260, 3), axis=1)
    assert np.diff(values) == approx(np.diff(expected), abs=1e-4)
