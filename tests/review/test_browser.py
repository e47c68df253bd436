"""One person in one tab, on a good link. The signals of `table` are abd, c, g, f and e."""

from pathlib import Path

import pytest
from page_kit import drag, keys, many_rows, settled, shows, tile_names
from PIL import Image
from playwright.sync_api import expect
from review_kit import MARKUP, ROWS, open_labelling, stored_labels, write_beams, write_survey
from scoring_kit import start

import psrvet
from psrvet.labels import reading
from psrvet.labels.events import Label
from psrvet.tables.store import read_ranked


def test_keys_label_move_on_undo_and_redo(visits, table):
    page = visits.open(table)
    expect(page.locator(".signal")).to_contain_text("3 folds")
    expect(page.locator(".odds")).to_have_text("log-odds +4.595")
    keys(page, "q")
    for name, key in [("a", "Shift+K"), ("c", "s"), ("e", "4"), ("f", "ArrowRight"), ("g", "w")]:
        shows(page, name)
        keys(page, key)
    shows(page, "h")
    group = dict.fromkeys("abd", "KNOWN_PSR")
    assert stored_labels(table) == group | {"c": "T1_CAND", "e": "RFI", "g": "T2_CAND"}
    keys(page, "u", "u", "u", "u")
    expect(page.locator("#last")).to_have_text("1 signal undone (known): a.npz")
    keys(page, "y", "Shift+U")
    shows(page, "c")
    assert stored_labels(table) == group | {"c": "T1_CAND"}
    expect(page.locator("#progress")).to_have_text("4 of 8 labelled")


def test_held_key_double_click_and_the_end_of_the_queue_label_nothing_more(visits, table):
    page = visits.open(table)
    page.keyboard.down("n")
    shows(page, "c")
    page.keyboard.down("n")
    page.keyboard.up("n")
    page.locator("[data-key=r]").dblclick(delay=100)
    shows(page, "g")
    keys(page, "End", "s", "n")
    expect(page.locator("#last")).to_contain_text("end of the queue")
    assert stored_labels(table) == dict.fromkeys("abd", "NOISE") | {"c": "RFI", "h": "T1_CAND"}
    keys(page, "ArrowLeft", "w")
    assert stored_labels(table)["h"] == "T2_CAND"


def test_marks_last_until_they_are_labelled_or_cleared(visits, tmp_path):
    page = visits.open(table := write_survey(tmp_path, many_rows(12)))
    keys(page, "q", "g", "a", " ", "Enter", "Escape", "Enter", "g")
    marked = [f"c{n:02}" for n in range(1, 8)]
    assert tile_names(page, ".marked") == marked
    keys(page, "ArrowDown", "ArrowDown")
    expect(page.locator("#position")).to_have_text("9 of 12, 7 marked (7 not on this page)")
    keys(page, "r")
    expect(page.locator("#question")).to_contain_text("Label 7 marked folds as RFI?")
    keys(page, "Escape", "ArrowLeft", "Enter", "s", "g", "Home")
    assert tile_names(page, ".marked") == marked[:-1]
    keys(page, "r", "Enter")
    assert stored_labels(table) == dict.fromkeys(marked, "RFI") | {"c07": "T1_CAND"}
    keys(page, "a", "Escape")
    expect(page.locator("#last")).to_have_text("1 mark cleared")


def test_gallery_shows_the_folds_of_a_signal_and_typing_there_is_no_label(visits, table):
    page = visits.open(table)
    keys(page, "m")
    assert tile_names(page) == list("abd")
    keys(page, "a", " ", "r", "Enter", "Escape")
    shows(page, "a")
    keys(page, "m")
    page.keyboard.type("/J0000 unsrwx")
    expect(page.locator("#empty")).to_be_visible()
    page.get_by_label("Search").fill("g.npz")
    expect(page.locator(".tile:visible .name")).to_have_text(["g.npz"])
    # The field's own cross.
    field = page.get_by_label("Search").bounding_box()
    page.mouse.click(field["x"] + field["width"] - 15, field["y"] + field["height"] / 2)
    expect(page.locator(".tile:visible")).to_have_count(6)
    page.locator(".tile").last.dblclick()
    shows(page, "h")
    assert stored_labels(table) == {"b": "RFI", "d": "RFI"}


def test_box_takes_only_what_is_drawn_and_is_labelled_after_one_question(visits, table):
    page = visits.open(table)
    keys(page, "q", "s")
    page.get_by_label("Lowest DM").fill("20")
    keys(page, "Enter", "p", "r")
    expect(page.locator("#last")).to_contain_text("drag a box")
    # Down over the axis, to where the fold of DM 1 would be. It leaves out those of high DM.
    drag(page, 0.01, 0.5, 0.99, 0.999)
    expect(page.locator("#position")).to_contain_text("of 4 in this box")
    keys(page, "r")
    expect(page.locator("#question")).to_contain_text("Label 3 folds as RFI?")
    keys(page, "Enter", "Escape")
    assert stored_labels(table) == {"a": "T1_CAND"} | dict.fromkeys("bcd", "RFI")
    expect(page.locator("#position")).to_contain_text("of 7")
    expect(page.get_by_label("Lowest DM")).to_have_value("20")


def test_reload_keeps_the_view_filters_place_marks_and_undo(visits, table):
    page = visits.open(table)
    keys(page, "q", "n")
    page.get_by_label("S/N ≥").fill("10")
    keys(page, "Enter", "g", "ArrowRight", " ", "ArrowRight")
    page.reload()
    expect(page.locator("#position")).to_have_text("4 of 6, 1 marked")
    settled(page)
    assert (tile_names(page, ".current"), tile_names(page, ".marked")) == (["d"], ["c"])
    expect(page.get_by_label("S/N ≥")).to_have_value("10")
    keys(page, "u")
    assert stored_labels(table) == {}


def test_note_stays_with_its_label_and_is_exported(visits, table):
    page = visits.open(table)
    page.keyboard.type("tsure? run again\n")
    keys(page, "s", "ArrowLeft")
    expect(page.locator("#note")).to_have_value("sure? run again")
    keys(page, "g")
    page.keyboard.press("t")
    page.keyboard.type("runs")
    keys(page, "Escape")
    assert open_labelling(table).opinions(0)[0].note == "sure? run again"
    assert stored_labels(table) == dict.fromkeys("abd", "T1_CAND")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    assert f"{table.parent}/beam/a.npz,1," in Path(download.value.path()).read_text()


def test_new_ranking_waits_until_it_is_asked_for_and_leaves_the_marks(visits, table):
    (hold := table.with_name("hold")).touch()
    page = visits.open(table)
    keys(page, "q", "r")
    page.get_by_role("button", name="Adapt").click()
    keys(page, "g", "a", " ")
    expect(page.locator("#adapting")).to_contain_text("Step 2 of 3: learning, 25%")
    expect(page.locator("progress")).to_have_attribute("value", "0.25")
    hold.unlink()
    expect(page.locator("#adapting")).to_contain_text("ranked.adapted-1.psrvet")
    assert (tile_names(page), tile_names(page, ".marked")) == (list("abcdefgh"), list("cdefgh"))
    keys(page, "r", "Enter")
    assert stored_labels(table) == dict.fromkeys("acdefgh", "RFI")
    page.get_by_role("button", name="Use this ranking").click()
    expect(page.locator(".tile .name").first).to_have_text("h.npz")

    next_day = visits.open(table)
    expect(next_day.locator("#adapting")).to_contain_text("earlier: ranked.adapted-1.csv")


def test_table_that_is_being_sifted_shows_its_folds_until_the_signals_are_asked_for(visits, table):
    address = visits.app(table, sifted=False)
    shows(page := visits.tab(address), "a")
    expect(page.locator("#position")).to_have_text("1 of 8")
    keys(page, "Shift+R")
    expect(page.locator("#last")).to_contain_text("Not labelled: go to the signals queue")
    keys(page, "s")
    page.request.get(address.replace("/?", "/api/queue?"))  # It ends the sift.
    expect(page.get_by_text("The signals are ready")).to_be_visible()
    shows(page, "b")
    page.get_by_role("button", name="Show the signals").click()
    expect(page.locator("#position")).to_have_text("2 of 6")
    keys(page, "Home", "w")
    assert stored_labels(table) == dict.fromkeys("abd", "T2_CAND")


def test_names_and_header_strings_stay_text(visits, tmp_path):
    table = write_survey(tmp_path, [(MARKUP, *ROWS[0][1:6], {"known": MARKUP})], source=MARKUP)
    open_labelling(table, MARKUP).label([0], None, note=MARKUP)
    page = visits.tab(visits.app(table.rename(tmp_path / f"{MARKUP}.csv"), user=f"{MARKUP}!"))
    for selector in ("#table-name", "#user", "#candidate h1", ".tags", ".details", ".why"):
        expect(page.locator(selector)).to_contain_text(MARKUP)
    expect(page.locator(".opinions p")).to_have_text(MARKUP)
    keys(page, "s")
    expect(page.locator("#last")).to_contain_text(MARKUP)
    keys(page, "g")
    expect(page.locator(".tile")).to_contain_text(MARKUP)
    assert page.locator("img[src]").count() == 0


def test_signal_of_two_tables_shows_its_beams_and_epochs(visits, tmp_path):
    days = enumerate([(40, 25, 12), (30,)])
    tables = [write_beams(tmp_path / f"day{n}", snrs, mjd=60000.5 + n) for n, snrs in days]
    app = visits.enter_context(start("review", *tables, "--port", 0, "--user", "ann"))
    visits.callback(app.terminate)
    shows(page := visits.tab(app.stdout.readline().strip()), "day0_0")
    expect(page.locator("#position")).to_have_text("1 of 1")
    expect(page.locator(".extent")).to_have_text("4 folds, 3 beams, 2 epochs")
    assert {"40", "25", "12"} <= set(page.locator(".beams text").all_text_contents())
    page.get_by_role("button", name="2023-02-26").click()
    settled(page)
    keys(page, "s")
    with reading.stored_labels(read_ranked(tables[1]), reading.databases_of(tables)) as labels:
        assert labels.given(Label.STRONG).tolist() == [True]


def test_what_is_new_can_be_shown_alone_with_its_confirmation(visits, table, tmp_path):
    earlier = write_survey(tmp_path / "earlier", ROWS[:2])
    psrvet.sift(earlier, previous := earlier.with_name("signals.csv"))
    name = next(each for each in psrvet.sift(table).name if each.endswith("_4ms"))
    verdicts = f"name,path,snr,chance,verdict\n{name},again.ar,9.1,2e-7,confirmed\n"
    table.with_name("confirmed.csv").write_text(verdicts)
    app = visits.enter_context(start("review", table, "--port", 0, "--previous", previous))
    visits.callback(app.terminate)
    shows(page := visits.tab(app.stdout.readline().strip()), "a")
    expect(page.locator(".signal h2")).to_contain_text("seen before")
    page.get_by_label("only new").check()
    shows(page, "c")
    expect(page.locator(".signal h2")).to_have_text(f"{name} new confirmed")
    expect(page.locator(".checks")).to_contain_text("S/N 9.1")


def test_original_picture_stands_beside_ours(visits, table):
    Image.new("RGB", (400, 300), "red").save(table.parent / "beam/a.png")
    page = visits.open(table)
    expect(page.locator(".original img")).to_be_visible()
    assert page.locator(".original img").evaluate("image => image.naturalWidth") == 400
    keys(page, "ArrowRight")
    expect(page.locator(".original")).to_be_hidden()
    keys(page, "ArrowLeft", "o")
    expect(page.locator("#candidate .plot")).to_be_hidden()
    keys(page, "o")
    expect(page.locator(".original")).to_be_hidden()


LONG = "J1748-2446_2019-05-27-00:12:33_cfbf00123_ACCEL_200_Cand_00417"
FITS = """(box) => {
    const [own, holder] = [box, box.closest(".name, body")].map((e) => e.getBoundingClientRect());
    return box.scrollWidth <= box.clientWidth + 1 && own.right <= holder.right + 1;
}"""


@pytest.mark.parametrize("width", [1280, 390])
def test_page_fits_and_works_by_touch(visits, tmp_path, width):
    table = write_survey(tmp_path, [(LONG, *ROWS[0][1:]), *ROWS[1:]])
    page = visits.open(table, width=width, height=780, has_touch=True)
    assert page.locator("#candidate .plot text").first.bounding_box()["height"] >= 9
    page.locator("[data-key=s]").tap()
    expect(page.locator("#last")).to_contain_text("1 signal saved as strong")
    assert width < 1280 or page.locator("#last").evaluate(FITS)
    page.locator("[data-view=gallery]").tap()
    settled(page)
    number = page.locator(".tile .name > :last-child").first
    assert number.text_content().endswith("Cand_00417.npz") and number.evaluate(FITS)
    page.locator(".tile .mark").nth(1).tap()
    settled(page)
    page.locator("[data-key=n]").tap()
    settled(page)
    assert stored_labels(table) == dict.fromkeys([LONG, "b", "d"], "T1_CAND") | {"c": "NOISE"}
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("main").bounding_box()["height"] > 500
