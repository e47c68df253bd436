"""Chromium and Firefox, with no network but the loopback.

Playwright drives only its own build of Firefox, so Mozilla's Marionette drives the stock one.
`FirefoxTab` has the few methods of Playwright's page that the tests of both browsers use.
"""

import shutil
from contextlib import contextmanager
from types import SimpleNamespace

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")

_OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
}
_ONE_PROCESS_FOR_PAGES = {
    "fission.autostart": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
}
# WebDriver's codes.
_NAMED_KEYS = {
    "Enter": "\ue006", "Shift": "\ue008", "Escape": "\ue00c", "End": "\ue010", "Home": "\ue011",
    "ArrowLeft": "\ue012", "ArrowRight": "\ue014",
}  # fmt: skip


def launch_chromium(playwright):
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@contextmanager
def firefox_tab(folder):
    from marionette_driver.marionette import Marionette

    driver = Marionette(
        bin=FIREFOX, port=0, headless=True, prefs=_OFFLINE | _ONE_PROCESS_FOR_PAGES,
        workspace=str(folder), gecko_log=str(folder / "firefox.log"), startup_timeout=300,
    )  # fmt: skip
    try:
        driver.start_session()
        yield FirefoxTab(driver)
    finally:
        driver.cleanup()


class FirefoxTab:
    def __init__(self, driver):
        self._driver = driver
        self.goto, self.reload = driver.navigate, driver.refresh
        self.keyboard = SimpleNamespace(
            down=lambda key: self._keys(("key_down", key)),
            up=lambda key: self._keys(("key_up", key)),
            press=self._press,
            type=lambda text: self._keys(
                *((way, k) for k in text for way in ("key_down", "key_up"))
            ),
        )
        self.mouse = SimpleNamespace(
            move=lambda x, y: self._pointer().pointer_move(round(x), round(y)).perform(),
            down=lambda: self._pointer().pointer_down().perform(),
            up=lambda: self._pointer().pointer_up().perform(),
        )

    def evaluate(self, function, argument=None):
        script = f"return ({function})(arguments[0])"
        return self._driver.execute_script(script, [argument], sandbox=None)

    def set_viewport_size(self, size):
        frame = self.evaluate("() => [outerWidth - innerWidth, outerHeight - innerHeight]")
        self._driver.set_window_rect(
            width=size["width"] + frame[0], height=size["height"] + frame[1]
        )

    def _press(self, chord):
        keys = chord.split("+")
        self._keys(*(("key_down", key) for key in keys), *(("key_up", key) for key in keys[::-1]))

    def _keys(self, *strokes):
        sequence = self._driver.actions.sequence("key", "keyboard")
        for way, key in strokes:
            getattr(sequence, way)(_NAMED_KEYS.get(key, key))
        sequence.perform()

    def _pointer(self):
        return self._driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
