"""Finds the period at which the link between inputs and target changed."""

from dataclasses import dataclass

import numpy as np

from driftwise.data.domains import Domains
from driftwise.drift.moments import blocks_by_rows, narrow_inputs, narrow_responses

_MOST_ROWS = 12_000
_MOST_BLOCKS = 64
_FEWEST_BLOCKS = 6
_ROWS_A_BLOCK = 40
_WAVES = 96
# An abrupt change is this many times the usual one (in squared distance), and leaves little of the old link.
_JUMP_RATIO = 3.0
_MOST_LIKENESS = 0.6
# A jump of the class shares is so many times any other step, and so many standard errors.
_BEYOND_ANY_STEP, _SURE = 1.3, 5.0


@dataclass(frozen=True)
class _Links:
    """For each block of periods, the covariance of the target with many features of the inputs.

    Attributes:
        products: inner products of the blocks' covariances.
        noise: the part of each block's own product that is due to sampling.
    """

    first_period: np.ndarray
    products: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, data: Domains) -> "_Links":
        data = data.sample(_MOST_ROWS)
        x, responses = narrow_inputs(data), narrow_responses(data)
        x /= np.sqrt(x.var(axis=0).sum()) + 1e-9
        waves = x @ np.random.default_rng(0).normal(0, 1.5, (x.shape[1], _WAVES // 2)).astype(np.float32)
        features = np.hstack([x, np.hstack([np.cos(waves), np.sin(waves)]) * 2 / np.sqrt(_WAVES)])
        block = blocks_by_rows(data.period, _MOST_BLOCKS, _ROWS_A_BLOCK)
        firsts = np.array([data.period[block == number].min() for number in range(block.max() + 1)])
        links, noise = [], []
        for number in range(len(firsts)):
            inputs, targets = features[block == number], responses[block == number].astype(np.float64)
            inputs, targets = inputs - inputs.mean(axis=0), targets - targets.mean(axis=0)
            links.append((inputs.T @ targets).ravel() / len(inputs))
            noise.append(
                ((inputs**2).sum(1) @ (targets**2).sum(1) / len(inputs) - links[-1] @ links[-1]) / len(inputs)
            )
        return cls(firsts, np.array(links) @ np.array(links).T, np.array(noise))

    def compare(self, before: slice, after: slice) -> tuple[float, float]:
        """The squared distance between two runs of blocks, and the cosine between them without the noise."""
        own = [self.products[run, run].mean() for run in (before, after)]
        clean = [
            max(size - self.noise[run].mean() / len(self.noise[run]), 1e-12)
            for size, run in zip(own, (before, after), strict=True)
        ]
        shared = self.products[before, after].mean()
        return sum(own) - 2 * shared, shared / np.sqrt(clean[0] * clean[1])


def abrupt_change(data: Domains) -> int | None:
    """The first period after the latest lasting jump that dwarfs the usual change between periods."""
    if len(data.periods) < _FEWEST_BLOCKS:
        return None
    links = _Links.of(data)
    count = len(links.noise)
    if count < _FEWEST_BLOCKS:
        return None
    steps = np.array([links.compare(slice(at - 1, at), slice(at, at + 1))[0] for at in range(1, count)])
    noise = links.noise[1:] + links.noise[:-1]
    for at in range(count - 1, 1, -1):
        usual = max(np.quantile(np.delete(steps, at - 1), 0.9), 2 * noise[at - 1])
        # Pairs that reach past the neighbours tell a lasting change from one odd period.
        pairs = [
            links.compare(slice(a, a + 1), slice(b, b + 1))
            for a in (at - 2, at - 1)
            for b in range(at, min(at + 2, count))
        ]
        if all(distance > _JUMP_RATIO * usual and likeness < _MOST_LIKENESS for distance, likeness in pairs):
            return int(links.first_period[at])
    return None


def jump_of_shares(data: Domains) -> int | None:
    """The first period since the class shares made a lasting step that has no precedent."""
    block = blocks_by_rows(data.period, _MOST_BLOCKS, _ROWS_A_BLOCK)
    if not data.classes or block.max() < _FEWEST_BLOCKS:
        return None
    counts = np.zeros((block.max() + 1, data.n_classes))
    np.add.at(counts, (block, data.y), 1)
    sizes = counts.sum(axis=1)
    # On this scale every share has the same noise, of a half over the root of the rows.
    roots = np.sqrt(counts / sizes[:, None])
    steps = np.linalg.norm(np.diff(roots, axis=0), axis=1)
    at = 1 + int(steps.argmax())
    change = roots[at:].mean(axis=0) - roots[max(0, at - _FEWEST_BLOCKS) : at].mean(axis=0)
    sure = (
        abs(change).max() > _SURE * np.sqrt(1 / sizes[at:].sum() + 1 / sizes[:at][-_FEWEST_BLOCKS:].sum()) / 2
    )
    lasting = (roots[-1] - roots[at - 1]) @ change > change @ change / 2
    unprecedented = np.linalg.norm(change) > _BEYOND_ANY_STEP * np.delete(steps, at - 1).max()
    return int(data.period[block == at].min()) if sure and lasting and unprecedented else None


def likeliest_change(data: Domains) -> int | None:
    """The period that best parts the past into two unlike blocks, however gently they differ."""
    links = _Links.of(data)
    count = len(links.noise)
    places = range(2, count - 1)
    gains = [links.compare(slice(at), slice(at, None))[0] * at * (count - at) for at in places]
    return int(links.first_period[places[np.argmax(gains)]]) if gains else None
