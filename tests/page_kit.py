"""Driving the labelling app's page. The functions work in Firefox too."""

import time
from contextlib import ExitStack

from playwright.sync_api import expect
from relay_kit import relaying
from review_kit import running_app, serving

expect.set_options(timeout=30_000)

# On a busy machine a late answer is no hung server, at which the page would take no more keys.
PATIENT = """() => {
    window.usualTimeout = window.setTimeout.bind(window);
    window.setTimeout = (then, ms) => usualTimeout(then, ms >= 1500 ? 40 * ms : ms);
}"""


class Visits(ExitStack):
    """Apps, relays and tabs that end together. It notes script errors and outside requests."""

    def __init__(self, browser):
        super().__init__()
        self._browser, self.problems = browser, []

    def app(self, table, **options):
        return self.enter_context(serving(self.enter_context(running_app(table, **options))))

    def relay(self, table):
        return self.enter_context(relaying(self.app(table)))

    def tab(self, address, width=1280, height=720, **options):
        size = {"width": width, "height": height}
        page = self.enter_context(self._browser.new_page(viewport=size, **options))
        page.on("pageerror", lambda error: self.problems.append(error))
        page.on("dialog", lambda dialog: self.problems.append(dialog.message))
        page.on("console", lambda line: "Security" in line.text and self.problems.append(line.text))
        page.add_init_script(f"({PATIENT})()")
        page.goto(address)
        return page

    def open(self, table, **options):
        page = self.tab(self.app(table), **options)
        expect(page.locator("#candidate:not(.loading) .plot svg").first).to_be_visible()
        return page


_TEXTS = """(selector) => [...document.querySelectorAll(selector)]
    .filter((each) => each.checkVisibility())
    .map((each) => (each.matches("input, select") ? each.value : each.textContent))"""
_SETTLED = """async () => {
    const busy = `main:not([aria-busy=false]), #saving:not(:empty), .loading,
        .tile:not(:has(.picture))`;
    const isBusy = () => [...document.querySelectorAll(busy)].some((e) => e.checkVisibility());
    const deadline = Date.now() + 25_000;
    do await new Promise(requestAnimationFrame);
    while (isBusy() && Date.now() < deadline);
    return !isBusy();
}"""
_BOX = "(selector) => document.querySelector(selector).getBoundingClientRect().toJSON()"


def texts(page, selector):
    """Of those that can be seen. A field's is its value."""
    return page.evaluate(_TEXTS, selector)


def says(page, selector, words):
    deadline = time.monotonic() + 30
    while not any(words in text for text in texts(page, selector)):
        assert time.monotonic() < deadline, f"{selector} has {texts(page, selector)}, not {words!r}"
        time.sleep(0.05)


def settled(page):
    """Wait until all that was pressed is saved and drawn, or has become a question."""
    assert page.evaluate(_SETTLED)


def keys(page, *pressed):
    for key in pressed:
        page.keyboard.press(key)
        settled(page)


def shows(page, name):
    says(page, "[aria-busy=false] #candidate:not(.loading) h1", f"{name}.npz")


def tile_names(page, kind=""):
    return [text.removesuffix(".npz") for text in texts(page, f".tile{kind} .name")]


def box_of(page, selector):
    return page.evaluate(_BOX, selector)


def drag(page, left, top, right, bottom, selector="canvas"):
    """By fractions of an element's size."""
    box = box_of(page, selector)
    page.mouse.move(box["x"] + left * box["width"], box["y"] + top * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + right * box["width"], box["y"] + bottom * box["height"])
    page.mouse.up()
    settled(page)


def click(page, selector):
    drag(page, 0.5, 0.5, 0.5, 0.5, selector)


def many_rows(count):
    """For `write_survey`: unrelated signals, best first, named c00, c01 and so on."""
    return [
        (f"c{n:02}", 0.99 - n / 200, 0.3001 * 1.01037**n, 40 + 23 * n, 20, n + 1, {})
        for n in range(count)
    ]
