"""Time the labelling app in a browser, on a small table and on a large one.

    python benchmarks/review.py [--rows N...] [--presses N] [--labels N]

The best rows of each table are simulated .pfd files, scored as usual. The others have random
periods, low scores and no file. Needs chromium on PATH.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

import psrvet
from psrvet.formats.pfd import write_pfd
from psrvet.labels.events import Event, Fold, Label
from psrvet.labels.store import DEFAULT_NAME, LabelStore
from psrvet.simulate import Telescope, simulate
from psrvet.tables.ranked import Ranked
from psrvet.tables.writing import save

ROWS_IN_POINTING = 20_000
BEAMS = 400
LOOK_MS = 250
"""How long the reviewer looks at each candidate: four a second is about as fast as anyone goes."""

# From the key's event to the end of the first frame in which the page has answered it.
STOPWATCH = """answered => {
  const state = eval(answered), before = state();
  window.elapsed = new Promise(resolve => {
    let pressed;
    addEventListener("keydown", event => pressed = event.timeStamp, {once: true, capture: true});
    const observer = new MutationObserver(() => {
      if (!pressed || !state() || state() === before) return;
      observer.disconnect();
      setTimeout(() => resolve(performance.now() - pressed));
    });
    observer.observe(document.body, {subtree: true, childList: true, attributes: true});
  });
}"""
CANDIDATE = """() => document.querySelector(
    '[aria-busy=false] #candidate:not([hidden], .loading)')?.dataset.row"""
STORED = "() => document.querySelector('#progress').textContent"
GALLERY = """() => !document.querySelector('#gallery[hidden], .tile:not(:has(svg))')
    && document.querySelector('.tile')?.dataset.row"""
SCATTER = "() => !!document.querySelector('#scatter:not([hidden]) canvas[width]:not(.loading)')"


def scored_folds(folder: Path, count: int) -> Ranked:
    telescope = Telescope(nbin=128, nsubint=64, nsubband=32)
    for number, made in enumerate(simulate(count, seed=0, telescope=telescope)):
        write_pfd(made.candidate, folder / f"fold{number}.pfd")
    # As if all had passed, so that they lead the queue.
    return replace(psrvet.rank(folder, jobs=1), score=np.linspace(0.9999, 0.99, count))


def other_rows(count: int, model: str) -> Ranked:
    rng, row = np.random.default_rng(0), np.arange(count)
    paths = [f"/absent/beam{n // 50}/cand_{n % 50}.pfd" for n in range(count)]
    return Ranked(
        path=paths, location=paths, score=0.52 * rng.random(count) ** 4,
        period=10 ** rng.uniform(-3, 1, count), dm=rng.uniform(0, 1000, count),
        snr=rng.uniform(4, 7, count), mjd=61000.0 + row // ROWS_IN_POINTING,
        tobs=np.full(count, 600.0), ra=row // ROWS_IN_POINTING + 0.01 * (row % 20),
        dec=0.01 * (row % BEAMS // 20), model=[model] * count,
        fingerprint=[f"{n:016x}" for n in rng.integers(1, 2**62, count).tolist()],
    )  # fmt: skip


def store_labels(database: Path, table: Ranked) -> None:
    folds = map(Fold, table.fingerprint, table.path, table.period.tolist())
    with closing(LabelStore(database, "colleague")) as store:
        store.merge(
            Event(str(n), "label", store.user, time=n, label=Label.NOISE, folds=(fold,))
            for n, fold in enumerate(folds)
        )


def time_page(page: Page, server: psutil.Process, presses: int) -> dict[str, np.ndarray]:
    """For each press, in ms: the wait, and the CPU time of the page and of the server."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def cpu() -> np.ndarray:
        metrics = {
            m["name"]: m["value"] for m in devtools.send("Performance.getMetrics")["metrics"]
        }
        return 1e3 * np.array([metrics["TaskDuration"], sum(server.cpu_times()[:2])])

    def time_key(key: str, answered: str) -> list[float]:
        page.evaluate(STOPWATCH, answered)
        before = cpu()
        page.keyboard.press(key)
        wait = page.evaluate("window.elapsed")
        page.wait_for_timeout(LOOK_MS)
        return [wait, *(cpu() - before)]

    page.wait_for_selector("#candidate svg", timeout=120_000)
    print(f"  first candidate: {sum(server.cpu_times()[:2]):.1f} s of CPU, with the sift so far")
    if page.locator("#sifting").is_visible():
        page.get_by_role("button", name="Show the signals").click(timeout=120_000)
    page.wait_for_selector("[aria-busy=false] #members", timeout=120_000)
    memory = server.memory_info().rss / 1e9
    print(f"  first signal: {sum(server.cpu_times()[:2]):.1f} s of CPU, {memory:.2f} GB")
    page.wait_for_timeout(8 * LOOK_MS)
    cases = {
        "next candidate, with no label": ("ArrowRight", CANDIDATE, presses),
        "label, and next candidate": ("n", CANDIDATE, presses),
        "label, until it shows as stored": ("r", STORED, presses),
        "undo": ("u", CANDIDATE, presses),
        "first gallery page": ("g", GALLERY, 1),
        "period against DM, for every row": ("p", SCATTER, 1),
    }
    return {
        what: np.array([time_key(key, answered) for _ in range(count)])
        for what, (key, answered, count) in cases.items()
    }


def time_app(table: Path, presses: int) -> dict[str, np.ndarray]:
    command = [sys.executable, "-m", "psrvet", "review", table, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    started = time.perf_counter()
    with psutil.Popen(command, text=True, **pipes) as server, sync_playwright() as playwright:
        try:
            address = server.stdout.readline().strip()
            wall = time.perf_counter() - started
            print(f"  address: {sum(server.cpu_times()[:2]):.1f} s of CPU in {wall:.1f} s")
            quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=quiet
            )
            page = browser.new_page(viewport={"width": 1440, "height": 900}, bypass_csp=True)
            page.goto(address)
            return time_page(page, server, presses)
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 1_000_000])
    parser.add_argument("--presses", type=int, default=30)
    parser.add_argument("--labels", type=int, default=20_000, help="A colleague's, already stored.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, smallest = Path(name), {}
        best = scored_folds(folder, 4 * options.presses + 40)
        for rows in options.rows:
            (table := folder / str(rows) / "ranked.parquet").parent.mkdir()
            others = other_rows(rows - len(best), best.model[0])
            save([best, others], table)
            store_labels(table.with_name(DEFAULT_NAME), others.take(slice(options.labels)))
            del others
            print(f"{rows:,} rows, load average {os.getloadavg()[0]:.1f}", flush=True)
            for what, times in time_app(table, options.presses).items():
                wait, in_page, in_server = np.median(times, axis=0)
                ratio = wait / smallest.setdefault(what, wait)
                print(
                    f"  {what:33}{wait:6.0f} ms (95%: {np.percentile(times[:, 0], 95):.0f}), "
                    f"{ratio:.2f} of the first table's; CPU {in_page:.0f} ms in the page "
                    f"and {in_server:.0f} in the server, fetching ahead included"
                )


if __name__ == "__main__":
    main()
