"""Against a real scheduler and two worker processes, all on 127.0.0.1."""

import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import pyspatial
from pyspatial import batch
from pyspatial.batch import pools

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(start, wait_until, tmp_path):
    file, quiet = tmp_path / "scheduler.json", {"stderr": subprocess.DEVNULL}
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
    start("dask", "scheduler", "--port", 0, *common, **quiet)
    own = ["--nthreads", 1, "--no-nanny", "--local-directory", tmp_path / "dask"]
    workers = [start("dask", "worker", *common, *own, **quiet) for _ in range(2)]
    wait_until(file.exists)
    with distributed.Client(scheduler_file=str(file), set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        yield client, {worker.pid: worker for worker in workers}


def test_a_killed_worker_loses_nothing_and_counts_nothing_twice(cluster, clips, wait_until, contents, tables, tmp_path):
    (client, workers), root, out = cluster, clips(40), tmp_path / "out"
    address, pids = client.scheduler.address, client.run(os.getpid)
    (root / "annotations/group_0001/clip0007/poses.npy").write_bytes(b"junk")

    def busy():
        return next((pids[worker] for worker, tasks in client.processing().items() if tasks), None)

    with ThreadPoolExecutor(1) as beside:
        run = beside.submit(batch.check_many, root, results=tmp_path / "there", scheduler=address)
        log = tmp_path / "there/.journal.sqlite-wal"
        wait_until(lambda: log.exists() and b"consistency" in log.read_bytes() and busy())
        workers[busy()].kill()
        counts = {"items": 40, "passed": 39, "failed": 1, "verified": 39, "unverified": 1}
        assert run.result().metrics == counts | {"non_trainable": 0, "reused": 0}
    assert len(client.nthreads()) == 1
    batch.check_many(root, results=tmp_path / "here")
    for there, here in zip(tables(tmp_path / "there"), tables(tmp_path / "here"), strict=True):
        assert there.equals(here)

    batch.build_controls_many(root, out, scheduler=address, moves=["pan_left", "push_in"])
    pyspatial.build_controls(root, tmp_path / "alone", moves=["pan_left", "push_in"])
    assert contents(out) == contents(tmp_path / "alone")


def test_a_run_ends_when_every_worker_has_died(cluster, clips, wait_until, monkeypatch, caplog):
    client, workers = cluster
    monkeypatch.setattr(pools, "_NEXT_WORKER_S", 0.2)
    with ThreadPoolExecutor(1) as beside:
        run = beside.submit(batch.check_many, clips(16), scheduler=client.scheduler.address)
        wait_until(lambda: any(client.processing().values()))
        for worker in workers.values():
            worker.kill()
        with pytest.raises(pyspatial.InputError, match="dask worker"):
            run.result(60)
    assert "has no workers" in caplog.text


def test_a_worker_must_have_this_version_and_see_the_files(tmp_path):
    with pytest.raises(pyspatial.InputError, match="one version"):
        pools.do_on_cluster(None, [], "0.0.0", [])
    with pytest.raises(pyspatial.InputError, match="does not see"):
        pools.do_on_cluster(None, [], pyspatial.__version__, [tmp_path / "unmounted"])


def test_an_address_without_a_scheduler_is_named(cli, sequences, monkeypatch):
    monkeypatch.setattr(pools, "_CONNECT_S", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        outcome = cli("check", sequences("a", "b"), "--scheduler", address, "--json")
    assert (outcome.status, outcome.codes) == (2, ["no-scheduler"])
