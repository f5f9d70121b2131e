"""The maps T(t, x). Time is counted in periods from the newest one, where each map leaves x as it is."""

from collections.abc import Callable, Iterable
from typing import Self

import numpy as np
import scipy.optimize
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from driftwise.drift.forecasts import Curve, Level
from driftwise.drift.moments import SigmaPoints

_LARGEST_LOG_GAIN = 12.0
_SMALLEST_GAIN = 0.03


class Map(nn.Module):
    """A map that is affine in x. Its keyword arguments are its whole state.

    Rates are held per `span`, the length of the past, so that all parameters are of a like size.
    """

    learned: tuple[str, ...] = ()
    span: Tensor

    def __init__(self, **arrays: np.ndarray | float) -> None:
        super().__init__()
        for name, array in arrays.items():
            tensor = torch.tensor(np.array(array, np.float64))
            if name in self.learned:
                self.register_parameter(name, nn.Parameter(tensor))
            else:
                self.register_buffer(name, tensor)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value.numpy().copy() for name, value in self.state_dict().items()}

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        """Carry x (group, row, column), seen at time (group,), to the newest period."""
        raise NotImplementedError

    def log_volume(self, time: Tensor) -> Tensor:
        """The log of the factor by which the map swells volumes."""
        return torch.zeros_like(time)

    def misfit(self, outline: SigmaPoints) -> Tensor:
        """How unlike the periods still are after the map: negative log likelihood a row."""
        swelling = outline.membership.sum(dim=0) @ self.log_volume(outline.time)
        return outline.scatter(self(outline.points, outline.time)) - swelling

    def steadiness(self, outline: SigmaPoints) -> float:
        """The share of all change between periods that the map accounts for."""
        with torch.no_grad():
            gain = max(0.0, (outline.scatter(outline.points) - self.misfit(outline)).item())
            return gain / (gain + outline.unrest(self(outline.points, outline.time)) + 1e-12)

    def aligned(self, outline: SigmaPoints, iterations: int = 60) -> Self:
        minimize(lambda: self.misfit(outline), self.parameters(), iterations)
        return self


class Shift(Map):
    """x - m(t), where each column of m is a line, cycles, or both. Terms that start at zero stay there."""

    learned = ("rates", "coefficients")
    rates: Tensor
    coefficients: Tensor
    used: Tensor

    @classmethod
    def along(cls, curve: Curve, span: float) -> Self:
        moving = curve.coefficients[1:].copy()
        moving[0] *= span
        return cls(span=span, rates=curve.rates * span, coefficients=moving, used=moving != 0)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        terms = torch.cat([(time / self.span)[:, None], self.waves(time) - self.waves(0 * time[:1])], dim=1)
        return x - (terms @ (self.coefficients * self.used))[:, None]

    def waves(self, time: Tensor) -> Tensor:
        angles = (time / self.span)[:, None] * self.rates
        return torch.stack([angles.cos(), angles.sin()], dim=-1).flatten(1)


class Wander(Map):
    """x - m(t), where m is each past period's own centre, and a smoothed level for the future."""

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        known = self.arrays()
        level = Level(known["time"], known["values"], float(known["end"]), known["forecast"])
        return x - torch.tensor(level.at(time.numpy()) - level.forecast)[:, None]


class Ageing(Map):
    """Each column's offset moves along a line, and its gain about `pivot` along a line or an exponential."""

    learned = ("growth", "velocity", "pivot")
    growth: Tensor
    velocity: Tensor
    pivot: Tensor
    compounding: Tensor

    def gain(self, time: Tensor) -> Tensor:
        change = (time / self.span)[:, None] * self.growth
        if self.compounding:
            return change.clamp(-_LARGEST_LOG_GAIN, _LARGEST_LOG_GAIN).exp()
        return (1 + change).clamp(min=_SMALLEST_GAIN)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        progress, gain = (time / self.span)[:, None], self.gain(time)
        # The pivot only bends the path of the centre, so that `velocity` is its speed in the newest period.
        centre = (
            progress * self.velocity + (gain - 1 - progress * self.growth) * self.pivot * self.compounding
        )
        return (x - centre[:, None]) / gain[:, None]

    def log_volume(self, time: Tensor) -> Tensor:
        return -self.gain(time).log().sum(dim=1)


class Flow(Map):
    """exp(-tA) on (x, 1), with A = PQ' of low rank, after undoing a `glide` of the whole picture."""

    learned: tuple[str, ...] = ("p", "q", "push", "glide")
    p: Tensor
    q: Tensor
    push: Tensor
    glide: Tensor
    glides: Tensor

    def generator(self) -> Tensor:
        return self.p @ self.q.T

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        times, of_group = (time / self.span).unique(return_inverse=True)
        generator = nn.functional.pad(torch.cat([self.generator(), self.push[:, None]], dim=1), (0, 0, 0, 1))
        maps = torch.linalg.matrix_exp(-times[:, None, None] * generator)[of_group, :-1]
        x = x - (time / self.span)[:, None, None] * self.glide * self.glides
        return x @ maps[:, :, :-1].mT + maps[:, None, :, -1]

    def log_volume(self, time: Tensor) -> Tensor:
        return -time / self.span * self.generator().trace()


class Turn(Flow):
    """A rigid flow: each pair of columns of P and Q spans a plane, and its area is the rate of the turn."""

    def generator(self) -> Tensor:
        return self.q @ self.p.T - self.p @ self.q.T


MAPS = {motion.__name__.lower(): motion for motion in (Shift, Wander, Ageing, Flow, Turn)}


def minimize(loss: Callable[[], Tensor], parameters: Iterable[Tensor], iterations: int) -> None:
    """L-BFGS in place. The parameters end at the best point seen, even if a step runs off to infinity."""
    tensors = [parameter for parameter in parameters if parameter.numel()]
    best = (np.inf, parameters_to_vector(tensors).detach().double().numpy().copy())

    def assign(vector: np.ndarray) -> None:
        with torch.no_grad():
            for tensor, part in zip(
                tensors, torch.tensor(vector).split([t.numel() for t in tensors]), strict=True
            ):
                tensor.copy_(part.view_as(tensor))

    def value_and_slope(vector: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best
        assign(vector)
        with torch.enable_grad():
            value = loss()
            slopes = torch.autograd.grad(value, tensors, allow_unused=True, materialize_grads=True)
        slope = torch.cat([part.double().flatten() for part in slopes]).numpy()
        if not (value.isfinite() and np.isfinite(slope).all()):
            return 1e12, np.zeros_like(vector)
        if value.item() < best[0]:
            best = (value.item(), vector.copy())
        return value.item(), slope

    options = {"maxiter": iterations, "maxfun": 2 * iterations, "ftol": 1e-8, "maxcor": 15}
    scipy.optimize.minimize(value_and_slope, best[1], jac=True, method="L-BFGS-B", options=options)
    assign(best[1])
