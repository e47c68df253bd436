"""The report and the shortlist on a phone, on paper and in the dark."""

import io
import shutil
import subprocess

import numpy as np
import pytest
from browser_kit import launch_chromium
from PIL import Image
from playwright.sync_api import sync_playwright
from report_kit import shortlist_of, write_epochs, write_rows

from psrvet.review.report import write_report
from psrvet.review.shortlist import shortlist_page

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

NAME = "L168045_SAP1_BEAM10_DM15.66_Z0_ACCEL_Cand_8"
BOXES = """selector => [...document.querySelectorAll(selector)].map(each => ({
    ...each.getBoundingClientRect().toJSON(), text: each.textContent,
    frame: (each.ownerSVGElement ?? document.body).getBoundingClientRect().toJSON(),
    letters: parseFloat(getComputedStyle(each).fontSize)
        * (each.getScreenCTM ? Math.hypot(each.getScreenCTM().a, each.getScreenCTM().b) : 1),
}))"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    far = {"path": "far.npz", "score": 0.9, "period": 0.00151, "dm": 1234.5, "snr": 12}
    failure = {"path": f"{NAME * 2}.pfd", "error": "truncated"}
    tables = [*write_epochs(folder, NAME), write_rows(folder / "more.csv", [far, failure])]
    Image.new("RGB", (1400, 1000), "red").save(folder / "night0" / "beam12" / f"{NAME}.png")
    write_report(tables, folder / "report.html", top=3)
    return folder / "report.html"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def page(browser, report):
    with browser.new_page() as page:
        page.goto(report.as_uri())
        yield page


@pytest.mark.parametrize("width", [390, 700, 950, 1280, 1920])
def test_nothing_is_cut_off_or_too_small_to_read_at_any_width(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == width
    names = page.evaluate(BOXES, ".file, .name")
    assert len(names) > 10
    assert max(name["height"] for name in names) < 65, "three lines at most"
    words = page.evaluate(BOXES, "svg text")
    assert len(words) > 80
    for word in words:
        assert word["letters"] >= 10, word
        assert word["frame"]["left"] - 1 <= word["left"], word
        assert word["right"] <= word["frame"]["right"] + 1, word
        assert word["frame"]["top"] - 1 <= word["top"], word
    for box in page.evaluate(BOXES, "td, img, svg, dd"):
        assert box["right"] <= width, box


def test_the_shortlist_fits_a_phone_and_follows_its_dark_mode(page, tmp_path):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.set_content(shortlist_page(shortlist_of(tmp_path), {}))
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert min(word["letters"] for word in page.evaluate(BOXES, "svg text")) >= 10
    picture = page.locator(".observing").screenshot()
    assert np.median(Image.open(io.BytesIO(picture)).convert("L")) < 60


def test_original_stands_beside_our_plot_where_there_is_room(page):
    page.set_viewport_size({"width": 1920, "height": 1000})
    ours, original = (page.locator(name).first.bounding_box() for name in (".plot", "img"))
    assert original["x"] > ours["x"] + ours["width"] and abs(original["y"] - ours["y"]) < 5
    assert page.evaluate("document.images[0].naturalWidth") == 1400


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext on PATH")
@pytest.mark.parametrize("folded", [False, True])
def test_printed_text_has_the_contents_the_epochs_and_every_member(page, folded):
    for summary in page.locator("summary").all() if folded else ():
        summary.click()
    printed = subprocess.check_output(["pdftotext", "-raw", "-", "-"], input=page.pdf())
    text = "".join(printed.decode().split())
    assert text.count("6folds,3beams,2epochs") == 2, "in the contents, and with the signal"
    for night, beam in np.ndindex(2, 3):
        assert f"night{night}/beam{(12, 13, 17)[beam]}/{NAME}.npz" in text
    assert "60030.2500" in text and f"{NAME * 2}.pfd:truncated" in text


@pytest.mark.parametrize("mode", ["preferred", "automatic", "forced colours"])
def test_lines_and_words_show_in_a_browsers_dark_mode(page, mode):
    def grey(selector):
        picture = page.locator(selector).first.screenshot()
        return np.asarray(Image.open(io.BytesIO(picture)).convert("L"), int)

    by_day = grey(".plot")
    page.emulate_media(color_scheme="dark", forced_colors="active" if "forced" in mode else "none")
    if mode == "automatic":
        session = page.context.new_cdp_session(page)
        session.send("Emulation.setAutoDarkModeOverride", {"enabled": True})
    words, plot = grey(".facts"), grey(".plot")
    assert np.median(words) < 60 and words.max() > 180
    # The profile and the DM curve, inside their frames.
    for curve in (np.s_[15:140, 70:390], np.s_[15:140, 490:810]):
        assert np.median(plot[curve]) - plot[curve].min() > 150
        assert np.abs(plot[curve] - by_day[curve]).max() < 10
