"""Whether a classifier gains from the future domains that LSSAE generates, as its section 4.3 suggests."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from driftwise.data.images import Images
from driftwise.methods import Context, Domains
from driftwise.methods.neural import Observer
from driftwise.methods.papers.erm import ERM
from driftwise.methods.papers.lssae import LSSAE
from driftwise.reproduce.settings import benchmark_settings
from driftwise.reproduce.studies.panels import Chart, Findings, Line
from driftwise.reproduce.sweep import Experiment, Sweep
from driftwise.text_tables import TextTable, cell

_DATASET, _ROWS_AT_ONCE = "rmnist", 500


class ERMWithGeneratedFuture(ERM):
    """`erm` on the sources and on a generated domain, as large as a source, for each period to come."""

    name = "erm-generated"

    def fit(self, data: Domains, context: Context, observer: Observer | None = None) -> Self:
        settings: dict[str, Any] = benchmark_settings(LSSAE(), _DATASET, self.preset)
        generator = LSSAE(**settings, steps=self.steps).fit(data, context)
        return super().fit(with_generated_future(data, generator, context), context, observer)


def with_generated_future(data: Domains, generator: LSSAE, context: Context) -> Domains:
    """Source digits keep their static code and their label, while the dynamic code follows its prior."""
    assert data.images is not None
    future = data.periods[-1] + 1 + np.arange(context.horizon)
    like = data.sample(len(data) // len(data.periods), context.seed)
    parts = (like.take(slice(at, at + _ROWS_AT_ONCE)) for at in range(0, len(like), _ROWS_AT_ONCE))
    generated = np.concatenate([generator.generate(future, like=part) for part in parts])
    pixels = np.concatenate([data.images.read(), *generated.swapaxes(0, 1)])
    y, period = (
        np.append(data.y, np.tile(like.y, len(future))),
        np.append(data.period, future.repeat(len(like))),
    )
    return replace(Domains.from_arrays(Images.of(pixels), y, period, data.n_classes), classes=data.classes)


def augmentation(sweep: Sweep) -> Findings:
    results = sweep.run([Experiment(_DATASET, "erm"), Experiment(_DATASET, ERMWithGeneratedFuture())])
    targets, lines = sweep.benchmark(_DATASET).target_periods, []
    for label, result in zip(("the sources", "with generated domains"), results, strict=True):
        domains = result.summary()["domains"]
        lines.append(Line(label, [domains.get(str(period)) for period in targets]))
    angles = [10 * period for period in targets]
    rows = [
        [line.label, *map(cell, line.measured), result.cell]
        for line, result in zip(lines, results, strict=True)
    ]
    title = "Accuracy (%) of erm on each target of rmnist, by what it is trained on."
    table = TextTable(title, ["trained on", *(f"{angle}°" for angle in angles), "mean"], rows)
    return Findings(table, [[Chart(_DATASET, "degrees of the target", angles, lines)]])
