"""Against a real scheduler and two workers on 127.0.0.1, started as the docs say."""

import json
import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from driftwise.data.images import Images
from driftwise.datasets.photos import PhotoFiles
from driftwise.parallel import run_tasks

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address, a client, and the workers' processes. Their folder holds no data."""
    home = tmp_path_factory.mktemp("cluster")
    environment = os.environ | {"DRIFTWISE_DATA": str(home), "SPY_LOG": str(home / "log"), "ON_WORKER": "1"}

    def start(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        meeting = ["--scheduler-file", str(home / "scheduler.json")]
        command = [sys.executable, "-m", "dask", *arguments, *local, *meeting]
        return subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        with distributed.Client(
            scheduler_file=home / "scheduler.json", timeout=120, set_as_default=False
        ) as client:
            client.wait_for_workers(2, timeout=120)
            yield client.scheduler.address, client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_data_reaches_each_worker_once_and_leaves_with_the_sweep(cluster, tmp_path):
    address, client, _ = cluster

    def arrive():
        with (tmp_path / "arrivals").open("a") as log:
            print(os.getpid(), file=log)
        return 7

    class Counted:
        def __reduce__(self):
            return arrive, ()

    tasks = [("data", number) for number in range(12)]
    results = run_tasks(lambda data, task: data * task, tasks, {"data": Counted()}, scheduler=address)
    assert dict(results) == {number: 7 * number for number in range(12)}
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert 1 <= len(arrivals) == len(set(arrivals))
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not [name for names in plugins.values() for name in names if "driftwise" in name]


def test_lazy_images_travel_as_pixels(cluster, tmp_path):
    paths = [tmp_path / f"{shade}.png" for shade in (0, 51, 255)]
    for path in paths:
        Image.new("L", (8, 8), int(path.stem)).save(path)

    def brightness_without_the_files(images, task):
        for path in paths:
            path.unlink()
        return images.read().mean(axis=(1, 2, 3))

    shared = {0: Images.of(PhotoFiles(paths, 1)).take(np.array([2, 1]))}
    [(_, brightness)] = run_tasks(brightness_without_the_files, [(0, None)], shared, scheduler=cluster[0])
    assert brightness == pytest.approx([1, 0.2])


def test_a_sweep_loses_nothing_when_a_worker_is_killed(cluster, run, spy):
    address, _, workers = cluster
    fatal = """if context.seed == 2 and "ON_WORKER" in os.environ and not os.path.exists("killed"):
            open("killed", "w").close()
            os.kill(os.getpid(), 9)
        held_out ="""
    spy.write_text(spy.read_text().replace("held_out =", fatal))
    line = f"bench moons sine --methods {spy},erm --seeds 4 --set steps=30 --json"
    here, there = run(line, out="here"), run(f"{line} --scheduler {address}", out="there")
    assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}
    for local, remote in zip(json.loads(here.out), json.loads(there.out), strict=True):
        assert (remote["seeds"], remote["domains"]) == (4, local["domains"])


def test_an_absent_scheduler_is_explained(run, monkeypatch):
    monkeypatch.setattr("driftwise.parallel.cluster._SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        line = f"bench moons --methods linear --scheduler tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert "Cannot reach a Dask scheduler" in run(line, status=2).err
