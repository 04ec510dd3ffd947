"""The file commands on a Dask cluster of two processes, on the loopback interface."""

import logging
import os
import re
import socket
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import scenes
from distributed import Client, LocalCluster, WorkerPlugin

import sinospect
from sinospect.parallel import workers
from sinospect.parallel.spreading import spread
from sinospect.simulation.porous import PorousVolume

pytestmark = pytest.mark.xdist_group("cluster")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
QUIET = {"silence_logs": logging.CRITICAL}


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, **LOOPBACK, **QUIET) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def kill_a_worker(client, tmp_path):
    """The first worker to start on an item dies. Afterwards, check that one did."""
    marker = tmp_path / "killed"

    class Killer(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing" and str(key).startswith("call") and not marker.exists():
                marker.touch()
                os._exit(1)

    client.register_plugin(Killer(), name="killer")
    yield
    client.unregister_worker_plugin("killer")
    assert marker.exists()


def assert_same_files(cli, client, *line, status=0):
    """The workers run in another folder, so they cannot have read the relative paths."""
    assert cli(*line, "-o", "here").status == status
    assert cli(*line, "-o", "there", "--scheduler", client.scheduler.address).status == status
    date = re.compile(rb"\d{4}-\d\d-\d\d \d\d:\d\d")  # the minute may have changed
    here, there = (
        {p.name: date.sub(b"", p.read_bytes()) for p in Path(f).iterdir()}
        for f in ("here", "there")
    )
    assert here.keys() == there.keys()
    assert [name for name in here if here[name] != there[name]] == []


def test_scans_and_rows_outlive_a_worker(cli, client, kill_a_worker):
    angles = scenes.degrees(96)
    np.save("a.npy", scenes.scan(angles))
    np.save("clean.npy", scenes.scan(angles, discs=[]))
    Path("bad.npy").write_text("no array")
    with h5py.File("flats.h5", "w") as file:
        file["exchange/data"] = scenes.scan(angles)[:, None]
        file["exchange/data_white"] = np.full((3, 1, 512), 40_000)
    tall = np.full((96, 44, 512), 40_000, np.uint16)
    tall[:, 14:38] = scenes.scan(angles, discs=[])[:, None]
    tall[:, 22:34] = scenes.scan(angles)[:, None]
    np.save("tall.npy", tall)
    scans = "a.npy", "tall.npy", "bad.npy", "flats.h5", "clean.npy"
    assert_same_files(cli, client, "detect", *scans, "--angles", "0:180", "--save-masks", status=3)
    rows = scenes.read_rows("there/defects.csv")
    assert [row["scan"] for row in rows] == ["a.npy"] * 3 + ["tall.npy"] * 3 + ["flats.h5"] * 3


@pytest.mark.parametrize("line", [("segment", "--slab", "8"), ("porosity", "--save-binary")])
def test_slabs_outlive_a_worker(cli, client, kill_a_worker, line):
    recipe = PorousVolume(structure="sponge", porosity=0.2, scale_px=4, blur_px=1, noise=0.05)
    np.save("sponge.npy", recipe(np.random.default_rng(0), 40)[0])
    assert_same_files(cli, client, *line, "sponge.npy")


def test_the_work_is_done_by_the_workers_in_order(client):
    with sinospect.cluster(client):
        done = list(spread(lambda k: (k, os.getpid()), range(40)))
    assert [k for k, _ in done] == list(range(40))
    assert os.getpid() not in {pid for _, pid in done}
    assert client.status == "running"
    assert list(spread(lambda _: os.getpid(), [0])) == [os.getpid()]


def test_workers_of_another_version_are_refused(client, monkeypatch):
    client.wait_for_workers(1, timeout=60)
    monkeypatch.setattr(workers, "__version__", "0.0")
    with pytest.raises(sinospect.InputError, match=r"lacks sinospect 0\.0"):
        sinospect.cluster(client).__enter__()


def test_a_worker_of_another_version_that_joins_late_does_no_work(client):
    def claim(version):
        import sinospect

        sinospect.__version__ = version

    client.wait_for_workers(1, timeout=60)
    with sinospect.cluster(client):
        client.run(claim, "0.0")
        try:
            causes = list(spread(abs, range(9), lost=str))
        finally:
            client.run(claim, sinospect.__version__)
    assert all("lacks sinospect" in cause and "(0.0)" in cause for cause in causes)


def test_an_item_that_kills_every_worker_costs_no_other(client):
    def die(k):
        if k == 1:
            time.sleep(1)  # Dask does not replace a worker that dies as it starts
            os._exit(1)
        return k

    client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 1))
    with sinospect.cluster(client):
        done = spread(die, range(2), lost=str)
        assert list(done) == [0, "every worker that took it died; give the workers more memory"]


def test_a_cluster_without_workers_or_scheduler_is_given_up(monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 1)
    with LocalCluster(n_workers=0, **LOOPBACK, **QUIET) as empty:
        with sinospect.cluster(empty.scheduler_address):
            assert all("no worker" in cause for cause in spread(abs, range(9), lost=str))
        with sinospect.cluster(empty.scheduler_address):
            empty.close()
            with pytest.raises(sinospect.InputError, match="scheduler is gone"):
                list(spread(abs, range(9)))


def test_a_wrong_address_is_refused(cli, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    np.save("a.npy", np.eye(32))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{closed.getsockname()[1]}", "nothing://127.0.0.1:1"):
            assert cli("segment", "a.npy", "--scheduler", address, "-o", "out").refused(address)
    assert not Path("out").exists()
