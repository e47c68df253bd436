import numpy as np
import pytest
from image_kit import panel, write_folds
from PIL import Image

from psrvet.errors import PsrvetError
from psrvet.tables.image_labels import read_image_labels
from psrvet.tables.labels import UNLABELLED
from psrvet.training.images.data import load_plots

LABELS = [0, 0, 1, 1]


@pytest.fixture
def stacks():
    """8-bit time-phase and frequency-phase images of two non-pulsars, then two pulsars."""
    rng = np.random.default_rng(0)
    images = [[panel(rng, 30 * label, phase=0.25) for label in LABELS] for _ in range(2)]
    return np.rint(100 + 12 * np.array(images)).astype(np.uint8)


@pytest.fixture
def expected(stacks, tmp_path):
    np.savez(tmp_path / "set.npz", subints=stacks[0], subbands=stacks[1], labels=LABELS)
    return load_plots(tmp_path / "set.npz", [64])


def save_picture(path, image, size=None, mode="L"):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(image[::-1])
    picture.resize(size or picture.size, Image.Resampling.NEAREST).convert(mode).save(path)


def assert_same(found, expected):
    assert found.labels.tolist() == LABELS
    assert all(shown.all() for shown in found.shown.values())
    for key, stack in expected.stacks.items():
        np.testing.assert_allclose(found.stacks[key], stack, atol=0.01)


def test_a_stack_shows_its_pulsars(expected):
    stripes = expected.stacks["subbands", 64][:, :, 32].mean(axis=1)
    assert stripes[2:].min() > 0.35 > 0.2 > stripes[:2].max()


@pytest.mark.parametrize(
    "layout",
    ["{kind}/c{n}_sub{plot}.png", "Sub-{plot}/{kind}/c{n}.PNG", "{kind}/sub{plot}/c{n}.tif"],
)
@pytest.mark.parametrize("dark", [False, True])
def test_a_sorted_folder_of_pictures_equals_the_stack(layout, dark, stacks, expected, tmp_path):
    for plot, stack in zip(["ints", "bands"], stacks, strict=True):
        for n, image in enumerate(stack):
            name = layout.format(kind=["nonpulsars", "pulsars"][LABELS[n]], n=n, plot=plot)
            save_picture(tmp_path / "set" / name, 255 - image if dark else image, mode="RGB")
    assert_same(load_plots(tmp_path / "set", [64]), expected)


@pytest.mark.parametrize("arrange", [np.asfortranarray, lambda s: s[..., None].astype(">f8")])
def test_npy_stacks_in_sorted_folders_equal_the_stack(arrange, stacks, expected, tmp_path):
    for kind, rows in {"noise": slice(2), "pulsars": slice(2, 4)}.items():
        (tmp_path / "set" / kind).mkdir(parents=True)
        for name, stack in zip(["time", "freq"], stacks, strict=True):
            np.save(tmp_path / "set" / kind / f"{name}.npy", arrange(stack[rows]))
    assert_same(load_plots(tmp_path / "set", [64]), expected)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("subints,subbands,label,group", "{n}a.png,{n}b.png,{label},J{label}"),
        (
            "My plots\nLabel;Path;Group",
            "{label};{n}_time.png;J{label}\n{label};{n}_freq.png;J{label}",
        ),
    ],
)
def test_a_table_of_pictures_equals_the_stack(header, row, stacks, expected, tmp_path):
    for n in range(4):
        for name, plot in {"a": 0, "b": 1, "_time": 0, "_freq": 1}.items():
            save_picture(tmp_path / f"{n}{name}.png", stacks[plot, n])
    rows = [row.format(n=n, label=label) for n, label in enumerate(LABELS)]
    (tmp_path / "list.csv").write_text("\n".join([header, *reversed(rows)]))
    found = load_plots(tmp_path / "list.csv", [64])
    assert_same(found, expected)
    assert found.groups.tolist() == ["J0", "J0", "J1", "J1"]


def test_large_pictures_of_unequal_sizes_keep_their_stripe(stacks, tmp_path):
    for n, size in enumerate([(600, 800), (611, 790), (598, 803), (40, 30)]):
        kind = ["rfi", "pulsars"][LABELS[n]]
        save_picture(tmp_path / kind / f"{n}_subbands.jpg", stacks[1, n], size)
    data = load_plots(tmp_path, [48])
    stripes = data.stacks["subbands", 48][:, :, 24].mean(axis=1)
    assert stripes[data.labels == 1].min() > 1.5 * stripes[data.labels == 0].max()
    assert data.shown["subbands"].all()
    assert not data.shown["subints"].any()


def test_a_broken_picture_is_named_and_the_rest_are_read(stacks, tmp_path, caplog):
    save_picture(tmp_path / "pulsars" / "good.png", stacks[0, 3])
    (tmp_path / "pulsars" / "bad.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    assert load_plots(tmp_path, [48]).labels.tolist() == [1]
    assert "bad.png: not a readable image" in caplog.text


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({}, "needs an array named labels"),
        ({"labels": [0, 1]}, "2 labels for 4 images"),
        ({"labels": [0, 1, 2, 1]}, "unknown label '2'"),
        ({"labels": np.array([0, 1, {}, 1])}, "allow_pickle"),
        ({"labels": LABELS, "subbands": np.zeros((3, 8, 8))}, "different numbers"),
    ],
)
def test_a_faulty_stack_is_refused_with_its_cause(arrays, cause, stacks, tmp_path):
    np.savez(tmp_path / "set.npz", subints=stacks[0], **arrays)
    with pytest.raises(PsrvetError, match=f"set.npz.*{cause}"):
        load_plots(tmp_path / "set.npz", [48])


def test_plots_beside_folds_are_not_taken_for_panel_images(stacks, tmp_path):
    write_folds(tmp_path / "pulsars", 2).unlink()
    save_picture(tmp_path / "pulsars" / "0.png", stacks[0, 0])
    (tmp_path / "list.csv").write_text("path,label\npulsars/0.png,1")
    assert read_image_labels(tmp_path) == []
    assert read_image_labels(tmp_path / "list.csv") == []


def test_unlabelled_data_join_in_but_never_repeat_a_labelled_fold(stacks, tmp_path):
    labels = write_folds(tmp_path / "old", 3)
    write_folds(tmp_path / "new", 2)
    np.save(tmp_path / "stack.npy", stacks[0])
    data = load_plots(labels, [48], [str(tmp_path / name) for name in ("old", "new", "stack.npy")])
    assert data.labels.tolist() == [1, 0, 0] + [UNLABELLED] * 6
