"""Where networks train, and repeatable randomness there that leaves the caller's alone."""

import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from driftwise.errors import DriftwiseError

# torch's generators belong to the process, so two threads that seed them must take turns.
_turn = threading.RLock()


def resolve_device(name: str = "auto") -> torch.device:
    """The device that a user named. "auto" is CUDA, then MPS, then the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", str(name)):
        raise DriftwiseError(f"There is no device {name!r}. Choose from: auto, cpu, cuda, cuda:N, mps.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise DriftwiseError(
            f"The device {name!r} is not available: torch finds {torch.cuda.device_count()} CUDA devices. "
            "Use --device cpu, or install a build of torch for your GPU."
        )
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise DriftwiseError("The device 'mps' is not available: it needs a Mac's GPU. Use --device cpu.")
    return device


def image_layout(device: torch.device) -> torch.memory_format:
    """Channels-last makes convolutions faster, but has known faults on MPS."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch on the CPU and on `device`, and put back the earlier state afterwards."""
    with _turn, ExitStack() as undo:
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        torch.default_generator.manual_seed(int(seed))
        if device is not None and device.type == "cuda":
            undo.enter_context(torch.cuda.device(device))
            undo.callback(torch.cuda.set_rng_state, torch.cuda.get_rng_state())
            torch.cuda.manual_seed(int(seed))
            undo.enter_context(torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True))
        elif device is not None and device.type == "mps":
            undo.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
            torch.mps.manual_seed(int(seed))
        yield
