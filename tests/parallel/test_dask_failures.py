"""Against a scheduler and a worker that run in this process, and talk over 127.0.0.1."""

import numpy as np
import pytest

from driftwise import DriftwiseError
from driftwise.parallel import run_tasks

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr("driftwise.parallel.cluster._SECONDS_TO_CONNECT", 2)
    local = {
        "host": "127.0.0.1",
        "protocol": "tcp://",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_port": 0,
    }
    with distributed.LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **local) as cluster:
        yield cluster
        with dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):  # it asks the dead scheduler
            cluster.close()


def test_large_data_travels_in_pieces(cluster, monkeypatch):
    monkeypatch.setattr("driftwise.parallel.cluster._BYTES_IN_A_PIECE", 1000)
    cluster.scale(1)
    cluster.wait_for_workers(1)

    def work(data, task):
        from distributed import get_worker

        return data.sum() * task, sum("driftwise" in name for name in get_worker().plugins)

    results = run_tasks(work, [(0, 1), (0, 2)], {0: np.arange(1000)}, scheduler=cluster.scheduler_address)
    assert dict(results) == {0: (499_500, 9), 1: (999_000, 9)}


@pytest.mark.filterwarnings("ignore:Waiting for a worker")
@pytest.mark.parametrize("after", ["run_on_scheduler", "register_plugin", "submit"])
def test_a_scheduler_that_dies_is_explained(after, cluster, monkeypatch):
    original = getattr(distributed.Client, after)

    def and_then_die(*arguments, **keywords):
        result = original(*arguments, **keywords)
        cluster.sync(cluster.scheduler.close)
        return result

    monkeypatch.setattr(distributed.Client, after, and_then_die)
    with pytest.raises(DriftwiseError, match="Lost the Dask scheduler"):
        list(run_tasks(max, [(0, 1)], {0: 0}, scheduler=cluster.scheduler_address))
