import os
from xml.etree import ElementTree

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image
from scoring_kit import fold, write_beam, write_fold, write_tar

from psrvet import Candidate, plot
from psrvet.drawing import batches
from psrvet.drawing.facts import facts_of
from psrvet.drawing.layout import draw
from psrvet.drawing.panels import lay_out
from psrvet.drawing.plot import diagnostic_page, save_page
from psrvet.drawing.svg import to_svg
from psrvet.files.discovery import find
from psrvet.files.locations import load
from psrvet.physics.dispersion import dispersion_delay


def spike(nbin, at, rows=8):
    panel = np.random.default_rng(0).normal(0, 0.01, (rows, nbin))
    panel[:, at] += 1
    return panel


@pytest.mark.parametrize(("nbin", "at"), [(32, 0), (50, 49), (1024, 333)])
def test_pulse_stands_at_phases_one_half_and_three_halves_in_every_panel(nbin, at):
    candidate = Candidate(
        subints=spike(nbin, at), subbands=spike(2 * nbin, 2 * at), freqs=np.arange(1400, 1408),
        period=1, dm=10,
    )  # fmt: skip
    panels = lay_out(candidate, 128)
    for values in (
        panels.profile.lines[0].y,
        panels.subints.image.sum(0),
        panels.subbands.image.sum(0),
    ):
        first, second = np.split(values, 2)
        assert np.array_equal(first, second)
        assert (first.argmax() + 0.5) / len(first) == pytest.approx(0.5, abs=0.02)


def test_start_and_low_frequency_are_at_the_bottom_of_the_image_file(tmp_path):
    panel = np.random.default_rng(0).normal(0, 0.01, (8, 16))
    panel[:4, 3:7] += 1
    freqs = np.linspace(1500, 1200, 8)
    candidate = Candidate(subints=panel, subbands=panel[::-1], freqs=freqs, period=1, dm=10)
    save_page(diagnostic_page(candidate, ""), tmp_path / "plot.png")
    grey = np.asarray(Image.open(tmp_path / "plot.png").convert("L"))[::-1]
    for (left, bottom, width, height), _ in draw(candidate).images:
        lower, upper = np.split(grey[bottom : bottom + height, left : left + width], 2)
        assert lower.mean() < upper.mean() - 40


def test_frequency_ticks_follow_a_gap_in_the_band():
    freqs = [100, 200, 300, 1000]
    candidate = Candidate(subints=spike(8, 0), subbands=spike(8, 0, 4), freqs=freqs, period=1)
    ticks = {text: place for place, text in lay_out(candidate, 128).subbands.y.ticks}
    assert (ticks["200"], ticks["1000"]) == (1.5 / 4, 3.5 / 4)


def test_dm_curve_peaks_at_the_true_dm_and_marks_the_folded_one():
    freqs, phase = np.linspace(300, 400, 16), np.arange(64) / 64
    offset = (phase - 0.5 - dispersion_delay(5, freqs)[:, None] + 0.5) % 1 - 0.5
    subbands = np.exp(-0.5 * (offset / 0.02) ** 2) + spike(64, [], 16)
    candidate = Candidate(subints=subbands, subbands=subbands, freqs=freqs, period=1, dm=200)
    panel = lay_out(candidate, 128).dm_curve
    dm_at = np.poly1d(np.polyfit(*zip(*((x, float(t)) for x, t in panel.x.ticks), strict=True), 1))
    marker, curve = panel.lines
    assert dm_at(marker.x) == pytest.approx(200)
    assert dm_at(curve.x[curve.y.argmax()]) == pytest.approx(205, abs=1.5)


def test_zapped_row_is_blank_and_a_burst_does_not_bleach_the_pulse():
    panel = spike(64, 5, rows=32)
    panel[3], panel[10, 40] = 7, 1e6
    candidate = Candidate(subints=panel, profile=spike(64, 5)[0], period=1)
    image = lay_out(candidate, 128).subints.image
    assert not image[3].any()
    assert np.median(image[:, 31:33].max(1)) > 55


@given(
    rows=st.integers(1, 140),
    bands=st.integers(0, 70),
    nbin=st.integers(2, 600),
    scale=st.sampled_from([0, 1e-30, 1, 1e30]),
    dm=st.sampled_from([None, -3, 0, 50]),
    tile=st.booleans(),
)
def test_any_fold_gives_a_well_formed_picture_within_its_frame(rows, bands, nbin, scale, dm, tile):
    rng = np.random.default_rng(0)
    band = {"subbands": scale * rng.random((bands, nbin)), "freqs": 400 + np.arange(bands)}
    subints = scale * rng.random((rows, nbin))
    drawing = draw(
        Candidate(subints=subints, period=0.1, dm=dm, **band if bands else {}), tile=tile
    )
    for _, points in drawing.strokes:
        assert ((points >= 0) & (points <= (drawing.width, drawing.height))).all()
    for box, image in drawing.images:
        assert image.shape[1] <= box.width, "a sharp pulse could fall between two pixels"
    assert len(ElementTree.fromstring(to_svg(drawing)).findall("{*}image")) == 1 + (bands > 0)


@given(ra=st.floats(0, 360), dec=st.floats(-90, 90))
def test_position_reads_back_in_astropy(ra, dec):
    assume(ra or dec)
    facts = dict(facts_of(fold(ra=ra, dec=dec)))
    shown = SkyCoord(facts["RA"], facts["Dec"], unit=("hourangle", "deg"))
    assert shown.separation(SkyCoord(ra, dec, unit="deg")).arcsec < 0.1


def test_zero_zero_is_not_shown_as_a_position():
    assert not {"RA", "Dec"} & dict(facts_of(fold(ra=0, dec=0))).keys()


def test_position_just_short_of_a_round_one_carries_over():
    facts = dict(facts_of(fold(ra=359.9999999, dec=-0.4999999)))
    assert (facts["RA"], facts["Dec"]) == ("00:00:00.00", "-00:30:00.0")


def test_plot_states_the_numbers_and_the_evidence_and_keeps_names_as_text(tmp_path):
    title = r"$\frac$--><img src=x onerror=alert(1)>"
    save_page(
        diagnostic_page(fold(3, period=0.0893, source="$x^$\0"), title), tmp_path / "plot.svg"
    )
    text = (tmp_path / "plot.svg").read_text()
    for words in ("89.3 ms", "80.00 pc/cm", "strong", "of the time", "of the band", r"$\frac$"):
        assert words in text
    assert "<img" not in text


def test_namesakes_and_tar_members_get_their_own_plots_inside_the_folder(cli, tmp_path):
    first, _ = (write_fold(tmp_path / "in" / beam / "c.npz") for beam in "ab")
    write_tar(tmp_path / "in" / "t.tar.gz", {"../../../c.npz": first}, "w:gz")
    (tmp_path / "in" / "a" / "bad.pfd").write_bytes(b"nothing")
    (prestos := tmp_path / "in" / "a" / "c.npz.png").write_bytes(b"theirs")
    outcome = cli("plot", tmp_path / "in", "-o", tmp_path / "in", "-j", 2)
    assert outcome.status == 1
    assert "bad.pfd" in outcome.err
    expected = ["a/c.npz", "b/c.npz", "t.tar.gz.plots/up/up/up/c.npz"]
    assert sorted(outcome.out.split()) == [f"{tmp_path}/in/{name}.psrvet.png" for name in expected]
    assert {Image.open(path).format for path in outcome.out.split()} == {"PNG"}
    assert prestos.read_bytes() == b"theirs"


def test_several_candidates_into_one_image_make_a_contact_sheet(cli, tmp_path):
    write_beam(tmp_path / "beam", 3)
    assert cli("plot", tmp_path / "beam", "-o", tmp_path / "sheet.svg").status == 0
    text = (tmp_path / "sheet.svg").read_text()
    assert text.count("<image") == 6
    assert all(f"c00{n}.npz" in text for n in range(3))


def test_plot_never_replaces_a_candidate(cli, tmp_path):
    first, second = write_beam(tmp_path, 2)
    before = first.read_bytes()
    assert cli("plot", "-o", first, second).status == 2
    assert first.read_bytes() == before


def test_every_real_format_is_drawn(shared_data):
    folders = ["pfd", "phcx", "psrfits", "pulsarx", "riptide", "timer"]
    locations = list(find([shared_data / "samples" / name for name in folders]))
    assert len(locations) > 40
    for location in locations:
        assert np.ptp(draw(load(location)).images[0][1]) > 30, location


def test_the_png_and_the_matplotlib_figure_show_the_same(cli, tmp_path):
    cli("plot", write_fold(tmp_path / "c.npz", 2), "-o", tmp_path / "quick.png")
    plot(tmp_path / "c.npz").savefig(tmp_path / "figure.png")
    quick, figure = (
        np.ravel(Image.open(tmp_path / name).convert("L").reduce(8))
        for name in ("quick.png", "figure.png")
    )
    assert np.corrcoef(quick, figure)[0, 1] > 0.98


def test_a_fold_that_kills_its_worker_costs_one_plot(cli, tmp_path, monkeypatch):
    def load_or_die(location):
        return os._exit(1) if "c001" in location else load(location)

    monkeypatch.setattr(batches, "load", load_or_die)
    write_beam(tmp_path / "beam", 4)
    outcome = cli("plot", tmp_path / "beam", "-o", tmp_path / "plots", "-j", 2)
    assert outcome.status == 1 and "c001.npz: its worker died" in outcome.err
    assert len(list((tmp_path / "plots").iterdir())) == 3
