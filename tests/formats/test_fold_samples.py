"""Real files, against what PRESTO, PSRCHIVE, PulsarFeatureLab and riptide make of them."""

import json

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from psrvet import read
from psrvet.errors import ReadError, UnknownFormatError


@pytest.fixture(scope="module")
def samples(shared_data):
    """For an oracle, each sample that it describes and its values. `count` guards the loop."""
    folder = shared_data / "samples"
    expected = json.loads((folder / "expected.json").read_text())

    def described_by(oracle, count):
        found = [
            (folder / name, values[oracle])
            for name, values in expected.items()
            if oracle in values and not name.startswith("_") and not name.endswith(".bestprof")
        ]
        assert len(found) >= count
        return found

    return described_by


def assert_same_peaks(panel, peak_bins):
    """Peaks of dead rows mean nothing, and bins that tie may be picked either way."""
    assert panel[np.arange(len(panel)), peak_bins] == approx(panel.max(axis=1), rel=1e-6)


def lyon_features(candidate, recipe):
    vectors = [vector.astype(float) for vector in candidate.recipe_vectors[recipe]]
    return [f(vector) for vector in vectors for f in (np.mean, np.std, stats.skew, stats.kurtosis)]


def test_pfd_profile_equals_the_bestprof(samples):
    for path, expected in samples("bestprof", 12):
        assert read(path).profile == approx(expected["profile"], rel=1e-6), path


def test_pfd_panels_and_header_agree_with_presto(samples):
    from astropy.coordinates import Angle

    for path, expected in samples("presto_python", 20):
        fold = read(path)
        npart, nsub, nbin = expected["shape_npart_nsub_nbin"]
        assert fold.subints.shape == (npart, nbin)
        assert fold.profile == approx(expected["profile"], rel=1e-12)
        assert_same_peaks(fold.subints, expected["subint_peak_bins"])
        if nsub > 1:
            assert_same_peaks(fold.subbands, expected["subband_peak_bins"])
            assert fold.dm == expected["dm"]
        else:
            assert fold.subbands is None
            assert fold.dm == (expected["dm"] or None)
        assert (fold.period, fold.tobs) == approx((expected["period_s"], expected["tobs_s"]))
        if ":" in expected["ra"]:
            assert fold.ra == approx(Angle(expected["ra"], "hourangle").deg)
            assert fold.dec == approx(Angle(expected["dec"], "deg").deg)


def test_dead_subbands_of_a_real_pfd_are_exactly_constant(shared_data):
    fold = read(shared_data / "samples/pfd/J1857+0943_PSR_1857+0943.pfd")
    assert np.count_nonzero(np.ptp(fold.subbands, axis=1) == 0) == 1


def test_phcx_agrees_with_pulsarfeaturelab(samples):
    for path, expected in samples("pulsarfeaturelab", 15):
        if "profile" in expected:
            fold = read(path)
            assert fold.profile.tolist() == expected["profile"]
            assert fold.subbands[::-1].sum(1).tolist() == expected["subband_row_sums_file_order"]
            assert (fold.dm, fold.snr) == (expected["dm"], expected["snr"])
            assert fold.period_bary * 1e3 == approx(expected["period_bary_ms"], rel=1e-12)


def test_phcx_header_is_read_as_written(samples):
    for path, expected in samples("xml_text", 9):
        fold = read(path)
        keys = ("ra_deg", "dec_deg", "period_s", "tobs_s")
        assert [fold.ra, fold.dec, fold.period, fold.tobs] == [expected[key] for key in keys]


def test_featurelab_vectors_give_the_tools_features(samples):
    for path, expected in samples("pulsarfeaturelab", 15):
        if "lyon8" in expected:
            features = lyon_features(read(path, recipe="featurelab"), "featurelab")
            assert features == approx(expected["lyon8"], rel=1e-5, abs=1e-5), path


def test_htru2_vectors_give_the_published_rows(samples):
    for path, expected in samples("htru2_published", 3):
        features = lyon_features(read(path, recipe="htru2"), "htru2")
        assert features == approx(expected["lyon8"], rel=1e-8)


def test_archives_agree_with_psrchive(samples):
    for path, expected in samples("psrchive", 18):
        fold = read(path)
        nsubint, _, nchan, nbin = expected["shape_nsub_npol_nchan_nbin"]
        assert fold.profile / fold.profile.max() == approx(expected["profile"], abs=2e-4), path
        assert fold.subints.shape == (nsubint, nbin)
        assert fold.subbands is None if nchan == 1 else fold.subbands.shape == (nchan, nbin)
        assert fold.period == approx(expected["period_s"], rel=1e-9)
        keys = ("dm", "ra_deg", "dec_deg", "tobs_s", "source")
        assert [fold.dm, fold.ra, fold.dec, fold.tobs, fold.source] == approx(
            [expected[key] for key in keys]
        )
        if nchan > 1:
            assert np.corrcoef(fold.subbands.sum(axis=0), expected["profile"])[0, 1] > 0.999


def test_riptide_candidates_agree_with_riptide(samples):
    for path, expected in samples("riptide", 3):
        fold = read(path)
        assert fold.profile == approx(expected["profile"], abs=1e-5)
        assert list(fold.subints.shape) == expected["shape"]
        keys = ("period_s", "dm", "snr", "ra_deg", "dec_deg")
        assert [fold.period, fold.dm, fold.snr, fold.ra, fold.dec] == [expected[k] for k in keys]


@pytest.mark.parametrize(
    ("pattern", "cause", "kind"),
    [
        ("bad/no_period*", "no folding period", ReadError),
        ("bad/search_mode*", "search-mode", ReadError),
        ("bad/truncated*", r"truncated \(49,152 of", ReadError),
        ("pulsarx/*.px", "PulsarX plot", UnknownFormatError),
        ("pulsarx/*.cands", "not a candidate", UnknownFormatError),
        ("bestprof/*", "not a candidate", UnknownFormatError),
    ],
)
def test_bad_files_and_sidecars_are_told_apart(shared_data, pattern, cause, kind):
    with pytest.raises(ReadError, match=cause) as refusal:
        read(min((shared_data / "samples").glob(pattern)))
    assert refusal.type is kind
