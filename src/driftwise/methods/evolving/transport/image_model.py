"""`transport` on images: one convolutional network, on images carried to the newest period."""

from dataclasses import replace
from typing import get_args

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.drift.moments import newest_time
from driftwise.drift.pipeline import ImageFamily
from driftwise.drift.warps import MeanImages, Warp, common_classes
from driftwise.methods.ensemble import Ensemble, Pipeline
from driftwise.methods.invariant.erm import ERM

# A few thousand images are seen many times over, so they are shaken harder.
_SHAKE_BY_COUNT = ((3000, 20_000), (0.09, 0.05))
_STEPS_BY_COUNT = ((500, 2000, 60_000, 130_000), (300, 900, 900, 2000))
_WORTHWHILE_GAIN = 0.1


def warp_errors(past: Domains, newest: Domains) -> dict[str, float]:
    """For each family, how badly the past's class means, carried forward, match the newest ones."""
    classes = common_classes(past)
    if not np.isin(newest.y, classes).any():
        return {"none": 0.0}
    means, later = MeanImages.of(past, classes), MeanImages.of(newest, classes)
    return {
        family: means.forecast_error(means.fit_generator(family), later) for family in get_args(ImageFamily)
    }


def simplest_warp(errors: dict[str, float]) -> str:
    least = min(errors.values())
    return next(family for family, error in errors.items() if error <= least + _WORTHWHILE_GAIN * abs(least))


def fit_images(data: Domains, family: str, steps: int | None, context: Context) -> tuple[Warp, Ensemble]:
    now = newest_time(data)
    means = MeanImages.of(data, common_classes(data))
    warp = Warp(now, means.fit_generator(family), means.fit_tones(now))
    shake = float(np.interp(len(data), *_SHAKE_BY_COUNT))
    network = Pipeline("erm", ERM(steps=steps or int(np.interp(len(data), *_STEPS_BY_COUNT))))
    # In the common frame all rows are of one period, and are drawn alike.
    pooled = replace(data, images=warp.carried(data, shake, context.seed), period=np.zeros_like(data.period))
    return warp, Ensemble((network.fitted(pooled, replace(context, validation=None)),), np.ones(1))
