"""Numbers that contradict each other, sidecars, and pictures that must get no score."""

import io
import sys

import numpy as np
import plot_kit as kit
import pytest
from matplotlib import cbook
from matplotlib.figure import Figure
from PIL import Image

import psrvet
from psrvet.errors import ReadError, UnknownFormatError
from psrvet.formats import parse
from psrvet.formats.plots import extra
from psrvet.formats.plots.whole import is_whole_plot

PANELS = kit.panels()
BESTPROF = """# Input file       =  beam.fil
# Telescope        =  GBT
# Epoch_topo       =  57216.962417024360
# Best DM          =  157.025
# P_topo (ms)      =  {}  +/- 1.2e-05
######################################################
"""


def prepfold(**printed):
    return kit.png(kit.prepfold(*PANELS, **printed))


def pulsarx(**printed):
    return kit.png(kit.pulsarx(*PANELS, **printed), (1000, 1000))


def test_a_period_that_the_other_two_contradict_is_not_used():
    fold = parse(prepfold(topo="33.790961(12)"), "x")
    assert (fold.period, fold.frame) == (0.038792214, "barycentric")


def test_a_long_period_is_borne_out_by_its_centred_label():
    page = prepfold(topo="6171.125(37)", bary="N/A", folded="6171.12537164")
    assert parse(page, "x").period == 6.171125


def test_a_pdot_that_no_search_could_give_is_unknown():
    assert parse(prepfold(bary="N/A", pdot="0.2(3.2)x10-1"), "x").pdot is None


def test_of_two_plots_in_a_picture_neither_is_scored():
    pair = np.tile(kit.picture(kit.prepfold(*PANELS)), (1, 2, 1))
    with pytest.raises(ReadError, match="several plots"):
        parse(kit.saved(Image.fromarray(pair)), "x")


def test_a_blurred_equals_sign_does_not_negate_the_dm():
    assert parse(prepfold(dm="-157.024"), "x").dm == 157.024


def test_a_dm_off_its_axis_and_pdots_that_differ_are_unknown():
    fold = parse(prepfold(dm="757.024", pdot="-6.85(33)x10-7"), "x")
    assert (fold.period, fold.dm, fold.pdot) == (0.038790961, None, None)


def test_pulsarx_dms_that_differ_are_unknown():
    assert parse(pulsarx(dm_title=""), "x").dm == 55.35
    assert parse(pulsarx(dm_title="56.35(21)"), "x").dm is None


def test_a_pulsarx_pdot_whose_exponent_is_overprinted_takes_it_from_f1():
    assert parse(pulsarx(P1="2.72(18)e-"), "x").pdot == 2.72e-9
    assert parse(pulsarx(F1="6.44(43)e-5"), "x").pdot is None


def test_an_unread_topocentric_epoch_is_not_replaced_by_the_barycentric():
    page = kit.prepfold(*PANELS)
    page = [mark for mark in page if "57216.96241702436" not in mark[2:3]]
    fold = parse(kit.png(page), "x")
    assert (fold.mjd, fold.mjd_bary) == (None, 57216.9662239)


def test_a_shrunken_copy_has_the_numbers_of_its_original_or_none():
    image = kit.picture(kit.prepfold(*PANELS))
    original, scored = parse(kit.saved(image), "x"), 0
    for across, quality in zip(range(460, 1000, 45), [90, 60, 30] * 4, strict=True):
        copy = image.resize((across, round(across * 0.773)), Image.Resampling.LANCZOS)
        try:
            fold = parse(kit.saved(copy, "JPEG", quality=quality), "x")
        except ReadError:
            continue
        scored += 1
        for name in ("period", "period_bary", "pdot", "dm", "ra", "dec", "mjd"):
            assert getattr(fold, name) in (None, getattr(original, name))
    assert scored >= 6


def test_pulsarx_takes_the_period_that_the_frequency_bears_out():
    assert parse(pulsarx(title="0.0064845248(60)"), "x").period == 0.0064945248


@pytest.mark.parametrize(
    "make",
    [
        lambda: prepfold(topo="", bary=""),
        lambda: prepfold(topo="33.790961(12)", bary="36.792214(12)"),
        lambda: prepfold(folded="83.79090000"),
        lambda: pulsarx(title="0.0064845248(60)", P0="0.0064745248(60)"),
    ],
)
def test_without_a_period_the_error_says_so(make):
    with pytest.raises(ReadError, match="x: no period"):
        parse(make(), "x")


def test_a_sidecar_gives_the_numbers_unless_it_is_of_another_fold(tmp_path):
    plot, sidecar = tmp_path / "a.pfd.png", tmp_path / "a.pfd.bestprof"
    plot.write_bytes(prepfold())
    sidecar.write_text(BESTPROF.format("38.7909612345"))
    fold = psrvet.read(plot)
    assert (fold.period, fold.dm) == pytest.approx((0.0387909612345, 157.025), rel=1e-12)
    sidecar.write_text(BESTPROF.format("512.5"))
    assert psrvet.read(plot).dm == 157.024
    plot.write_bytes(prepfold(topo="", bary=""))
    assert psrvet.read(plot).period == 0.5125


@pytest.mark.parametrize(
    "kept", [(0, 0, 0.7, 1), (0, 0, 1, 0.6), (0.2, 0, 1, 1), (0, 0.28, 1, 1), (0, 0, 0.5, 1)]
)
def test_a_cropped_plot_is_said_to_be(kept):
    image = kit.picture(kit.prepfold(*PANELS)).crop(
        np.multiply(kept, kit.PREPFOLD_SIZE * 2).tolist()
    )
    with pytest.raises(ReadError, match="a cropped prepfold plot"):
        parse(kit.saved(image), "x")


@pytest.mark.parametrize("grid", [(1, 1), (2, 1), (1, 2), (3, 1)])
def test_a_line_graph_is_no_cropped_plot(grid):
    figure = Figure((7, 5), dpi=80)
    for axes in figure.subplots(*grid, squeeze=False).flat:
        axes.plot(np.random.default_rng(0).normal(size=200).cumsum())
    figure.savefig(file := io.BytesIO(), format="png")
    with pytest.raises(UnknownFormatError, match="not a fold's plot"):
        parse(file.getvalue(), "x")


@pytest.mark.parametrize("size", [(400, 309), (200, 155)])
def test_a_thumbnail_is_said_to_be_too_small(size):
    image = kit.picture(kit.prepfold(*PANELS)).resize(size, Image.Resampling.LANCZOS)
    with pytest.raises(ReadError, match="too small"):
        parse(kit.saved(image), "x")


def test_our_own_plots_are_no_candidates(cli, tmp_path):
    cli("simulate", tmp_path / "folds", "-n", 2)
    assert cli("plot", tmp_path / "folds", "-o", tmp_path / "plots").status == 0
    for path in (tmp_path / "plots").glob("*.png"):
        with pytest.raises(UnknownFormatError, match="not a fold's plot"):
            psrvet.read(path)
    assert path


@pytest.mark.parametrize(
    "make",
    [
        lambda: cbook.get_sample_data("grace_hopper.jpg").read(),
        lambda: kit.saved(Image.new("L", (1, 1))),
        lambda: kit.saved(Image.new("RGB", (3000, 2), "white")),
        lambda: kit.saved(Image.effect_noise((600, 500), 80)),
        lambda: kit.png([(x, x + 0.2, y, y + 0.2) for x in (0.1, 0.4, 0.7) for y in (0.1, 0.5)]),
    ],
)
def test_other_pictures_are_no_candidates(make):
    with pytest.raises(UnknownFormatError, match="not a fold's plot"):
        parse(make(), "x")


def test_truncated_and_enormous_pictures_are_refused():
    with pytest.raises(ReadError, match="truncated"):
        parse(prepfold()[:30_000], "x")
    with pytest.raises(ReadError, match="limit of 50,000,000 pixels"):
        parse(kit.saved(Image.new("1", (8000, 8000))), "x")
    with pytest.raises(ReadError, match="limit of 64 MiB"):
        parse(prepfold() + bytes(64 << 20), "x")


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspng", None)
    extra.can_read_plots.cache_clear()
    yield
    extra.can_read_plots.cache_clear()


def test_without_the_extra_the_error_says_how_to_get_it(no_extra):
    with pytest.raises(ReadError, match=r'pip install "\.\[plots\]"'):
        parse(prepfold(), "x")


def test_a_whole_plot_is_told_from_a_panel_image(tmp_path):
    (tmp_path / "whole.png").write_bytes(prepfold())
    Image.fromarray(kit.coloured(PANELS[0], "gray_r")).resize((640, 480)).save(tmp_path / "a.png")
    assert is_whole_plot(str(tmp_path / "whole.png"))
    assert not is_whole_plot(str(tmp_path / "a.png"))
