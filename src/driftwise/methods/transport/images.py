"""What `transport` fits to images in their common frame."""

from dataclasses import replace

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.drift.maps.warps import Warp
from driftwise.features.transforms import Transform
from driftwise.methods.ensemble import Ensemble, Pipeline
from driftwise.methods.papers.erm import ERM
from driftwise.tasks import task_of

# A few thousand images are seen many times over, so their augmentation is stronger.
_JITTER_BY_COUNT = ((3000, 20_000), (0.09, 0.05))
_STEPS_BY_COUNT = ((500, 2000, 60_000, 130_000), (300, 900, 900, 2000))


class _QuickERM(ERM):
    """Carried images look like the newest period's, so the quicker design does. It is stored as `erm`."""

    name = "erm"
    design = 1


def fit_images(
    data: Domains, family: str, steps: int | None, before: tuple[Transform, ...], context: Context
) -> tuple[Warp, Ensemble]:
    warp = Warp.of(task_of(data).as_classes(data), family)
    jitter = float(np.interp(len(data), *_JITTER_BY_COUNT))
    network = Pipeline("erm", _QuickERM(steps=steps or int(np.interp(len(data), *_STEPS_BY_COUNT))), before)
    # In the common frame all rows are of one period, and are drawn alike.
    pooled = replace(data, images=warp.carried(data, jitter, context.seed), period=np.zeros_like(data.period))
    return warp, Ensemble((network.fitted(pooled, replace(context, validation=None)),), np.ones(1))
