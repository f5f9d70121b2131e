"""A network's parameters and buffers: on a device, as plain arrays, and back."""

from collections.abc import Callable

import numpy as np
import torch

from driftwise.errors import ModelFileError
from driftwise.nn.device import image_layout
from driftwise.nn.networks import Network


def place(net: Network, device: torch.device, dtype: torch.dtype) -> Network:
    """Move a network, and give its convolutions the layout that suits the device."""
    return net.to(device, dtype, memory_format=image_layout(device))  # type: ignore[call-overload]


def settle(net: Network) -> Network:
    """Put a network in the form that predicts: on the CPU, and for tables in double precision."""
    net.zero_grad()
    dtype = torch.float32 if net.blueprint.images else torch.float64
    return place(net.cpu().eval(), torch.device("cpu"), dtype)


def export_weights(net: Network) -> dict[str, np.ndarray]:
    """Copies, in the single precision that they were trained in."""
    return {
        name: np.array(
            (value.float() if value.is_floating_point() else value).cpu().numpy(), order="C", ndmin=1
        )
        for name, value in net.state_dict().items()
    }


def restore_network(build: Callable[[], Network], arrays: dict[str, np.ndarray]) -> Network:
    """The network that `build` describes, holding these arrays.

    It is built without storage, so sizes claimed by a stranger's file allocate nothing.
    """
    with torch.device("meta"):
        net = build()
    blanks = net.state_dict()
    if blanks.keys() != arrays.keys():
        raise _damaged("its arrays are not those of the method's network")
    values = {}
    for name, blank in blanks.items():
        array = arrays[name]
        if not isinstance(array, np.ndarray) or array.shape != (tuple(blank.shape) or (1,)):
            raise _damaged(f"{name} has the wrong shape")
        if not np.isfinite(array).all():
            raise _damaged(f"{name} is not finite")
        values[name] = torch.tensor(array, dtype=blank.dtype).view(blank.shape)
    net.load_state_dict(values, assign=True)
    return net


def _damaged(cause: str) -> ModelFileError:
    return ModelFileError(f"The stored network is damaged: {cause}. Fit the model again.")
