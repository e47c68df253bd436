import re
import socket
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from urllib.parse import quote

import httpx
import numpy as np
import pytest
from report_kit import words_of
from review_kit import (
    ROWS,
    TOKEN,
    connected,
    open_labelling,
    press,
    queue,
    save_table,
    stored_labels,
    talking_to,
    write_beams,
    write_survey,
)
from scoring_kit import rows_of, start, write_fold

from psrvet.labels.events import Label
from psrvet.labels.store import DEFAULT_NAME
from psrvet.review import server
from psrvet.tables.store import read_ranked


@pytest.fixture
def client(table):
    with connected(table) as client:
        yield client


def test_queues_and_filters(client, table):
    press(client, 2, "T1_CAND")
    press(client, 7, "NOISE")
    open_labelling(table, "bob").label([2, 3], Label.RFI)
    expected = {
        "": "abdcgfeh",
        "leaders=on": "acgfeh",
        "leaders=on&keep=3": "dcgfeh",
        "order=best": "abcdefgh",
        "order=uncertain": "efdgcbah",
        "order=unusual": "gf",
        "order=disputed": "c",
        "order=best&hide_known=on&leaders=on": "cefgh",
        "min_snr=30": "abe",
        "min_period=100&max_period=600&min_dm=99.5&max_dm=200": "ab",
        "min_dm=20&box=1&box=200&box=-5&box=100": "dc",
        "text=j0000%2B": "abd",
        "text=B.NPZ&leaders=on": "b",
        "label=T1_CAND": "c",
        "label=RFI": "dc",
        "label=UNCAT&min_score=0.6": "ab",
        "group_of=3": "abd",
        "group_of=7": "h",
        "min_score=2&leaders=on": "",
    }
    assert {query: queue(client, query) for query in expected} == expected


def test_table_of_paths_and_scores_alone_can_be_labelled(table):
    table.write_text("path,score\nbeam/b.npz,0.2\nbeam/a.npz,0.9\nbeam/gone.npz,\n")
    with connected(table) as client:
        assert queue(client, "leaders=on") == "bac"
        assert "<svg" in client.get("/api/candidates/1").json()["html"]
        press(client, 1, "T1_CAND", group=True)
    assert stored_labels(table) == {"a": "T1_CAND"}


def test_several_tables_share_their_signals_and_labels(cli, table, tmp_path):
    later = write_survey(tmp_path / "later", [ROWS[7], ("z", *ROWS[2][1:])], mjd=60003.5)
    open_labelling(table).label([2], Label.STRONG)
    open_labelling(later, "bob").label([1], Label.STRONG)
    rows = rows_of(cli("review", table, later, "-o", "-").out)
    assert sorted(row["user"] for row in rows) == ["ann", "bob"]
    assert rows[0]["group"] == rows[1]["group"]


def test_card_names_its_signal_and_gives_each_epochs_spin(tmp_path):
    table = write_beams(tmp_path, (40, 25), period=0.005)
    spin = {"period_err": 1e-9, "pdot": 2.5e-9, "pdot_err": 5e-11, "tobs": 600.0}
    spin = {name: np.full(2, value) for name, value in spin.items()}
    save_table(replace(read_ranked(table), frame=["barycentric"] * 2, **spin), table)
    with connected(table) as client:
        card = words_of(client.get("/api/candidates/1").json()["html"])
        (name,) = re.findall(r"J0640[+-]000\d_5ms", card)
        assert queue(client, f"text={quote(name.lower())}") == "ab"
    assert len(re.findall(r" 5\.0{6,7}\(10\) ms · 149\.9 ± 3 m/s²", card)) == 1


def test_page_names_the_catalogue_or_says_that_there_was_none(table, tmp_path):
    with connected(write_survey(tmp_path, ROWS[2:])) as client:
        assert "hide known: no catalogue was used" in client.get("/").text
    save_table(replace(read_ranked(table), catalogue=["psrcat 9.9"] * 8), table)
    with connected(table) as client:
        assert "Known sources: psrcat 9.9." in client.get("/").text


def test_signal_table_is_refused_with_what_to_give(cli, table):
    cli("sift", table, "-o", signals := table.with_name("signals.csv"))
    assert "give the fold tables that they came from" in cli("review", signals).err


def test_label_for_a_plot_that_is_out_of_date_is_refused(client, table):
    old = client.get("/api/candidates/2").json()["fingerprint"]
    write_fold(table.parent / "beam/c.npz", 3, seed=99)
    new = client.get("/api/candidates/2").json()
    assert "changed since it was scored" in new["html"]
    assert "has changed" in press(client, 2, "RFI", shown={2: old}).json()["refusal"]
    assert press(client, 2, "T1_CAND", shown={2: new["fingerprint"]}).json()["refusal"] is None
    assert stored_labels(table) == {"c": "T1_CAND"}


def test_label_is_for_the_plot_that_was_seen_though_the_file_has_since_changed(client, table):
    shown = {2: client.get("/api/candidates/2").json()["fingerprint"]}
    write_fold(table.parent / "beam/c.npz", 3, seed=99)
    press(client, 2, "RFI", shown=shown)
    client.get("/api/candidates/2")
    assert client.get("/api/news").json()["changes"]["mine"] == [0]
    assert stored_labels(table) == {"c": "RFI"}


def test_undo_that_comes_late_is_dropped(client, table):
    press(client, 0, "RFI")
    late = {"kind": "undo", "key": "u", "deadline": time.time() - 1}
    assert "too late" in client.post("/api/presses", json={"tab": "t", "presses": [late]}).text
    assert stored_labels(table) == {"a": "RFI"}


@pytest.mark.parametrize("offered", ["", "Bearer ", f"Bearer {TOKEN[:-1]}", "Bearer é".encode()])
def test_nothing_is_read_or_changed_without_the_token(client, table, offered):
    client.headers = httpx.Headers({"Authorization": offered})
    for path in ("", "?token=é", "api/queue", "api/points", "api/candidates/0", "api/news"):
        assert client.get(f"/{path}").status_code == 403
    assert press(client, 0, "RFI").status_code == 403
    assert (
        client.post("/api/adapt/cancel").status_code == client.post("/api/adapt").status_code == 403
    )
    assert stored_labels(table) == {}
    assert client.get(f"/?token={TOKEN}").status_code == 200


def test_tunnel_may_end_on_any_port_but_not_under_another_name(client):
    hosts = {"localhost:1234": 200, "127.0.0.1": 200, "[::1]:80": 200, "localhost.test:1": 403}
    assert {host: client.get("/", headers={"Host": host}).status_code for host in hosts} == hosts


def test_token_is_passed_to_no_cookie_cache_or_referrer(client):
    headers = client.get(f"/?token={TOKEN}").headers
    assert "set-cookie" not in headers
    assert (headers["cache-control"], headers["referrer-policy"]) == ("no-store", "no-referrer")
    assert "default-src 'none'; script-src 'self';" in headers["content-security-policy"]


def test_only_listed_candidates_are_served(client, table):
    assert ">h.npz<" in client.get("/api/candidates/7").json()["html"]
    paths = ["api/candidates/8", "api/candidates/-1", f"api/candidates/{table}", "openapi.json"]
    for path in [*paths, "static/%2e%2e/app.py", f"static/{table}", "api/queue?group_of=-1"]:
        assert client.get(f"/{path}").status_code == 404, path
    assert "no such row" in press(client, -1, "RFI").json()["detail"]
    assert press(client, 0, "PLANET").status_code == 422
    assert stored_labels(table) == {}


def test_label_that_cannot_be_written_is_not_acknowledged(client, table):
    with closing(sqlite3.connect(table.with_name(DEFAULT_NAME))) as db:
        db.execute("CREATE TRIGGER t BEFORE INSERT ON folds BEGIN SELECT RAISE(FAIL, 'full'); END")
    answer = press(client, 0, "RFI")
    assert answer.json()["done"] == [] and "nothing was saved" in answer.json()["refusal"]
    assert client.get("/api/news").json()["changes"]["rows"] == []


def test_acknowledged_label_survives_a_kill_and_the_token_is_printed_once(table):
    with start("review", table, "--port", 0, "--user", "ann", cwd="/") as process:
        with talking_to(process) as client:
            assert client.base_url.host == "127.0.0.1"
            answer = press(client, 0, "KNOWN_PSR", group=True)
        assert client.params["token"] not in process.stderr.read() + process.stdout.read()
    assert answer.status_code == 200
    assert stored_labels(table) == dict.fromkeys("abd", "KNOWN_PSR")


def test_taken_port_is_passed_over_unless_it_was_asked_for(cli, table, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(server, "USUAL_PORT", port)
        with server.listen(None) as listener:
            assert listener.getsockname()[0] == "127.0.0.1"
            assert listener.getsockname()[1] != port
        assert f"port {port}" in cli("review", table, "--port", port).err
