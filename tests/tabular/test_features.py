import csv
import io
import json
from dataclasses import replace

import fold_files
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scoring_kit import fold, write_beam, write_tar

import psrvet
from psrvet.folds.lyon import dm_curve, features, statistics
from psrvet.formats.pfd import write_pfd
from psrvet.physics.dispersion import DISPERSION_CONSTANT
from psrvet.tables.feature_tables import read_feature_table


def numbers(text):
    return np.array([row[1:9] for row in csv.reader(io.StringIO(text))][1:], float)


def lyons_four(x):
    return [np.mean(x), np.std(x), stats.skew(x), stats.kurtosis(x)]


@given(st.integers(0, 1000), st.integers(3, 200))
def test_statistics_are_scipys(seed, length):
    x = np.random.default_rng(seed).exponential(size=length)
    assert statistics(x, ddof=0) == pytest.approx(lyons_four(x))
    sample_std = x.std(ddof=1)
    papers = [x.mean(), sample_std, stats.moment(x, 3) / sample_std**3, stats.kurtosis(x)]
    assert statistics(x, ddof=1) == pytest.approx(papers)


def test_default_profile_is_stretched_to_a_byte_and_uses_the_papers_formulas():
    flat = psrvet.Candidate(subints=np.array([[7.0, 7, 7, 9]]), period=1)
    assert features([flat])[0, :4] == pytest.approx([63.75, 127.5, 0.75, -2 / 3])


def test_default_curve_is_the_peak_snr_from_dm_zero_to_twice_the_folds():
    phase = np.arange(64) / 64
    freqs = np.linspace(1200, 1500, 16)
    delay = DISPERSION_CONSTANT * (freqs**-2 - 1500.0**-2) / 0.1

    def bands(dm_offset):
        return np.exp(5 * np.cos(2 * np.pi * (phase - dm_offset * delay[:, None])))

    pulsar = psrvet.Candidate(subints=bands(0), subbands=bands(0), freqs=freqs, period=0.1, dm=40)
    expected = [stats.zscore(bands(d), 1).sum(0).max() / 4 for d in np.linspace(-40, 40, 33)]
    assert dm_curve(pulsar) == pytest.approx(expected, abs=1e-3)


@given(st.floats(1e-6, 1e6), st.floats(-1e3, 1e3), st.integers(0, 31))
def test_default_features_ignore_scale_offset_and_phase(scale, offset, roll):
    plain = fold(2)
    moved = plain.with_panels(
        *(np.roll(scale * (panel + offset), roll, 1) for panel in (plain.subints, plain.subbands))
    )
    assert features([moved]) == pytest.approx(features([plain]), abs=1e-3)


def test_features_do_not_depend_on_the_rest_of_the_batch():
    folds = [fold(2), replace(fold(1), subbands=None), fold(0, 1), replace(fold(3), dm=None)]
    assert (features(folds) == np.concatenate([features([one]) for one in folds])).all()


def test_a_fold_without_a_dm_curve_has_a_flat_one():
    blank = fold().with_panels(np.ones((2, 32)), np.ones((8, 32)))
    rows = features([replace(fold(2), subbands=None), replace(fold(2), dm=None), blank])
    assert (rows[:, 5:] == 0).all() and np.isfinite(rows).all()
    assert features([replace(fold(2), dm=0)])[0, 5] > 0


def test_a_flat_curve_is_exactly_flat_whatever_the_profile():
    noise = np.random.default_rng(0).normal(size=(200, 2, 64))
    rows = features(psrvet.Candidate(subints=panel, period=1) for panel in noise)
    assert (rows[:, 5:] == 0).all()


def test_one_pulsar_has_the_same_default_features_in_every_format(tmp_path, cli):
    for kind in ("phcx-htru", "phcx-superb", "npz"):
        (tmp_path / kind).write_bytes(fold_files.EVERY_KIND[kind]())
    write_pfd(psrvet.read(tmp_path / "npz"), tmp_path / "pfd")
    rows = numbers(cli("features", tmp_path).out)
    assert rows == pytest.approx(np.tile(rows[0], (4, 1)), rel=0.02, abs=0.03)


def test_every_format_gives_features(tmp_path, cli):
    for kind, contents in fold_files.EVERY_KIND.items():
        (tmp_path / kind).write_bytes(contents())
    rows = numbers(cli("features", tmp_path).out)
    assert len(rows) == len(fold_files.EVERY_KIND) and np.isfinite(rows).all()
    noiseless = fold_files.pulsar_cube(1, 1, noise=0)[0, 0]
    assert np.median(rows[:, 2]) == pytest.approx(
        stats.skew(noiseless) * (31 / 32) ** 1.5, rel=0.02
    )


@pytest.mark.parametrize(
    "recipe, curve", [("htru2", fold_files.SEARCH_CURVE), ("featurelab", fold_files.FOLD_PLANE)]
)
def test_published_recipes_take_their_own_dm_curves(tmp_path, cli, recipe, curve):
    (tmp_path / "c.phcx").write_bytes(fold_files.phcx())
    done = cli("features", tmp_path, "--recipe", recipe)
    assert numbers(done.out)[0, 4:] == pytest.approx(lyons_four(curve.astype(float)))


@pytest.mark.parametrize(
    "recipe, oracle, files",
    [("htru2", "htru2_published", 3), ("featurelab", "pulsarfeaturelab", 20)],
)
def test_real_files_give_the_published_values(shared_data, cli, recipe, oracle, files):
    samples = shared_data / "samples"
    expected = {
        samples / name: values[oracle]["lyon8"]
        for name, values in json.loads((samples / "expected.json").read_text()).items()
        if isinstance(values.get(oracle), dict) and "lyon8" in values[oracle]
    }
    assert len(expected) >= files
    found = numbers(cli("features", *expected, "--recipe", recipe).out)
    assert found == pytest.approx(np.array(list(expected.values())), rel=1e-4, abs=1e-5)


def test_arff_has_pulsarfeaturelabs_layout_and_spares_nan_in_paths(tmp_path, cli):
    path = tmp_path / "nancay, inf" / "c.pfd"
    path.parent.mkdir()
    path.write_bytes(fold_files.pfd())
    *header, row = cli("features", tmp_path, "--recipe", "featurelab", "--arff").out.splitlines()
    assert header == [
        "@relation Pulsar_Feature_Data_Type_6",
        *(f"@attribute Feature_{n} numeric" for n in range(1, 9)),
        "@attribute class {0,1}",
        "@data",
    ]
    assert row.split(",", 8)[8] == f"?,%{path}"


def test_a_file_that_fails_is_named_and_gets_no_numbers(tmp_path, cli):
    (tmp_path / "cut.pfd").write_bytes(fold_files.pfd()[:3000])
    (tmp_path / "other.pfd").write_bytes(fold_files.pfd())
    (tmp_path / "good.phcx").write_bytes(fold_files.phcx())
    done = cli("features", tmp_path, "--recipe", "htru2")
    assert (done.status, len(numbers(done.out))) == (1, 1)
    assert "cut.pfd: truncated" in done.err and "other.pfd: the htru2 recipe" in done.err
    assert cli("features", tmp_path, "--allow-errors").status == 0


@pytest.mark.parametrize("name", ["table.csv", "table.arff"])
def test_written_tables_read_back_with_labels_and_recipe(tmp_path, cli, name):
    files = write_beam(tmp_path / "beam", 3)
    (tmp_path / "labels.csv").write_text("path,label\nbeam/c002.npz,1\nbeam/c000.npz,rfi\n")
    cli("features", tmp_path / "beam", "--labels", tmp_path / "labels.csv", "-o", tmp_path / name)
    table = read_feature_table(tmp_path / name)
    assert (table.features == features([psrvet.read(file) for file in files])).all()
    assert table.names.tolist() == list(map(str, files))
    assert (table.labels.tolist(), table.recipe) == ([0, -1, 1], "default")


def test_a_label_file_alone_names_the_folds_and_keeps_their_groups(tmp_path, cli):
    write_tar(tmp_path / "b.tar", {file.name: file for file in write_beam(tmp_path, 2)})
    rows = "path,label,group\nb.tar::c001.npz,1,=J1\nc000.npz,0,beam\n"
    (tmp_path / "labels.csv").write_text(rows)
    lines = cli("features", tmp_path / "labels.csv").out.splitlines()
    assert [line.split(",")[9:] for line in lines] == [
        ["label", "group"],
        ["1", "'=J1"],
        ["0", "beam"],
    ]


def test_a_files_name_stays_text(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_beam(tmp_path, 1)[0].rename("=a\n1,2.npz")
    assert cli("features", ".").out.splitlines()[1].startswith('"./=a')
    assert cli("features", ".", "--arff").out.splitlines()[-2] == "@data"


def test_wrong_usage_is_refused_and_no_input_is_overwritten(tmp_path, cli):
    assert "no candidates found" in cli("features", tmp_path).err
    first, second = write_beam(tmp_path, 2)
    before = first.read_bytes()
    assert cli("features", "-o", first, second).status == 2
    assert first.read_bytes() == before
