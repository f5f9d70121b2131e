"""Full-batch minimization of a few parameters."""

from collections.abc import Callable, Iterable

import numpy as np
import scipy.optimize
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector


def minimize(
    loss: Callable[[], Tensor], parameters: Iterable[Tensor], iterations: int, tolerance: float = 1e-8
) -> None:
    """L-BFGS in place. The parameters end at the best point seen, even if a step runs off to infinity."""
    tensors = [parameter for parameter in parameters if parameter.numel()]
    best = (np.inf, parameters_to_vector(tensors).detach().double().numpy().copy())

    def assign(vector: np.ndarray) -> None:
        parts = torch.tensor(vector).split([tensor.numel() for tensor in tensors])
        for tensor, part in zip(tensors, parts, strict=True):
            tensor.detach().copy_(part.view_as(tensor))

    def value_and_gradient(vector: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best
        assign(vector)
        with torch.enable_grad():
            value = loss()
            gradients = torch.autograd.grad(value, tensors, allow_unused=True, materialize_grads=True)
        slope = torch.cat([part.double().flatten() for part in gradients]).numpy()
        if not (value.isfinite() and np.isfinite(slope).all()):
            return 1e12, np.zeros_like(vector)
        if value.item() < best[0]:
            best = (value.item(), vector.copy())
        return value.item(), slope

    options = {"maxiter": iterations, "maxfun": 2 * iterations, "ftol": tolerance, "maxcor": 15}
    scipy.optimize.minimize(value_and_gradient, best[1], jac=True, method="L-BFGS-B", options=options)
    assign(best[1])
