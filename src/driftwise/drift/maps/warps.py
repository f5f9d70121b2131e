"""Drift in images: a flow of pixel coordinates and a fading of pixel values, fitted to class-mean images."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, get_args

import numpy as np
import torch
from scipy.special import exprel
from torch import Tensor
from torch.nn.functional import affine_grid, conv2d, grid_sample, interpolate, pad

from driftwise.data.domains import Domains, Rows
from driftwise.data.images import Images
from driftwise.drift.maps.pipeline import ImageFamily
from driftwise.drift.moments import blocks_of, newest_time
from driftwise.features.transforms import R, Transform
from driftwise.nn.lbfgs import minimize

# Each family's generators, as multiples of the entries of the 2 by 3 matrix A.
_UNIT = np.eye(6)
_GENERATORS = {
    "turn": [_UNIT[3] - _UNIT[1]],
    "zoom": [_UNIT[0] + _UNIT[4]],
    "slide": [_UNIT[2], _UNIT[5]],
    "shear": [_UNIT[1], _UNIT[3]],
    "affine": list(_UNIT),
}
_SIDE = 28
_MOST_BLOCKS = 32
_MOST_CLASSES = 12
_MOST_IMAGES = 15_000
_SMALLEST_CONTRAST = 0.02
_WORTHWHILE_GAIN = 0.1


@dataclass(frozen=True)
class Warp(Transform):
    """Carries an image to how it would look in the newest past period, `now`.

    Attributes:
        generator: A, a period's worth of flow, in coordinates where the longer side runs from -1 to 1.
        tones: the darkest and lightest value now, the change a period of each, and the rate at which that
            change itself compounds.
    """

    now: float
    generator: np.ndarray
    tones: np.ndarray | None

    @classmethod
    def of(cls, data: Domains, family: str) -> Self:
        means, now = MeanImages.of(data, _common_classes(data)), newest_time(data)
        return cls(now, means.fit_generator(family), means.fit_tones(now))

    def apply(self, rows: R) -> R:
        return replace(rows, images=self.carried(rows))

    def on_pixels(self, pixels: np.ndarray, time: np.ndarray, jitter: np.ndarray | float = 0.0) -> np.ndarray:
        """`jitter` adds a small affine map to each image, for training."""
        ahead = time - self.now
        if self.tones is not None:
            dark, light = tone_curve(self.tones, ahead).T.astype(np.float32)[:, :, None, None, None]
            contrast = self.tones[1] - self.tones[0]
            gain = contrast / np.maximum(light - dark, _SMALLEST_CONTRAST * contrast)
            pixels = ((pixels - dark) * gain + self.tones[0]).astype(np.float32)
        maps = _flow(torch.tensor(self.generator), torch.tensor(ahead)) + torch.as_tensor(jitter)
        return _resample(
            torch.from_numpy(np.array(pixels)), maps.clamp(-1e3, 1e3).nan_to_num(), "border"
        ).numpy()

    def carried(self, rows: Rows, jitter: float = 0.0, seed: int = 0) -> Images:
        assert rows.images is not None
        return Images.of(_Warped(rows.images, rows.time, self, jitter, np.random.default_rng(seed)))


@dataclass(frozen=True)
class _Warped:
    """Images that are carried as they are read, so that a large set stays on disk."""

    images: Images
    time: np.ndarray
    warp: Warp
    jitter: float
    rng: np.random.Generator

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.images), *self.images.shape

    def __getitem__(self, index: Any) -> np.ndarray:
        time = self.time[index]
        jitter = self.rng.normal(0, self.jitter, (len(time), 2, 3)) if self.jitter else 0.0
        return self.warp.on_pixels(self.images.read(index), time, jitter)


@dataclass(frozen=True)
class MeanImages:
    """Small, softened, grey class means (block, class, height, width), with their times and row counts."""

    pixels: Tensor
    count: Tensor
    time: Tensor
    extremes: np.ndarray

    @classmethod
    def of(cls, data: Domains, classes: np.ndarray) -> Self:
        data = data.take(np.isin(data.y, classes)).sample(_MOST_IMAGES)
        assert data.images is not None
        block, slot = blocks_of(data.period, _MOST_BLOCKS), np.searchsorted(classes, data.y)
        size = [
            max(1, round(side * min(1, _SIDE / max(data.images.shape[1:])))) for side in data.images.shape[1:]
        ]
        group = torch.tensor(block * len(classes) + slot)
        sums = torch.zeros((block.max() + 1) * len(classes), *size)
        extremes = np.empty((len(data), 2))
        for start in range(0, len(data), 256):
            batch = slice(start, start + 256)
            grey = interpolate(torch.tensor(data.images.read(batch)).mean(1, keepdim=True), size, mode="area")
            sums.index_add_(0, group[batch], grey[:, 0])
            extremes[batch] = np.quantile(grey.flatten(1).numpy(), [0.02, 0.995], axis=1).T
        count = torch.bincount(group, minlength=len(sums)).float()
        means = pad((sums / count.clamp(min=1)[:, None, None])[:, None], (1, 1, 1, 1), "replicate")
        kernel = torch.tensor([0.25, 0.5, 0.25])
        softened = conv2d(means, kernel.outer(kernel)[None, None]).view(-1, len(classes), *size)
        time = np.bincount(block, data.time) / np.bincount(block)
        typical = np.array([np.median(extremes[block == number], axis=0) for number in range(len(time))])
        return cls(softened, count.view(-1, len(classes)), torch.tensor(time), typical)

    def mismatch(self, generator: Tensor, source: "MeanImages", own: Tensor, theirs: Tensor) -> Tensor:
        """One less the correlation of each of these blocks with a source block carried to it, on average."""
        maps = _flow(generator, source.time[theirs] - self.time[own])
        padded = pad(source.pixels[theirs], (0, 0, 0, 0, 0, 1), value=1.0)
        moved = _resample(padded, maps, "border")[:, :-1]
        seen = _resample(padded[:, -1:], maps, "zeros").detach() + 1e-3
        weight = (1 / (1 / self.count[own] + 1 / source.count[theirs]))[:, :, None, None] * seen
        weight = weight / weight.sum(dim=(1, 2, 3), keepdim=True).clamp(min=1e-9)
        a, b = (
            image - (image * weight).sum(dim=(1, 2, 3), keepdim=True) for image in (moved, self.pixels[own])
        )
        products = [(left * right * weight).sum(dim=(1, 2, 3)) for left, right in ((a, b), (a, a), (b, b))]
        return 1 - (products[0] / (products[1] * products[2] + 1e-16).sqrt()).mean()

    def fit_generator(self, family: str) -> np.ndarray:
        """Align neighbours first, then ever more distant periods, which pin the rate down."""
        blocks = len(self.time)
        if family == "none" or blocks < 2:
            return np.zeros((2, 3))
        directions = torch.tensor(np.array(_GENERATORS[family])).view(-1, 2, 3) / (
            self.time[-1] - self.time[0]
        )
        amounts = torch.zeros(len(directions), dtype=torch.float64, requires_grad=True)
        lags = [lag for lag in (1, 2, 4, 8, 16) if lag <= max(1, 0.6 * blocks)]
        for stage in range(len(lags)):
            pairs = torch.tensor(
                [(at, at + lag) for lag in lags[max(0, stage - 1) : stage + 1] for at in range(blocks - lag)]
            )
            own, theirs = torch.cat([pairs, pairs.flip(1)]).T
            minimize(partial(self._misalignment, amounts, directions, own, theirs), [amounts], 12)
        return torch.tensordot(amounts.detach(), directions, 1).numpy()

    def _misalignment(self, amounts: Tensor, directions: Tensor, own: Tensor, theirs: Tensor) -> Tensor:
        return (self.mismatch(torch.tensordot(amounts, directions, 1), self, own, theirs) + 1e-4).log()

    def forecast_error(self, generator: np.ndarray, later: "MeanImages") -> float:
        """The mismatch of the later blocks with a spread of these, carried forward."""
        sources = torch.arange(len(self.time) - 1, -1, -1)[:12:2]
        own, theirs = torch.cartesian_prod(torch.arange(len(later.time)), sources).T
        return later.mismatch(torch.tensor(generator), self, own, theirs).item()

    def fit_tones(self, now: float) -> np.ndarray | None:
        """The course of the darkest and lightest values, or None if they hold steady."""
        ahead = self.time.numpy() - now
        if len(ahead) < 3:
            return None
        fits = []
        for compounding in np.linspace(-4, 4, 33) / np.ptp(ahead) if len(ahead) > 4 else [0.0]:
            design = np.column_stack([np.ones_like(ahead), ahead * exprel(compounding * ahead)])
            solved = np.linalg.lstsq(design, self.extremes, rcond=None)[0]
            error = np.sqrt(np.mean((design @ solved - self.extremes) ** 2))
            fits.append((error * (1.5 if compounding else 1), np.append(solved, compounding)))
        error, tones = min(fits, key=lambda fit: fit[0])
        change = np.ptp(tone_curve(tones, ahead), axis=0).max()
        return (
            tones if tones[1] > tones[0] and change > max(6 * error, 0.15 * (tones[1] - tones[0])) else None
        )


def warp_errors(past: Domains, newest: Domains) -> dict[str, float]:
    """For each family, how badly the past's class means, carried forward, match the newest ones."""
    classes = _common_classes(past)
    if not np.isin(newest.y, classes).any():
        return {"none": 0.0}
    means, later = MeanImages.of(past, classes), MeanImages.of(newest, classes)
    return {
        family: means.forecast_error(means.fit_generator(family), later) for family in get_args(ImageFamily)
    }


def simplest_warp(errors: dict[str, float]) -> str:
    least = min(errors.values())
    return next(family for family, error in errors.items() if error <= least + _WORTHWHILE_GAIN * abs(least))


def _common_classes(data: Domains) -> np.ndarray:
    return np.sort(np.argsort(-np.bincount(data.y, minlength=data.n_classes))[:_MOST_CLASSES])


def tone_curve(tones: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """The darkest and lightest value (time, 2), so many periods from now."""
    return tones[:2] + np.outer(ahead * exprel((tones[4] * ahead).clip(max=10)), tones[2:4])


def _flow(generator: Tensor, ahead: Tensor) -> Tensor:
    """Where a point of the present lies so many periods on, as 2 by 3 maps."""
    return torch.linalg.matrix_exp(ahead[:, None, None] * pad(generator, (0, 0, 0, 1)))[:, :2]


def _resample(pixels: Tensor, maps: Tensor, padding: str) -> Tensor:
    """torch runs each side from -1 to 1, so the maps are restated for an oblong image."""
    height, width = pixels.shape[2:]
    extent = torch.tensor([width, height, max(width, height)]) / max(width, height)
    grid = affine_grid((maps * extent / extent[:2, None]).float(), list(pixels.shape), align_corners=False)
    return grid_sample(pixels, grid, padding_mode=padding, align_corners=False)
