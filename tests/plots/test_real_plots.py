"""Plots drawn by the folding programs themselves."""

import csv

import numpy as np
import pytest

import psrvet
from psrvet.errors import ReadError, UnknownFormatError


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data / "plots"


@pytest.fixture(scope="module")
def rows(folder):
    with (folder / "index.csv").open() as lines:
        return list(csv.DictReader(lines))


@pytest.mark.parametrize("pair", [0, 1, -1])
def test_a_plot_reads_as_the_fold_that_it_was_drawn_from(folder, rows, pair):
    row = [row for row in rows if row["fold"]][pair]
    plot, fold = psrvet.read(folder / row["path"]), psrvet.read(folder / row["fold"])
    assert plot.period == pytest.approx(fold.period, rel=1e-5)
    assert plot.dm == pytest.approx(fold.dm, abs=0.5)
    assert plot.freqs == pytest.approx(fold.freqs, rel=0.003)
    assert plot.subints.shape == fold.subints.shape
    assert np.abs(np.diff(psrvet.score([plot, fold]))) < 0.05


@pytest.mark.parametrize(
    ("name", "period", "dm"),
    [
        ("meerkat/J1318-6044_discovery_plot.png", 2.948529, 289),
        ("meerkat/NGC6441E_discovery_plot.png", 0.251166598, 230.941),
        ("meerkat/PSR_J1803-6707_discovery_plot.png", 0.002134193168, 38.362),
        ("other/J1932-3655_blind_detection.png", 0.571412379, 63),
        ("other/M28A_bary_PSR_1824-2452A.pfd.png", 0.00305431527724, None),
        ("../cases/misread-plots/pdmp_portrait.png", 0.525220151463, 495.29),
        ("../cases/misread-plots/riptide_restyled.png", 3.961026151, 66.95),
    ],
)
def test_other_layouts_give_the_printed_numbers(folder, name, period, dm):
    fold = psrvet.read(folder / name)
    assert (fold.period, fold.dm) == (period, dm)


def test_a_pdot_that_runs_into_the_next_column_is_read(folder):
    assert psrvet.read(folder / "meerkat/NGC6388E_discovery_plot.png").pdot == -9.5367e-11


@pytest.mark.parametrize(
    ("name", "field", "printed"),
    [
        ("pdot.png", "pdot", 3.206e-11),
        ("period.jpg", "period", 0.396124),
        ("period_bary.jpg", "period_bary", 0.476412),
        ("ra.jpg", "ra", 281.8833),
        ("mjd.jpg", "mjd", 56844.756),
    ],
)
def test_a_blurred_number_is_right_or_unknown(shared_data, name, field, printed):
    try:
        value = getattr(psrvet.read(shared_data / "cases/misread-plots" / name), field)
    except ReadError as error:
        assert "no period" in str(error)
    else:
        assert value is None or value == pytest.approx(printed, rel=2e-6, abs=0)


def test_single_pulse_plots_and_maps_are_no_candidates(folder):
    paths = list((folder / "not-folds").iterdir())
    assert paths
    for path in paths:
        with pytest.raises(UnknownFormatError):
            psrvet.read(path)
