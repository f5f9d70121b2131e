"""The two-dimensional benchmarks, drawn from a seed to match the samples that their makers published."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.datasets import make_moons

from driftwise.data.domains import Domains
from driftwise.datasets.benchmark import equal_domains


def circle(seed: int) -> Domains:
    """Clouds along a half circle of radius 5, labelled by the side of it that a point is on."""
    rng = np.random.default_rng(seed)
    domain = equal_domains(3000, 30)
    # A standard normal cut off at distance 1, drawn by inverting the distribution of its radius.
    radius = np.sqrt(-2 * np.log1p(rng.random(len(domain)) * np.expm1(-0.5)))
    scatter = radius * np.exp(2j * np.pi * rng.random(len(domain)))
    points = 5 * np.exp(1j * np.pi * domain / 29) + scatter
    return Domains.from_arrays(_as_columns(points), np.abs(points) > 5, domain)


def circle_c(seed: int) -> Domains:
    """`circle`, with a boundary that slides and grows."""
    data = circle(seed)
    outside = np.hypot(data.x[:, 0] - 0.02 * data.period, data.x[:, 1]) > 5 + 0.01 * data.period
    return replace(data, y=outside.astype(np.int64))


def sine(seed: int) -> Domains:
    """A band around two waves of a sine. As LSSAE's authors cut it: strips 1/6 wide, up to x1 = 4."""
    rng = np.random.default_rng(seed)
    x1 = np.sort(rng.uniform(0, 4 * np.pi / 3, 2280))
    height = ndtri(rng.uniform(ndtr(-1), ndtr(1), len(x1)))  # a standard normal cut off at ±1
    x = np.column_stack([x1, np.sin(3 * x1) + height])
    return Domains.from_arrays(x, height > 0, np.floor(6 * x1)).take(x1 < 4)


def sine_c(seed: int) -> Domains:
    """`sine`, with the labels reversed from the sixth domain on."""
    data = sine(seed)
    return replace(data, y=np.where(data.period >= 5, 1 - data.y, data.y))


def rplate(seed: int) -> Domains:
    """A still cloud, and a straight boundary that turns 12° a domain."""
    domain = equal_domains(6000, 30)
    x = np.random.default_rng(seed).standard_normal((len(domain), 2))
    normal = _as_columns(np.exp(1j * np.radians(12 * domain)))
    return Domains.from_arrays(x, (x * normal).sum(axis=1) > 0, domain)


def moons(seed: int) -> Domains:
    """Two moons that turn 18° a domain about the origin. As published, every domain has the same points."""
    x, y = make_moons(200, noise=0.1, random_state=seed)
    domain = equal_domains(2000, 10)
    points = np.tile(x[:, 0] + 1j * x[:, 1], 10) * np.exp(1j * np.radians(18 * domain))
    return Domains.from_arrays(_as_columns(points), np.tile(y, 10), domain)


def _as_columns(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])
