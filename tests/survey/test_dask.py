import os
import signal
import socket
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from scoring_kit import link_many, start, wait_until, write_fold, write_tar

import psrvet
from psrvet.files.discovery import scan
from psrvet.workers import cluster as cluster_module
from psrvet.workers.mapping import map_candidates

LOCAL = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


def local_client():
    """A real scheduler and two worker processes, whose working directory is not the tests'."""
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOCAL) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


client = pytest.fixture(local_client, scope="module", name="client")
# Dask may not replace a worker that is killed as it starts, so killers get their own cluster.
own_client = pytest.fixture(local_client, name="own_client")


def left_behind(client):
    scheduler = client.cluster.scheduler
    on_workers = client.run(lambda dask_worker: list(dask_worker.plugins), on_error="ignore")
    names = [*scheduler.plugins, *scheduler.worker_plugins, *scheduler.task_metadata, on_workers]
    return "psrvet" in str(names)


def test_the_table_equals_the_local_one_although_a_worker_is_killed(client, beam, score, model):
    link_many(Path("many"), beam, 2500)
    write_tar("many/z.tgz", {path.name: path for path in beam}, "w:gz")
    Path("many/bad.pfd").touch()
    victim = min(client.run(os.getpid).values())
    journal = Path(".t.csv.journal")
    address = client.scheduler.address
    with start("score", "many", "--model", model, "--scheduler", address, "-o", "t.csv") as run:
        wait_until(lambda: journal.exists() and journal.read_bytes().count(b"\n") > 1)
        os.kill(victim, signal.SIGKILL)
        assert not Path("t.csv").exists()
        _, err = run.communicate(timeout=120)
    assert run.returncode == 1 and "2,505 scored" in err, err
    assert Path("t.csv").read_text() == score("many", "-j", 1).out


def test_the_function_goes_to_each_worker_once_and_little_is_in_flight(client, beam):
    client.wait_for_workers(2, timeout=120)
    calls_of_this_copy = []

    def count_calls(candidates):
        calls_of_this_copy.append(None)
        return os.getpid(), len(calls_of_this_copy)

    taken = []
    locations = (taken.append(n) or beam[0] for n in range(2500))
    batches = map_candidates(count_calls, locations, scheduler=client.scheduler.address)
    calls = [next(batches).result]
    assert len(taken) < 2000
    calls += [done.result for done in batches]
    # A second copy would count its calls from 1 again.
    assert len(set(calls)) == len(calls) and len({process for process, _ in calls}) == 2
    assert not left_behind(client)


def test_an_address_where_nobody_answers_is_a_clear_error(beam, score, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{silent.getsockname()[1]}", "gone.json"):
            outcome = score("beam", "--scheduler", address)
            assert outcome.status == 2 and f"{address}: no Dask scheduler" in outcome.err


@pytest.mark.parametrize("packed", [False, True])
def test_a_fatal_file_costs_two_workers_and_one_row(own_client, beam, tmp_path, packed):
    write_fold(Path("beam/c002x.npz"), dm=666)
    files = {path.name: path for path in sorted(Path("beam").iterdir())}
    # An archive goes whole to a worker only if there are others.
    others = [write_tar(f"{name}.tar", {"c.npz": beam[0]}) for name in "ab"]
    sources = [write_tar("beam.tgz", files, "w:gz") if packed else "beam", *others]

    def die_on_fatal(candidates):
        if any(candidate.dm == 666 for candidate in candidates):
            (tmp_path / f"{os.getpid()}.dead").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    done = list(map_candidates(die_on_fatal, scan(sources), scheduler=own_client.scheduler.address))
    assert [failure.path[-9:] for batch in done for failure in batch.failures] == ["c002x.npz"]
    assert sum(len(batch.locations) for batch in done) == 7
    assert len(list(tmp_path.glob("*.dead"))) == 2


def test_a_worker_with_another_version_is_named(client, beam, score):
    def claim(version):
        __import__("psrvet").__version__ = version

    client.wait_for_workers(2, timeout=120)
    worker = min(client.nthreads())
    client.run(claim, "0.0.9", workers=[worker])
    outcome = score("beam", "--scheduler", client.scheduler.address)
    client.run(claim, psrvet.__version__)
    assert outcome.status == 2 and f"{worker}: has psrvet 0.0.9" in outcome.err
    assert not left_behind(client)


def test_a_run_without_workers_says_so_and_leaves_nothing_when_it_is_killed(beam, model):
    with (
        LocalCluster(n_workers=0, **LOCAL) as cluster,
        Client(cluster, set_as_default=False) as client,
        start("score", "beam", "--model", model, "--scheduler", client.scheduler.address) as run,
    ):
        said, was_installed = run.stderr.readline(), left_behind(client)
        run.kill()
        assert "has no workers" in said and was_installed
        wait_until(lambda: not left_behind(client))
