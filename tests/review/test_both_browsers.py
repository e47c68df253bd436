"""No key is taken for another, in either browser. The signals of `table` are abd, c, g, f and e."""

import sqlite3
import time
from contextlib import ExitStack, closing

import pytest
from browser_kit import FIREFOX, firefox_tab
from page_kit import PATIENT, box_of, click, drag, keys, says, settled, texts, tile_names
from PIL import Image
from review_kit import (
    ROWS,
    open_labelling,
    running_app,
    serving,
    stored_labels,
    write_beams,
    write_survey,
)

from psrvet.labels import store
from psrvet.labels.events import Label
from psrvet.labels.labelling import Asker

REACTION_SECONDS = 0.75


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    """One for all the tests, since Firefox takes seconds to open another."""
    if request.param == "chromium":
        opened = request.getfixturevalue("browser").new_page()
    elif FIREFOX:
        opened = firefox_tab(tmp_path_factory.mktemp("firefox"))
    else:
        pytest.skip("needs firefox-esr or firefox on PATH")
    with opened as page:
        page.set_viewport_size({"width": 1024, "height": 640})
        yield page


@pytest.fixture
def visit(tab):
    with ExitStack() as apps:

        def show(table):
            tab.goto(apps.enter_context(serving(apps.enter_context(running_app(table)))))
            tab.evaluate(PATIENT)
            says(tab, "#position", "1 of")
            settled(tab)
            return tab

        yield show
        tab.goto("about:blank")


@pytest.fixture
def page(visit, table):
    return visit(table)


def test_key_judges_the_signal_and_the_card_shows_an_exception(page, table):
    says(page, "#scope", "5 signals, 7 folds, and 1 lone fold")
    keys(page, "Shift+S", "Home", "n", "Home")
    assert stored_labels(table) == dict.fromkeys("abd", "NOISE")
    keys(page, "m", "End", "r", "Escape", "w", "Home")
    assert stored_labels(table) == {"a": "T2_CAND", "b": "T2_CAND", "d": "RFI"}
    says(page, ".opinions", "ann: weak signal")
    says(page, ".opinions", "1 exception (1 RFI)")
    click(page, ".opinions button")
    assert stored_labels(table) == dict.fromkeys("abd", "T2_CAND")


def test_checkbox_gives_up_the_keys_and_a_page_is_counted_before_it_is_rfi(page, table):
    keys(page, "g")
    click(page, "[name=hide_rfi]")
    keys(page, "a", "ArrowRight", " ", "r")
    says(page, "#question", "Among them: 1 known pulsar and 3 passing folds")
    keys(page, "Enter")
    assert tile_names(page) == list("acgfh")
    assert stored_labels(table) == dict.fromkeys("abdfgh", "RFI")


# Both are stamped now, however long a busy machine takes to deliver the second.
BOUNCE = """async (key) => {
    for (const press of [0, 1].map(() => new KeyboardEvent("keydown", { key, bubbles: true }))) {
        document.body.dispatchEvent(press);
        await new Promise(requestAnimationFrame);
    }
}"""


def test_spared_tile_outlasts_a_double_press(page, table):
    keys(page, "g", "a", " ")
    page.evaluate(BOUNCE, "w")
    settled(page)
    says(page, "#progress", "5 of 8")
    assert stored_labels(table) == dict.fromkeys("cefgh", "T2_CAND")


def test_page_of_failing_folds_needs_no_question(visit, tmp_path):
    keys(visit(table := write_survey(tmp_path, ROWS[5:])), "g", "a", "n")
    assert stored_labels(table) == dict.fromkeys("fgh", "NOISE")


@pytest.mark.parametrize("by_mouse", [False, True])
def test_typing_in_the_queue_menu_is_no_label(page, table, by_mouse):
    page.evaluate("() => document.querySelector('[name=order]').focus()")
    if by_mouse:
        click(page, "[name=order]")
    keys(page, *"best", "Enter")
    assert (texts(page, "[name=order]"), stored_labels(table)) == (["best"], {})
    keys(page, "s")
    assert stored_labels(table) == {"a": "T1_CAND"}


def test_enter_that_is_held_on_a_label_button_labels_once(page, table):
    page.evaluate("() => document.querySelector('[data-key=r]').focus()")
    for _ in range(4):
        page.keyboard.down("Enter")
        settled(page)
    page.keyboard.up("Enter")
    assert stored_labels(table) == dict.fromkeys("abd", "RFI")


def test_escape_does_what_the_bar_says_and_marks_wait_outside_a_signal(page, table):
    keys(page, "g", "ArrowRight", " ", "Home", " ", "m")
    says(page, "#scope", "Esc leaves the signal")
    keys(page, " ")
    says(page, "#scope", "Esc clears the marks")
    keys(page, "Escape", "Escape")
    assert tile_names(page, ".marked") == ["a", "c"]


def test_redo_is_refused_once_another_tab_has_labelled(page, table):
    keys(page, "ArrowRight", "s", "u")
    open_labelling(table).label([2], Label.NOISE, Asker("another"))
    keys(page, "y")
    says(page, "#last", "Not redone")
    assert stored_labels(table) == {"c": "NOISE"}


def test_folder_is_that_of_the_candidate_beside_its_original(visit, tmp_path):
    table = write_survey(tmp_path, ROWS[:3])
    (tmp_path / "other").mkdir()
    (tmp_path / "beam/c.npz").rename(tmp_path / "other/c.npz")
    table.write_text(table.read_text().replace("beam/c.npz", "other/c.npz"))
    for picture in ("beam/a.png", "other/c.png"):
        Image.new("RGB", (400, 300), "red").save(tmp_path / picture)
    says(page := visit(table), ".original", "a.png")
    keys(page, "ArrowRight")
    says(page, ".original", "c.png")
    assert texts(page, "aside .path") == [f"{tmp_path}/other/"]


def test_box_is_counted_and_named_and_a_search_looks_at_every_fold(page, table):
    keys(page, "p")
    drag(page, 0.01, 0.3, 0.99, 0.999)
    keys(page, "n")
    says(page, "#question", "Among them: 1 known pulsar and 5 passing folds")
    keys(page, "Escape", "g")
    says(page, "#box", "In the box")
    page.keyboard.type("/beam/")
    says(page, "#position", "1 of 8")
    says(page, "#last", "The box was dropped")
    assert (texts(page, "#box"), stored_labels(table)) == ([], {})


def test_note_outlasts_a_reload_and_a_locked_database(visit, table, monkeypatch):
    monkeypatch.setattr(store, "PATIENCE_SECONDS", 0.05)
    page = visit(table)
    page.keyboard.type("tsure")
    page.reload()
    says(page, "#note", "sure")
    settled(page)
    assert open_labelling(table).opinions(0)[0].note == "sure"
    with closing(sqlite3.connect(table.with_name(store.DEFAULT_NAME))) as db:
        db.execute("BEGIN IMMEDIATE")
        keys(page, "t", "End", "?", "Enter")
        says(page, "#problem", "1 note not saved")
        says(page, "#note-refused", "Not saved yet")
        assert texts(page, "#note") == ["sure?"]
    time.sleep(REACTION_SECONDS)
    keys(page, "s")
    assert open_labelling(table).opinions(0)[0].note == "sure?"


def test_database_that_is_moved_is_named_and_takes_no_label(page, table):
    table.with_name(store.DEFAULT_NAME).rename(table.with_name("moved.sqlite"))
    keys(page, "s")
    says(page, "#problem", "was moved or deleted while the app ran")


OVERFLOWING = """(selector) => [...document.querySelectorAll(selector)]
    .filter((each) => each.scrollWidth > each.clientWidth + 1).length"""


def test_small_window_shows_the_beam_map_and_whole_numbers(visit, tmp_path):
    page = visit(write_beams(tmp_path, (1234, 700, 300), period=0.0123456, dm=1234.5))
    beams, room = box_of(page, ".beams svg"), box_of(page, "main")
    assert beams["height"] > 100 and room["top"] < beams["top"] < beams["bottom"] < room["bottom"]
    click(page, "[name=max_period]")
    page.keyboard.type("1234.567")
    keys(page, "Enter", "m")
    says(page, ".tile .numbers", "S/N 1234.0")
    assert page.evaluate(OVERFLOWING, "[name=max_period], .tile .numbers") == 0
