import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from review_kit import MARKUP, ROWS, launch_chromium, make_app, serving, stored_labels, write_survey

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def page(browser):
    """A script error, or a request to elsewhere, fails the test."""
    problems = []
    with browser.new_page(viewport={"width": 1300, "height": 700}) as page:
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("console", lambda line: "Security" in line.text and problems.append(line.text))
        yield page
    assert not problems


@pytest.fixture
def visit(page):
    """Open the app for a table. A request for the path `stalled` gets no answer."""
    with ExitStack() as servers:

        def open_app(table, stalled=None):
            page.goto(servers.enter_context(serving(stalling(make_app(table), stalled))))
            return page

        yield open_app
        page.close()  # Or the server would wait for a stalled request.


def stalling(app, path):
    # On the server, since a request can slip past a `page.route` set on an open page.
    async def stall(scope, receive, send):
        if scope["path"] != path:
            return await app(scope, receive, send)
        while (await receive())["type"] != "http.disconnect":
            pass

    return stall


def shows(page, name):
    expect(page.locator("#candidate:not(.loading) h1")).to_have_text(f"{name}.npz")
    expect(page.locator("#candidate svg")).to_be_visible()


def tiles(page, count):
    expect(page.locator("#gallery:visible .tile")).to_have_count(count)
    expect(page.locator(".tile svg")).to_have_count(count)


def test_keys_label_move_on_and_undo(visit, table):
    page = visit(table)
    for name, key in [("a", "Shift+K"), ("c", "s"), ("e", "4"), ("f", "ArrowRight"), ("g", "w")]:
        shows(page, name)
        page.keyboard.press(key)
    shows(page, "h")
    group = dict.fromkeys("abd", "KNOWN_PSR")
    assert stored_labels(table) == group | {"c": "T1_CAND", "e": "RFI", "g": "T2_CAND"}
    page.keyboard.press("u")
    page.keyboard.press("u")
    shows(page, "e")
    assert stored_labels(table) == group | {"c": "T1_CAND"}
    page.reload()
    shows(page, "e")
    expect(page.locator("#progress")).to_have_text("4 of 8 labelled")


def test_candidate_that_was_not_seen_is_not_labelled(visit, table):
    page = visit(table, stalled="/api/candidates/7")
    shows(page, "a")
    page.keyboard.down("n")
    shows(page, "b")
    page.keyboard.down("n")  # Held down, so it repeats.
    page.keyboard.up("n")
    page.keyboard.press("End")
    page.keyboard.press("n")
    expect(page.locator("#last")).to_contain_text("Not labelled")
    assert stored_labels(table) == {"a": "NOISE"}


def test_label_that_was_not_saved_is_reported_and_the_candidate_stays(page, table):
    with serving(make_app(table)) as address:
        page.goto(address)
        shows(page, "a")
    page.keyboard.press("s")
    expect(page.locator("#notice")).to_contain_text("The label was not saved")
    shows(page, "a")
    expect(page.locator("#progress")).to_have_text("0 of 8 labelled")


def test_gallery_labels_the_marked_folds_of_a_group(visit, table):
    page = visit(table)
    shows(page, "a")
    page.keyboard.press("m")
    tiles(page, 3)
    for key in ("a", " ", "r"):
        page.keyboard.press(key)
    expect(page.locator(".tile[data-label=RFI]")).to_have_count(2)
    assert stored_labels(table) == {"b": "RFI", "d": "RFI"}
    page.keyboard.press("Escape")
    shows(page, "a")
    page.keyboard.press("g")
    tiles(page, 8)
    page.locator(".tile").last.dblclick()
    shows(page, "h")


def test_box_in_the_scatter_becomes_the_queue(visit, table):
    page = visit(table)
    shows(page, "a")
    page.keyboard.press("p")
    expect(page.locator("canvas[width]")).to_be_visible()
    box = page.locator("canvas").bounding_box()
    # The upper right corner holds the two slow folds of high DM.
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 5, box["y"] + box["height"] / 2)
    page.mouse.up()
    expect(page.locator("#position")).to_have_text("1 of 2")
    page.keyboard.press("c")
    shows(page, "f")
    page.keyboard.press("Escape")
    expect(page.locator("#position")).to_have_text("6 of 8")


def test_typing_in_a_filter_labels_nothing(visit, table):
    page = visit(table)
    shows(page, "a")
    page.keyboard.press("/")
    page.keyboard.type("g.npz\n")
    shows(page, "g")
    page.get_by_role("button", name="Reset").click()
    shows(page, "a")
    page.keyboard.press("q")
    shows(page, "e")
    assert stored_labels(table) == {}


def test_adapt_ranks_again_and_export_downloads(visit, table):
    page = visit(table)
    shows(page, "a")
    page.keyboard.press("r")
    shows(page, "b")
    page.get_by_role("button", name="Adapt").click()
    expect(page.locator("#notice")).to_contain_text("ranked.adapted-1.psrvet")
    expect(page.locator("#candidate:not(.loading) .score")).to_have_text("0.050")
    page.keyboard.press("s")
    shows(page, "h")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    assert f"{table.parent}/beam/b.npz,1," in Path(download.value.path()).read_text()


def test_names_and_header_strings_stay_text(visit, tmp_path):
    table = write_survey(tmp_path, [(MARKUP, *ROWS[0][1:6], {"known": MARKUP})], source=MARKUP)
    page = visit(table.rename(tmp_path / f"{MARKUP}.csv"))
    for selector in ("#table-name", "#candidate h1", "#candidate .tags", "#candidate .facts"):
        expect(page.locator(selector)).to_contain_text(MARKUP)
    page.keyboard.press("s")
    expect(page.locator("#last")).to_contain_text(MARKUP)
    page.keyboard.press("g")
    expect(page.locator(".tile")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
