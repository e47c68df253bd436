"""Two tabs, two people, and links that are slow or break."""

import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest
from page_kit import keys, many_rows, settled, shows, tile_names
from playwright.sync_api import expect
from review_kit import ROWS, mine, open_labelling, running_app, serving, stored_labels, write_survey

from psrvet.labels.events import Label
from psrvet.labels.store import DEFAULT_NAME


@pytest.fixture
def table(tmp_path):
    """Each fold is a signal by itself."""
    return write_survey(tmp_path / "survey", [row for row in ROWS if row[0] not in "bd"])


PRESSES = b"POST /api/presses"


def test_second_tab_sees_the_firsts_labels_and_cannot_undo_them(visits, table):
    address = visits.app(table)
    first, second = visits.tab(address), visits.tab(address)
    shows(first, "a")
    shows(second, "a")
    keys(first, "s")
    expect(second.locator("#candidate .verdict")).to_have_text("strong")
    expect(second.locator("#progress")).to_have_text("1 of 6 labelled")
    keys(second, "u")
    expect(second.locator("#last")).to_contain_text("Nothing to undo")
    assert stored_labels(table) == {"a": "T1_CAND"}


def test_two_people_see_their_disagreement_and_settle_it(visits, table):
    ann, bob = visits.open(table), visits.tab(visits.app(table, user="bob"))
    keys(ann, "s")
    expect(bob.locator(".opinions")).to_contain_text("ann: strong")
    keys(bob, "r")
    ann.get_by_role("button", name="1 disputed").click()
    shows(ann, "a")
    expect(ann.locator("#candidate .badges")).to_have_text("strongothers: RFI")
    expect(ann.locator("#position")).to_have_text("1 of 1")
    keys(bob, "ArrowLeft", "s")
    expect(ann.locator("#disputes")).to_be_hidden()
    assert stored_labels(table) == stored_labels(table, "bob") == {"a": "T1_CAND"}


@pytest.fixture
def relay(visits, table):
    return visits.relay(table)


@pytest.fixture
def page(visits, relay):
    shows(page := visits.tab(relay.address), "a")
    return page


def test_answer_that_is_cut_off_repeats_nothing_and_is_not_called_unsaved(page, relay, table):
    keys(page, "s")
    relay.cuts, relay.cuts_left = PRESSES, 3
    keys(page, "r")
    expect(page.locator("#last")).to_have_text("1 signal saved as RFI: c.npz")
    relay.cuts_left = 3
    keys(page, "u")
    assert (relay.cuts_left, stored_labels(table)) == (0, {"a": "T1_CAND"})
    expect(page.locator("#problem")).to_be_hidden()


def test_hung_server_shows_and_no_undo_fires_later(page, relay, table):
    keys(page, "s", "r")
    page.evaluate("() => { window.setTimeout = window.usualTimeout }")
    relay.holds = b"/api/"
    for _ in range(2):
        page.keyboard.press("u")
    expect(page.locator("#problem")).to_contain_text("An undo not confirmed. The server does not")
    page.keyboard.press("n")
    expect(page.locator("#last")).to_have_text("Not labelled: the server does not answer")
    page.wait_for_timeout(4000)
    relay.holds = None
    expect(page.locator("#problem")).to_be_hidden()
    settled(page)
    assert stored_labels(table) == {"a": "T1_CAND", "c": "RFI"}


def test_label_is_not_shown_before_it_is_stored_and_typing_meanwhile_is_no_key(page, relay, table):
    relay.holds = PRESSES
    page.keyboard.press("s")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#candidate .badges")).to_have_text("saving…")
    expect(page.locator("#progress")).to_have_text("0 of 6 labelled")
    page.keyboard.type("/run")
    relay.holds = None
    settled(page)
    assert stored_labels(table) == {"a": "T1_CAND"}


def test_plot_that_has_not_come_cannot_be_labelled(visits, relay, table):
    relay.holds = b"/api/candidates/5"
    shows(page := visits.tab(relay.address), "a")
    keys(page, "q")
    page.keyboard.press("End")
    page.keyboard.press("n")
    expect(page.locator("#last")).to_contain_text("Not labelled: the plot")
    # Nor does its coming turn a note into label keys.
    page.keyboard.type("tno ")
    relay.holds = None
    shows(page, "h")
    page.keyboard.type("runs\n")
    settled(page)
    assert open_labelling(table).opinions(5)[0].note == "no runs"
    assert stored_labels(table) == {}


def test_slow_link_drops_no_key(visits, tmp_path):
    relay = visits.relay(table := write_survey(tmp_path, many_rows(14)))
    page = visits.tab(relay.address)
    keys(page, "q")
    relay.holds = PRESSES
    for n in range(14):
        shows(page, f"c{n:02}")
        page.keyboard.press("rn"[n % 2])
    expect(page.locator("#saving")).to_have_text("14 saving…")
    relay.holds = None
    settled(page)
    assert stored_labels(table) == {f"c{n:02}": ("RFI", "NOISE")[n % 2] for n in range(14)}


def test_refused_label_is_reported_until_one_is_saved_and_its_fold_comes_back(visits, table):
    page = visits.open(table)
    with closing(sqlite3.connect(table.with_name(DEFAULT_NAME))) as db:
        db.execute("CREATE TRIGGER t BEFORE INSERT ON folds BEGIN SELECT RAISE(FAIL, 'full'); END")
        keys(page, "s")
        expect(page.locator("#problem")).to_contain_text("1 label not saved")
        db.execute("DROP TRIGGER t")
    shows(page, "a")
    page.wait_for_timeout(750)
    keys(page, "s")
    expect(page.locator("#problem")).to_be_hidden()
    assert stored_labels(table) == {"a": "T1_CAND"}


def test_expired_token_says_so(visits, table):
    with running_app(table) as app, serving(app) as address:
        shows(page := visits.tab(address), "a")
    page.keyboard.press("s")
    with running_app(table, token="another") as app, serving(app, urlsplit(address).port):
        expect(page.locator("#problem")).to_contain_text("1 label not confirmed. This page's token")
    assert stored_labels(table) == {}


def test_adapt_is_followed_through_failed_polls_and_can_be_cancelled(page, relay, table):
    table.with_name("hold").touch()
    keys(page, "r")
    relay.cuts, relay.cuts_left = b"/api/news", 4
    page.get_by_role("button", name="Adapt").click()
    expect(page.locator("#adapting")).to_contain_text("Step 2 of 3: learning")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#adapting")).to_contain_text("cancelled")
    expect(page.get_by_role("button", name="Adapt")).to_be_enabled()


CODES = {"s": "T1_CAND", "r": "RFI", "n": "NOISE", "x": None}
MOVES = ["ArrowRight", "ArrowLeft", "ArrowDown", "Home", "End", "Enter", "Escape", "g", "g", "c"]
MOVES += [" ", " ", "a", "q", "m"]


def selected(page):
    """What a person would take a label key to be for."""
    if "end of the queue" in (place := page.locator("#position").text_content()):
        if page.locator("#candidate").is_visible():
            return []
    elif page.locator("#candidate").is_visible():
        return [page.locator("#candidate h1").text_content().removesuffix(".npz")]
    if not page.locator("#gallery").is_visible() or "not on this page" in place:
        return []
    return tile_names(page, ".marked") or tile_names(page, ".current")


@dataclass
class Press:
    tab: int
    label: str | None
    names: list[str]
    is_signal: bool
    stands: bool = True
    cleared: list[str] | None = None


def outcome(presses):
    """A fold's own label comes before its signal's, but gives way to the signal's first."""
    own, of_signal = {}, {}
    for press in presses:
        if press.cleared is None:
            press.cleared = [
                name for name in press.names if press.is_signal and not of_signal.get(name)
            ]
            press.cleared = [name for name in press.cleared if own.get(name)]
        if press.stands:
            (of_signal if press.is_signal else own).update(dict.fromkeys(press.names, press.label))
            own.update(dict.fromkeys(press.cleared))
    return of_signal | {name: label for name, label in own.items() if label}


@pytest.mark.parametrize("seed", [1, 3])
def test_screen_and_database_agree_after_random_actions(visits, tmp_path, seed):
    relay = visits.relay(table := write_survey(tmp_path, many_rows(12)))
    pages = [visits.tab(relay.address) for _ in range(2)]
    rng, database, bob = random.Random(seed), open_labelling(table), open_labelling(table, "bob")
    relay.cuts = PRESSES
    presses, undone = [], ([], [])
    for page in pages:
        settled(page)

    for _ in range(60):
        tab, what = rng.randrange(2), rng.random()
        page, relay.cuts_left = pages[tab], rng.random() < 0.2
        if what < 0.3:
            key, names = rng.choice([*CODES]), selected(page)
            is_signal = "signal" in page.locator("#reach").text_content()
            keys(page, key)
            if page.locator("#question").is_visible():
                keys(page, "Enter" if names else "Escape")
            if names and "double press" not in page.locator("#last").text_content():
                presses.append(Press(tab, CODES[key], names, is_signal))
                undone[tab].clear()
        elif what < 0.4:
            keys(page, "u")
            for press in [each for each in presses if each.tab == tab and each.stands][-1:]:
                press.stands = False
                undone[tab].append(press)
        elif what < 0.45:
            keys(page, "y")
            if undone[tab] and "Not redone" not in page.locator("#last").text_content():
                undone[tab].pop().stands = True
        elif what < 0.5:
            bob.label([rng.randrange(12)], Label.RFI)
        elif what < 0.53:
            page.reload()
            settled(page)
        else:
            keys(page, rng.choice(MOVES))
        expected = outcome(presses)
        stored = [f"{list(Label)[number]}" for number in mine(database)]
        assert stored == [expected.get(f"c{n:02}") or "UNCAT" for n in range(12)]

    assert sum(press.stands for press in presses) > 3
    labelled = (~database.given(Label.NONE)).sum()
    for page in pages:
        page.get_by_role("button", name="Reset").click()
        page.set_viewport_size({"width": 1280, "height": 900})
        keys(page, "g")
        for row, code in enumerate(stored):
            tile = page.locator(f".tile[data-row='{row}']")
            expect(tile).to_have_attribute("data-label", code)
            expect(tile.locator(".others")).to_have_text("others: RFI" * bool(mine(bob)[row]))
        expect(page.locator("#progress")).to_contain_text(f"{labelled} of 12 labelled")
