"""A smooth velocity field for each class, fitted so that it carries each period's rows onto later ones.

It assumes no shape. The score is the likelihood of later rows under a kernel density of the carried ones.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from driftwise.data.context import Context

_BUMPS, _STEPS, _MOST_LAG = 12, 50, 3
# Against the summed log likelihood: what all classes share, and what each adds. A stretch compounds.
_OF_A_SHIFT, _OF_A_TURN, _OF_A_STRETCH, _OF_A_BUMP = (
    (1.0, 10.0),
    (10.0, 3000.0),
    (3000.0, 10000.0),
    (300.0, 300.0),
)


@dataclass(frozen=True)
class VelocityField:
    """`weights` (1 + class, term, column) give the move in one step. The first are shared by all classes."""

    weights: torch.Tensor
    bumps: torch.Tensor

    @classmethod
    def fit(cls, steps: list[tuple[np.ndarray, np.ndarray]], n_classes: int, context: Context) -> Self:
        """`steps` are the standardized rows and the labels of evenly spaced times, all equally many."""
        x, y = (torch.from_numpy(np.array(part)) for part in zip(*steps, strict=True))
        x, width = x.float(), x.shape[2]
        chosen = np.random.default_rng(0).choice(y.numel(), _BUMPS)
        bumps, log_width = x.reshape(-1, width)[chosen], torch.zeros(width, requires_grad=True)
        # What is shared and straight is learned first, while the kernels are still wide.
        of_terms = torch.tensor([1.0] * (1 + width) + [0.2] * _BUMPS)[:, None]
        rates = torch.tensor([1.0] + [0.3] * n_classes)[:, None, None] * of_terms
        unit = torch.zeros(1 + n_classes, 1 + width + _BUMPS, width, requires_grad=True)
        optimizer = torch.optim.Adam(
            [{"params": [unit], "lr": 0.06}, {"params": [log_width], "lr": 0.06}], betas=(0.7, 0.95)
        )
        with torch.enable_grad():
            for step in range(_STEPS):
                if context.seconds_left < 0:
                    break
                optimizer.param_groups[0]["lr"] = 0.06 * (1 - step / _STEPS)
                field = cls(unit * rates, bumps)
                loss = field._penalty() - field._likelihood(
                    x, y, 0.7 * log_width.exp(), 1 + _MOST_LAG * step // _STEPS
                )
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        return cls((unit * rates).detach(), bumps)

    def carried(self, x: np.ndarray, y: np.ndarray, steps: np.ndarray | float) -> np.ndarray:
        """Each row after so many steps."""
        moved, labels = torch.tensor(x, dtype=torch.float32), torch.tensor(y)
        n_parts = max(1, int(np.ceil(2 * np.max(np.abs(steps)))))
        size = torch.as_tensor(steps / n_parts).float().reshape(-1, 1)
        for _ in range(n_parts):
            moved = self._stepped(moved, labels, size)
        return moved.numpy()

    def _velocity(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        near = torch.exp(-2 * ((x[..., None, :] - self.bumps) ** 2).mean(-1))
        terms = torch.cat([torch.ones_like(x[..., :1]), x, near], -1)
        return (terms[..., None] * (self.weights[0] + self.weights[1:])[y]).sum(-2)

    def _stepped(self, x: torch.Tensor, y: torch.Tensor, size: torch.Tensor | float = 1.0) -> torch.Tensor:
        return x + size * self._velocity(x + size / 2 * self._velocity(x, y), y)

    def _likelihood(
        self, x: torch.Tensor, y: torch.Tensor, width: torch.Tensor, most_lag: int
    ) -> torch.Tensor:
        total, moved, lags = torch.zeros(()), x, range(1, min(most_lag, len(x) - 1) + 1)
        for lag in lags:
            moved = self._stepped(moved[:-1], y[:-lag])
            later, earlier = x[lag:] / width, moved / width
            distances = (later**2).sum(-1)[..., None] + (earlier**2).sum(-1)[:, None] - 2 * later @ earlier.mT
            alike = y[lag:, :, None] == y[:-lag, None, :]
            density = (torch.exp(-distances.clamp(max=60) / 2) * alike).sum(-1) / alike.sum(-1).clamp(min=1)
            total = total + torch.log(density / width.prod() + 0.01 * 0.25 ** x.shape[2]).sum()
        return total / len(lags)

    def _penalty(self) -> torch.Tensor:
        width = self.weights.shape[2]
        linear = self.weights[:, 1 : 1 + width]
        parts = (
            self.weights[:, :1],
            (linear - linear.mT) / 2,
            (linear + linear.mT) / 2,
            self.weights[:, 1 + width :],
        )
        total = torch.zeros(())
        for part, (shared, own) in zip(
            parts, (_OF_A_SHIFT, _OF_A_TURN, _OF_A_STRETCH, _OF_A_BUMP), strict=True
        ):
            total = total + shared * (part[0] ** 2).sum() + own * (part[1:] ** 2).sum()
        return total
