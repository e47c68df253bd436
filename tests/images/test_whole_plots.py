"""The image methods learn from whole diagnostic plots, as the paper did."""

import numpy as np
import plot_kit as kit
import pytest
from image_kit import examples, write_folds
from PIL import Image

from psrvet.tables.labels import UNLABELLED
from psrvet.training.images.data import load_plots

pytest.importorskip("pyspng")


@pytest.fixture(scope="module")
def sorted_plots(tmp_path_factory):
    """Two non-pulsars and two pulsars, one of each as PostScript."""
    root = tmp_path_factory.mktemp("plots")
    for name, snr in {"nonpulsars": 0, "pulsars": 60}.items():
        page = kit.prepfold(*kit.panels(snr))
        (root / name).mkdir()
        (root / name / "time.png").write_bytes(kit.png(page))
        (root / name / "other.ps").write_bytes(kit.postscript(page))
    return root


def assert_shows_its_pulsars(data, labels):
    assert data.labels.tolist() == labels
    for stack in data.stacks.values():
        stripes = stack[:, :, 32].mean(axis=1)
        assert stripes[data.labels == 1].min() > 0.35 > 0.2 > stripes[data.labels == 0].max()


def test_a_sorted_folder_of_plots_gives_their_panels(sorted_plots):
    assert_shows_its_pulsars(load_plots(sorted_plots, [64], jobs=1), [0, 0, 1, 1])


def test_a_table_lists_plots_and_the_rest_of_their_folder_is_unlabelled(sorted_plots, tmp_path):
    table = tmp_path / "labels.csv"
    rows = [f"{sorted_plots}/pulsars/time.png,1", f"{sorted_plots}/nonpulsars/time.png,0"]
    table.write_text("\n".join(["path,label", *rows]))
    data = load_plots(table, [64], [str(sorted_plots)], jobs=1)
    assert_shows_its_pulsars(data, [0, 1, UNLABELLED, UNLABELLED])


def test_a_picture_of_another_kind_than_its_set_is_named_and_left_out(
    sorted_plots, tmp_path, caplog
):
    panel = Image.fromarray(np.uint8(100 + 9 * next(iter(examples(1)))[0].subints))
    plot = (sorted_plots / "pulsars/time.png").read_bytes()
    for name, plots in {"panels": 1, "plots": 2}.items():
        (folder := tmp_path / name / "pulsars").mkdir(parents=True)
        for index in range(3):
            path = folder / f"{index}.png"
            path.write_bytes(plot) if index < plots else panel.save(path)
        assert len(load_plots(folder.parent, [64], jobs=1).labels) == 2
    assert "panels/pulsars/0.png: a whole plot among" in caplog.text
    assert "plots/pulsars/2.png: a picture, but not a fold's plot" in caplog.text


def test_the_plot_of_a_labelled_fold_does_not_come_back_unlabelled(sorted_plots, tmp_path):
    labels = write_folds(tmp_path / "folds", 3)
    (tmp_path / "plots").mkdir()
    for name in ("0.png", "new.png"):
        (tmp_path / "plots" / name).write_bytes((sorted_plots / "pulsars/time.png").read_bytes())
    assert len(load_plots(labels, [64], [str(tmp_path / "plots")], jobs=1).unlabelled) == 1
