import threading

import pytest
import torch

from driftwise.errors import DriftwiseError
from driftwise.methods.auto.threads import side_by_side
from driftwise.nn.device import image_layout, resolve_device


@pytest.fixture
def machine(monkeypatch):
    def equip(n_cuda, mps):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: n_cuda > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: n_cuda)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)

    return equip


@pytest.mark.parametrize(
    ("n_cuda", "mps", "chosen"), [(0, False, "cpu"), (0, True, "mps"), (2, False, "cuda")]
)
def test_auto_takes_a_gpu_where_there_is_one(machine, n_cuda, mps, chosen):
    machine(n_cuda, mps)
    assert resolve_device("auto") == torch.device(chosen)


@pytest.mark.parametrize(
    ("name", "message"), [("gpu", "no device 'gpu'"), ("cuda:1", "finds 1 CUDA"), ("mps", "not available")]
)
def test_a_device_that_is_not_there_is_explained(machine, name, message):
    machine(1, False)
    with pytest.raises(DriftwiseError, match=message):
        resolve_device(name)


@pytest.mark.parametrize("mps", [False, True])
def test_mps_gets_neither_threads_nor_channels_last(machine, monkeypatch, mps):
    machine(0, mps)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    with side_by_side(10**6, "auto") as run:
        used = set(run([threading.current_thread] * 3, "Fitting"))
    assert (used == {threading.current_thread()}) == mps
    assert (image_layout(resolve_device("auto")) == torch.channels_last) != mps
