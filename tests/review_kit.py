"""A small scored survey, and the labelling app around it, for the tests of `review`."""

import os
import secrets
import sqlite3
import threading
from contextlib import closing, contextmanager
from dataclasses import replace

import httpx
import numpy as np
from adapt_kit import turn_over
from fastapi.testclient import TestClient
from scoring_kit import fold

from psrvet.files.locations import load
from psrvet.formats.npz import write_npz
from psrvet.formats.pfd import write_pfd
from psrvet.labels import reading
from psrvet.labels.events import LABELS, Label
from psrvet.labels.labelling import Labelling
from psrvet.labels.store import DEFAULT_NAME, LabelStore
from psrvet.review.adapt_button import Adapter
from psrvet.review.adapt_job import Job
from psrvet.review.app import create_app
from psrvet.review.rankings import Names, Rankings
from psrvet.review.server import guarded, listen, make_server
from psrvet.tables.ranked import Ranked
from psrvet.tables.store import read_ranked
from psrvet.tables.writing import write_pages

TOKEN = "a-token"
MARKUP = "<img src=x onerror=alert(1)>&amp;"

# name, score, period (s), DM, S/N, group, and what else the table says
ROWS = [
    ("a", 0.99, 0.5, 100, 50, 1, {"known": "J0000+0001", "harmonic": "1"}),
    ("b", 0.95, 0.25, 101, 30, 1, {"known": "J0000+0001", "harmonic": "1/2"}),
    ("c", 0.90, 0.004, 30, 12, 2, {}),
    ("d", 0.70, 0.125, 99, 15, 1, {}),
    ("e", 0.52, 0.02, 1, 40, 3, {"rfi": True}),
    ("f", 0.40, 2.0, 300, 9, 4, {"unusual": True}),
    ("g", 0.20, 3.0, 500, 20, 5, {"unusual": True}),
    ("h", 0.01, 0.003, 700, 5, 6, {}),
]


def write_survey(folder, rows=ROWS, source="", fingerprints=True, mjd=60000.5):
    """Folds in `beam/`, and `ranked.csv` with absolute paths. 0.1.0 wrote no fingerprints."""
    (folder / "beam").mkdir(parents=True, exist_ok=True)
    # Only a pfd has room for a name in its header.
    suffix, write = (".pfd", write_pfd) if source else (".npz", write_npz)
    paths = [f"{folder}/beam/{row[0]}{suffix}" for row in rows]
    for seed, (_, _, period, dm, snr, *_) in enumerate(rows):
        write(fold(snr / 14, seed, period=period, dm=dm, source=source, mjd=mjd), paths[seed])
    _, score, period, dm, snr, group, extras = map(np.array, zip(*rows, strict=True))
    unknown = np.full(len(rows), np.nan)
    texts = {k: [extra.get(k, "") for extra in extras] for k in ("known", "harmonic", "error")}
    texts["fingerprint"] = [load(path).fingerprint * fingerprints for path in paths]
    flags = {k: np.array([k in extra for extra in extras]) for k in ("rfi", "unusual")}
    table = Ranked(
        path=paths, location=paths, score=score, period=period, dm=dm, snr=snr, group=group,
        ra=unknown, dec=unknown, mjd=np.full(len(rows), mjd), **texts, **flags,
    )  # fmt: skip
    return save_table(table, folder / "ranked.csv")


def write_beams(folder, snrs, period=0.3141, dm=90, mjd=60000.5):
    """One signal in a line of beams, named after the folder."""
    rows = [(f"{folder.name}_{n}", 0.99, period, dm, snr, 1, {}) for n, snr in enumerate(snrs)]
    table = write_survey(folder, rows, mjd=mjd)
    place = {"ra": np.full(len(rows), 100.0), "dec": 0.01 * np.arange(len(rows))}
    return save_table(replace(read_ranked(table), **place), table)


def save_table(table, path):
    with path.open("w", encoding="utf-8", newline="") as file:
        write_pages([table], file)
    return path


def open_labelling(table, user="ann"):
    return opened(table, user)[0]


def opened(table, user="ann", sifted=True):
    labelling = Labelling(read_ranked(table), LabelStore(table.with_name(DEFAULT_NAME), user))
    rankings = Rankings(labelling, Names.of([table], table.parent))
    if sifted:
        rankings.as_scored()
    return labelling, rankings


def mine(verdicts):
    """The user's label of each row, as a position in LABELS."""
    verdicts.catch_up()
    changes, labels = verdicts.changes(0), np.zeros(len(verdicts.table), int)
    labels[changes["rows"]] = changes["mine"]
    return labels


def stored_labels(table, user="ann"):
    """What a fresh start finds: CandyJar's word for each labelled file, by its stem."""
    sifted, databases = ranking_of(table).sifted, reading.databases_of([table])
    with reading.stored_labels(sifted.folds, databases, user, signal_of=sifted.signal_of) as labels:
        pairs = zip(labels.table.path, mine(labels), strict=True)
    return {os.path.basename(p).removesuffix(".npz"): str(LABELS[n]) for p, n in pairs if n}  # noqa: PTH119


def label_one_of_each(table):
    labelling = open_labelling(table)
    for row, label in {0: "KNOWN_PSR", 2: "T1_CAND", 4: "RFI", 5: "T2_CAND", 7: "NOISE"}.items():
        labelling.label([row], Label(label))
    return {"a": "KNOWN_PSR", "c": "T1_CAND", "e": "RFI", "f": "T2_CAND", "h": "NOISE"}


def write_first_format(path, *labels, folder="/old"):
    """A database as 0.1.0 wrote it, of (location, period, label)."""
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("""
            CREATE TABLE actions (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL, folder BLOB);
            CREATE TABLE labels (action INTEGER, location BLOB, period REAL, label TEXT);
            PRAGMA application_id = 1886614134; PRAGMA user_version = 1;""")
        for action, (location, *rest) in enumerate(labels, 1):
            # The clock runs backwards, which format 1 did not mind.
            db.execute(
                "INSERT INTO actions VALUES (?, ?, ?)", (action, 99 - action, os.fsencode(folder))
            )
            db.execute(
                "INSERT INTO labels VALUES (?, ?, ?, ?)", (action, os.fsencode(location), *rest)
            )
    return path


def ranking_of(table):
    with reading.stored_labels(read_ranked(table), []) as no_labels:
        return Rankings(no_labels, Names.of([table], table.parent)).as_scored()


@contextmanager
def running_app(table, user="ann", learn=turn_over, token=TOKEN, sifted=True):
    _, rankings = opened(table, user, sifted)
    job = Job(learn, rankings.names, None, [table.parent], 1)
    with closing(Adapter(rankings, job)) as adapter:
        yield guarded(create_app(adapter, table.name, {}, None), token)


@contextmanager
def connected(table, **options):
    with running_app(table, **options) as app:
        headers = {"Authorization": f"Bearer {TOKEN}"}
        yield TestClient(app, base_url="http://localhost:9999", headers=headers)


@contextmanager
def talking_to(process):
    """A client of `psrvet review` in another process, which is killed at the end."""
    try:
        address = httpx.URL(process.stdout.readline().strip())
        root = address.copy_with(query=None)
        with httpx.Client(base_url=root, params=address.params, trust_env=False) as client:
            yield client
    finally:
        process.kill()


def queue(client, query=""):
    rows = np.frombuffer(client.get(f"/api/queue?{query}").content, "<i4")
    return "".join("abcdefgh"[row] for row in rows)


def press(client, row, label, **more):
    asked = {"kind": "label", "key": secrets.token_hex(), "rows": [row], "label": label, **more}
    return client.post("/api/presses", json={"tab": "t", "presses": [asked]})


@contextmanager
def serving(app, port=0):
    """Yield the address of the app, served from a thread."""
    with listen(port) as listener:
        server = make_server(app)
        thread = threading.Thread(target=server.run, args=([listener],))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={TOKEN}"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
