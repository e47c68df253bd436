import gzip

import numpy as np
import plot_kit as kit
import pytest
from PIL import Image, ImageOps

import psrvet
from psrvet.formats import parse

SUBINTS, SUBBANDS = kit.panels()


def likeness(read, drawn):
    """The correlation of two panels, whatever each row's level."""
    assert read.shape == drawn.shape
    rows = [(each - each.mean(axis=1, keepdims=True)).ravel() for each in (read, drawn)]
    return np.corrcoef(rows)[0, 1]


@pytest.fixture(scope="module")
def prepfold():
    return kit.picture(kit.prepfold(SUBINTS, SUBBANDS))


def assert_is_the_prepfold(fold, least_likeness):
    assert (fold.period, fold.period_bary, fold.dm) == (0.038790961, 0.038792214, 157.024)
    assert likeness(fold.subints, SUBINTS) > least_likeness
    assert likeness(fold.subbands, SUBBANDS) > least_likeness
    assert fold.freqs[[0, -1]] == pytest.approx([1194.5, 1569.5], abs=2)


def test_prepfold_gives_all_that_it_prints(prepfold, tmp_path):
    prepfold.save(tmp_path / "x.png")
    fold = psrvet.read(tmp_path / "x.png")
    assert_is_the_prepfold(fold, 0.995)
    assert (fold.pdot, fold.frame, fold.epoch_fraction) == (-6.85e-10, "topocentric", 0)
    assert (fold.mjd, fold.mjd_bary) == pytest.approx((57216.962417, 57216.966224), abs=1e-5)
    assert (fold.ra, fold.dec) == pytest.approx((276.13337, -0.86966), abs=1e-3)
    assert fold.tobs == pytest.approx(16777216 * 6.4e-5)
    assert fold.from_plot and fold.telescope == "Parkes" and len(fold.fingerprint) == 16
    assert psrvet.score([fold])[0] > 0.9


def transparent(image):
    paper = np.asarray(image).min(axis=2, keepdims=True) == 255
    return Image.fromarray(np.where(paper, 0, np.asarray(image.convert("RGBA"))).astype(np.uint8))


COPIES = {
    "turned left": lambda image: kit.saved(image.rotate(90, expand=True)),
    "turned right": lambda image: kit.saved(image.rotate(-90, expand=True)),
    "jpeg": lambda image: kit.saved(image, "JPEG", quality=60),
    "shrunk": lambda image: kit.saved(image.resize((900, 696), Image.Resampling.LANCZOS)),
    "on a dark desktop": lambda image: kit.saved(ImageOps.expand(image, (500, 40, 90, 600), 20)),
    "no background": lambda image: kit.saved(transparent(image)),
    "negative": lambda image: kit.saved(ImageOps.invert(image)),
    "gif": lambda image: kit.saved(image, "GIF"),
    "16 bits": lambda image: kit.saved(Image.fromarray(np.uint16(image.convert("L")) * 257)),
}


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_reads_as_the_original(prepfold, copy):
    assert_is_the_prepfold(parse(COPIES[copy](prepfold), "x"), 0.95)


def test_postscript_gives_the_exact_cells():
    data = kit.postscript(kit.prepfold(SUBINTS, SUBBANDS))
    assert_is_the_prepfold(parse(gzip.compress(data), "x.ps.gz"), 0.9995)


def test_old_prepfold_has_no_position_and_its_lines_are_higher():
    fold = parse(kit.png(kit.prepfold(SUBINTS, SUBBANDS, old=True)), "x")
    assert (fold.period, fold.dm, fold.pdot, fold.ra) == (0.038790961, 157.024, -6.85e-10, None)


def test_a_time_series_has_a_barycentric_period_and_no_band():
    fold = parse(kit.png(kit.prepfold(SUBINTS, topo="N/A", pdot="N/A")), "x")
    assert (fold.period, fold.frame, fold.pdot) == (0.038792214, "barycentric", -6.86e-10)
    assert fold.subbands is None and fold.dm is None
    assert likeness(fold.subints, SUBINTS) > 0.995


def test_zapped_subbands_stay_constant_through_jpeg():
    subbands = SUBBANDS.copy()
    subbands[5:8] = subbands.min()
    data = kit.saved(kit.picture(kit.prepfold(SUBINTS, subbands)), "JPEG", quality=70)
    assert np.flatnonzero(np.ptp(parse(data, "x").subbands, axis=1) == 0).tolist() == [5, 6, 7]


@pytest.mark.parametrize(("dark", "nbin"), [(False, 64), (True, 128)])
def test_pulsarx_gives_all_that_it_prints(dark, nbin):
    subints, subbands = kit.panels(shape=(27, 16, nbin))
    fold = parse(kit.png(kit.pulsarx(subints, subbands), (1000, 1000), dark=dark), "x")
    assert (fold.period, fold.pdot, fold.dm, fold.snr) == (0.0064945248, 2.72e-9, 55.35, 18.88)
    assert (fold.ra, fold.dec, fold.telescope, fold.beam) == (255, -40, "MeerKAT", "cfbf00413")
    assert fold.pepoch == pytest.approx(60060.2509709, abs=1e-6)
    assert fold.tobs == pytest.approx(167.77, abs=0.05)
    assert fold.freqs[[0, -1]] == pytest.approx([860, 1700], abs=4)
    assert min(likeness(fold.subints, subints), likeness(fold.subbands, subbands)) > 0.95


@pytest.mark.parametrize("colour_map", ["magma", "Greys"])
def test_another_colour_map_keeps_the_pulse_upright(colour_map):
    page = kit.pulsarx(SUBINTS, SUBBANDS, colour_map)
    assert likeness(parse(kit.png(page, (1000, 1000)), "x").subints, SUBINTS) > 0.9


def test_red_noise_does_not_hide_narrow_cells():
    subints, subbands = kit.panels(shape=(32, 16, 128))
    red = np.random.default_rng(0).normal(0, 0.7 * subints.std(), subints.shape).cumsum(axis=1)
    fold = parse(kit.png(kit.pulsarx(subints + red, subbands), (1000, 1000)), "x")
    assert fold.subints.shape == (32, 128)


@pytest.mark.parametrize(("size", "digit"), [((1100, 880), 0.0112), ((850, 1100), 0.008)])
def test_pdmp_is_straightened_by_its_corrections_in_landscape_or_portrait(size, digit):
    freqs = 1582 - 25 * (np.arange(16) + 0.5)
    late = 0.005e-3 / 0.1**2 * 400 * np.linspace(-0.5, 0.5, 32)
    delays = 10 / 2.41e-4 / freqs**2 / 0.1
    subints = kit.panels(60, phases=0.3 + late[:, None], duty=0.03)[0]
    subbands = kit.panels(60, phases=0.3 + delays - delays.mean(), duty=0.03)[1]
    fold = parse(kit.png(kit.pdmp(subints, subbands, digit), size), "x")
    assert (fold.period, fold.dm, fold.snr, fold.tobs) == (0.100005, 90, 36.83, 400)
    assert fold.freqs == pytest.approx(freqs[::-1])
    for panel in (fold.subints, fold.subbands):
        assert np.abs(panel.argmax(axis=1) - 0.3 * 64).max() < 2


@pytest.mark.parametrize("colour_map", ["viridis", "Greys"])
def test_restyled_riptide_gives_all_that_it_prints(colour_map):
    fold = parse(kit.png(kit.restyled_riptide(SUBINTS, colour_map), (1200, 1000)), "x")
    assert (fold.period, fold.dm, fold.snr, fold.mjd) == (1.187976006, 42.5, 27.6, 60030.25)
    assert (fold.ra, fold.dec, fold.tobs, fold.frame) == (255, -40, 168, "barycentric")
    assert likeness(fold.subints, SUBINTS) > 0.95


def test_riptide_runs_down_the_page():
    fold = parse(kit.png(kit.riptide(SUBINTS), (1440, 360)), "x")
    assert (fold.period, fold.dm, fold.snr, fold.mjd) == (1.187976006, 42.5, 27.6, 60030.25)
    assert fold.tobs == pytest.approx(168, rel=0.02)
    assert likeness(fold.subints, SUBINTS) > 0.97
