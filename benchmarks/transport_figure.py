"""Draw docs/figures/transport.png from a real fit on `circle`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftwise.data.domains import Domains
from driftwise.datasets import load_benchmark
from driftwise.methods import Context
from driftwise.methods.transport import Transport

CLASSES = (("#0072b2", "o"), ("#d55e00", "^"))


def scatter(axes: Axes, rows: Domains, title: str) -> None:
    for label, (colour, marker) in enumerate(CLASSES):
        points = rows.x[rows.y == label]
        axes.scatter(points[:, 0], points[:, 1], s=6, color=colour, marker=marker, alpha=0.6, linewidths=0)
    axes.set(title=title, aspect="equal", adjustable="datalim", xticks=[], yticks=[])


def main() -> None:
    circle = load_benchmark("circle")
    past, future = circle.source, circle.target
    method = Transport().fit(past, Context(validation=circle.intermediate))
    figure = Figure(figsize=(11, 3.7), layout="constrained")
    first, second, third = figure.subplots(1, 3)
    scatter(first, past, f"1. {len(past.periods)} past periods")
    scatter(second, method.carry(past), "2. All carried to the newest")
    right = np.mean(method.predict_raw(future).argmax(axis=1) == future.y)
    scatter(third, future, f"3. {len(future.periods)} unseen periods: {right:.1%} right")
    third.scatter(past.x[:, 0], past.x[:, 1], s=4, color="#bbbbbb", linewidths=0)
    offsets = np.stack(np.meshgrid(*[np.linspace(-0.6, 0.6, 30)] * 2), axis=-1)
    for period in future.periods:
        own = future.take(future.period == period)
        cells = own.x.mean(axis=0) + offsets
        grid = replace(own.take(np.zeros(30 * 30, int)), x=cells.reshape(-1, 2).astype(np.float32))
        proba = method.predict_raw(grid)[:, 1].reshape(30, 30)
        third.contour(cells[..., 0], cells[..., 1], proba, levels=[0.5], colors="black", linewidths=1)
    figure.suptitle(" ".join(method.findings()))
    figure.savefig(Path(__file__).parents[1] / "docs" / "figures" / "transport.png", dpi=110)


if __name__ == "__main__":
    main()
