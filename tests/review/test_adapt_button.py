import json
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import adapt_kit
import httpx
import psutil
import pytest
from review_kit import connected, open_labelling, press, queue, save_table, stored_labels
from scoring_kit import first_number_model, wait_until

import psrvet
from psrvet.cli import review_app
from psrvet.errors import TrainingError
from psrvet.labels.events import Label
from psrvet.models import load_model
from psrvet.survey.ranking import model_cell
from psrvet.tables.store import read_ranked


def status(client):
    return client.get("/api/news").json()["adapt"]


def adapted(client):
    assert client.post("/api/adapt").status_code == 200
    wait_until(lambda: status(client)["state"] != "running")
    return status(client)


def given(table):
    return json.loads(table.with_name("given.json").read_text())


def test_adapt_shows_progress_replaces_nothing_and_is_offered_after_a_move(table, tmp_path):
    relative = [f"beam/{name}.npz" for name in "abcdefgh"]
    folds = replace(read_ranked(table), path=relative, base=[str(table.parent)] * 8)
    before = save_table(folds, table).read_bytes()
    (earlier := table.with_name("ranked.adapted-1.psrvet")).write_text("earlier")
    (hold := table.with_name("hold")).touch()
    with connected(table) as client:
        assert "label some" in client.post("/api/adapt").text
        for row, label in {0: "T1_CAND", 1: "T1_CAND", 4: "RFI", 5: "T2_CAND", 6: "NOISE"}.items():
            press(client, row, label)
        open_labelling(table, "bob").label([1], Label.RFI)
        (table.parent / "beam/g.npz").write_bytes(b"damaged")
        client.post("/api/adapt")
        wait_until(lambda: status(client)["fraction"] == 0.25)
        assert status(client)["message"] == "Step 2 of 3: learning, 25%"
        client.post("/api/adapt")
        assert press(client, 2, "T1_CAND").json()["refusal"] is None
        hold.unlink()
        wait_until(lambda: status(client)["state"] != "running")
        assert status(client)["run"] == 1
        assert status(client)["message"].partition(" worth a look in the new ranking, ")[2] == (
            "from 5. Adapted from multiview, and saved as ranked.adapted-2.csv and "
            "ranked.adapted-2.psrvet. Checks: all is well; 1 labelled file unreadable, and left "
            "out; 1 file could no longer be read."
        )
        assert queue(client, "order=best") == "abcdefgh"
        new = queue(client, "order=best&ranking=2")
    files = [table.parent / "beam" / f"{name}.npz" for name in new[:-1]]
    scores = psrvet.score(files, table.with_name("ranked.adapted-2.psrvet")).tolist()
    assert (new[0], new[-1], scores) == ("h", "g", sorted(scores, reverse=True))
    assert given(table) == {"labels": {"a": 1, "e": 0}, "model": "multiview"}
    assert (table.read_bytes(), earlier.read_text()) == (before, "earlier")

    moved = shutil.move(table.parent, tmp_path / "moved")
    with connected(moved / "ranked.csv") as client:
        assert client.get("/api/news").json()["rankings"] == [
            {"number": 2, "name": "ranked.adapted-2.csv"}
        ]
        assert queue(client, "order=best&ranking=2") == new
    with connected(moved / "ranked.adapted-2.csv") as client:
        assert client.get("/api/news").json()["rankings"] == []
        card = client.get(f"/api/candidates/{new.index('a')}").json()
        assert "<svg" in card["html"] and '"tag known">J0000+0001<' in card["html"]
    assert stored_labels(moved / "ranked.adapted-2.csv")["c"] == "T1_CAND"


def test_adapt_starts_from_the_model_that_scored_the_table(table, tmp_path):
    model = first_number_model(tmp_path / "site.psrvet")
    cell = model_cell(load_model(model).without_refinement())
    save_table(replace(read_ranked(table), model=[cell] * 8), table)
    with connected(table) as client:
        press(client, 4, "RFI")
        assert f"scored by {cell}; start psrvet review with --model" in adapted(client)["message"]
        shutil.move(model, table.parent)
        assert adapted(client)["state"] == "done"
    assert given(table)["model"].endswith("survey/site.psrvet")


def test_adapt_does_not_start_where_the_model_agrees_with_every_label(table):
    with connected(table) as client:
        press(client, 0, "T1_CAND")
        press(client, 7, "NOISE")
        assert "agrees with all 2 labels" in client.post("/api/adapt").text
        assert status(client)["state"] == "idle"


def test_ranking_of_other_folds_is_refused(table):
    save_table(read_ranked(table).take(slice(5)), table.with_name("ranked.adapted-1.csv"))
    with connected(table) as client:
        assert "lacks 3 of these folds" in client.get("/api/queue?ranking=1").text


@pytest.mark.parametrize(
    ("learn", "cause"),
    [("refuse", "it would lose recall"), ("crash", "division by zero"), ("die", "was killed")],
)
def test_failure_is_shown_and_changes_nothing(table, learn, cause):
    with connected(table, learn=getattr(adapt_kit, learn)) as client:
        press(client, 4, "RFI")
        outcome = adapted(client)
    assert (outcome["state"], cause in outcome["message"]) == ("failed", True)
    assert not list(table.parent.glob("*adapted*"))


def busy_processes(table):
    wait_until(lambda: len(list(table.parent.glob("*.pid"))) == 2)
    numbers = {n for path in table.parent.glob("*.pid") for n in path.stem.split(".")}
    return [psutil.Process(int(number)) for number in numbers]


def have_ended(processes):
    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(is_alive, processes))


def test_cancel_ends_every_process(table):
    with connected(table, learn=adapt_kit.keep_workers_busy) as client:
        press(client, 4, "RFI")
        client.post("/api/adapt")
        processes = busy_processes(table)
        client.post("/api/adapt/cancel")
        wait_until(lambda: have_ended(processes))
        assert status(client)["state"] == "cancelled"


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_stopped_app_leaves_no_worker_and_no_copy_of_the_labels(table, tmp_path, ending):
    (scratch := tmp_path / "scratch").mkdir()
    program = f"""import os, sys; sys.path[:] = {sys.path}; os.environ["TMPDIR"] = {str(scratch)!r}
import adapt_kit; from psrvet.cli import main, review_app
review_app.learn = adapt_kit.keep_workers_busy; main()"""
    command = [sys.executable, "-c", program, "review", str(table), "--port", "0"]
    open_labelling(table).label([4], Label.RFI)
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as app:
        try:
            address = httpx.URL(app.stdout.readline().strip())
            httpx.post(address.copy_with(path="/api/adapt"), trust_env=False, timeout=60)
            processes = busy_processes(table)
        finally:
            app.send_signal(ending)
    wait_until(lambda: have_ended(processes))
    assert not [*scratch.iterdir(), *table.parent.glob("*adapted*")]


def test_missing_train_extra_is_shown_with_its_install_line(monkeypatch):
    monkeypatch.delitem(sys.modules, "psrvet.training.adapt", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(TrainingError, match=r'pip install "\.\[train\]"'):
        review_app.learn(None, None, 1)
