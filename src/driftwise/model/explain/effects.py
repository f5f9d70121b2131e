"""What one column does to the prediction for typical rows, as in a plot of partial dependence."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from driftwise.data.domains import Rows
from driftwise.data.images import Images
from driftwise.features.cells.category import CategoryEncoder
from driftwise.features.cells.number import NumberEncoder
from driftwise.model.monitor.statistics import Watched

if TYPE_CHECKING:
    from driftwise.model import Model

_MOST_CATEGORIES = 10


def effect_of(model: "Model", at: int, output: int) -> pd.Series:
    """By the value of the encoder at this place: the mean of the `output`, in the next period."""
    encoder, reference = model.schema.encoders[at], model.reference_for("the effects")
    if isinstance(encoder, NumberEncoder):
        values = reference.background.x[:, at].astype(np.float64) * encoder.scale + encoder.offset
        if reference.population:
            statistics = Watched.of(model.schema, model.schema.trial_rows()).statistics
            series = next(one.series for one in statistics if one.column == encoder.name)
            values = reference.population.quantiles[:, series]
        labels = np.unique(values[np.isfinite(values)])
        codes = (labels - encoder.offset) / encoder.scale
    else:
        assert isinstance(encoder, CategoryEncoder)
        labels = np.array(encoder.categories[:_MOST_CATEGORIES], object)
        codes = np.arange(len(labels), dtype=np.float64)
    rows = _typical_rows(model)
    varied = rows.take(np.tile(np.arange(len(rows)), len(codes)))
    varied.x[:, at] = codes.repeat(len(rows))
    means = model.predict_raw(varied)[:, output].reshape(len(codes), len(rows)).mean(axis=1)
    return pd.Series(means, labels, name=encoder.name)


def _typical_rows(model: "Model") -> Rows:
    typical, trial = model.reference_for("the effects").background, model.schema.trial_rows()
    blank, later = (trial.take(np.full(len(typical.x), at)) for at in (0, 1))
    rows = replace(later, x=typical.x, texts=blank.texts, days=typical.days)
    if typical.image is not None:
        rows = replace(rows, images=Images(typical.image[None], np.zeros(len(rows), np.int64)))
    if model.series:
        panel = model.series.panel_
        series = panel.keys[np.linspace(0, len(panel.keys) - 1, len(rows)).astype(int)]
        rows = replace(rows, series=series, step=np.full(len(rows), panel.origin + 1))
    return rows
