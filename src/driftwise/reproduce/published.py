"""The scores to set a method's beside: those that the papers print, and those that take no learning.

Those of later methods name their own sources.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from driftwise.datasets import Benchmark
from driftwise.methods import Domains
from driftwise.reproduce.trial import domain_scores

Figures = dict[tuple[str, str], float]


def _by_dataset_and_method(datasets: Sequence[str], rows: dict[str, tuple[float, ...]]) -> Figures:
    return {
        (dataset, method): accuracy
        for method, accuracies in rows.items()
        for dataset, accuracy in zip(datasets, accuracies, strict=True)
    }


_LSSAE_TABLE_1 = _by_dataset_and_method(
    ["circle", "sine", "rmnist", "portraits", "caltran", "circle-c", "sine-c", "powersupply"],
    {
        "erm": (49.9, 63.0, 43.6, 87.8, 66.3, 34.0, 61.5, 71.0),
        "mixup": (48.4, 62.9, 44.9, 87.8, 66.0, 33.9, 60.9, 70.8),
        "mmd": (50.7, 55.8, 44.8, 87.3, 57.1, 33.7, 52.7, 70.9),
        "mldg": (50.8, 63.2, 43.1, 88.5, 66.2, 34.6, 62.0, 70.8),
        "irm": (51.3, 63.2, 39.0, 85.4, 64.1, 38.5, 61.2, 70.8),
        "rsc": (48.0, 61.5, 41.7, 87.3, 67.0, 33.7, 61.5, 70.9),
        "mtl": (51.2, 62.9, 41.7, 89.0, 68.2, 33.9, 61.4, 70.7),
        "fish": (48.8, 62.3, 44.2, 88.8, 68.6, 34.3, 62.7, 70.8),
        "coral": (53.9, 51.6, 44.5, 87.4, 65.7, 34.1, 59.0, 71.0),
        "andmask": (47.9, 69.3, 42.8, 70.3, 56.9, 37.7, 52.7, 70.7),
        "diva": (67.9, 52.9, 42.7, 88.2, 69.2, 33.9, 52.9, 70.8),
        "lssae": (73.8, 71.4, 46.4, 89.1, 70.6, 44.8, 60.8, 71.1),
    },
)
_DPNETS_TABLE_1 = _by_dataset_and_method(
    ["evolcircle", "rplate", "rmnist-small", "portraits-12", "covertype", "fmow"],
    {
        "groupdro": (75.5, 70.0, 76.5, 94.8, 66.4, 57.3),
        "mldg": (91.5, 66.9, 75.0, 66.2, 68.4, 43.8),
        "mmd": (86.7, 59.9, 35.4, 95.4, 69.8, 60.0),
        "sagnet": (78.7, 63.8, 79.4, 95.3, 65.3, 56.2),
        "vrex": (82.9, 61.1, 79.4, 94.3, 66.0, 61.2),
        "sd": (81.7, 65.3, 78.8, 95.1, 69.1, 55.2),
        "irm": (86.2, 67.2, 47.5, 94.4, 66.0, 58.8),
        "mixup": (91.5, 66.8, 81.3, 96.4, 69.7, 59.5),
        "coral": (86.8, 61.9, 78.4, 95.1, 68.1, 56.1),
        "mtl": (77.7, 66.0, 77.2, 95.4, 69.2, 51.7),
        "rsc": (91.5, 67.9, 74.7, 95.5, 69.4, 55.7),
        "dirl": (53.3, 56.3, 76.3, 93.2, 61.2, 43.4),
        "protonet": (93.6, 66.3, 85.2, 96.2, 66.5, 53.3),
        "erm": (72.7, 63.9, 79.4, 95.8, 71.8, 54.6),
        "dpnets": (94.2, 95.0, 87.5, 96.4, 72.5, 66.8),
    },
)

DOMAIN_COUNTS = (3, 5, 7, 9, 11, 13, 15, 17, 19)
_DPNETS_TABLE_2 = _by_dataset_and_method(
    [f"rmnist-small:domains={count}" for count in DOMAIN_COUNTS],
    {
        "mixup": (82.3, 83.3, 83.8, 83.3, 80.0, 78.3, 80.0, 77.3, 72.5),
        "irm": (46.0, 44.0, 35.6, 46.5, 40.4, 49.6, 46.0, 46.9, 41.3),
        "mldg": (85.0, 81.9, 82.7, 80.0, 79.0, 74.2, 77.9, 71.7, 68.8),
        "erm": (80.0, 81.6, 81.3, 79.7, 79.7, 75.6, 77.8, 69.1, 74.4),
        "dpnets": (83.4, 83.1, 81.1, 82.8, 88.1, 87.3, 86.6, 85.6, 86.3),
    },
)

DOMAIN_STEPS = (3, 5, 7, 10, 15, 20)
_DPNETS_TABLE_3 = _by_dataset_and_method(
    [f"rmnist-small:step={step}" for step in DOMAIN_STEPS],
    {
        "mixup": (92.5, 91.9, 88.4, 81.3, 73.1, 59.4),
        "irm": (69.4, 63.4, 49.7, 47.5, 35.6, 31.3),
        "mldg": (90.9, 87.5, 85.0, 75.0, 71.9, 56.9),
        "erm": (92.2, 88.8, 82.8, 79.4, 66.3, 53.1),
        "dpnets": (91.9, 91.3, 88.4, 87.5, 85.6, 83.8),
    },
)
_DPNETS_TABLE_4 = _by_dataset_and_method(
    ["evolcircle", "rplate"],
    {"erm-scalar": (73.6, 64.9), "erm-onehot": (74.6, 64.0), "erm-outer": (74.6, 65.3)},
)

# Table 1 of Bai, Ling and Zhao (2023), which prints errors. Its model of all periods pooled is our `erm`.
_DRAIN_TABLE_1 = _by_dataset_and_method(
    ["moons", "rot-mnist", "elec2"],
    {"erm": (77.6, 81.4, 77.0), "gi": (96.5, 92.3, 83.1), "drain": (96.8, 92.5, 87.3)},
)
MAE = _by_dataset_and_method(["house"], {"erm": (11.0,), "gi": (9.6,), "drain": (9.3,)})
# MMD-LSAE's are from its authors' logs of one seed, and SDE-EDG's from a summary of the SYNC paper's table 1.
_SECOND_HAND = {("circle", "mmd-lsae"): 80.3, ("rmnist", "mmd-lsae"): 49.0, ("circle", "sde-edg"): 81.5}
# SYNC's first two are from that summary, and the others from its authors' logs of one seed.
_SECOND_HAND |= _by_dataset_and_method(
    ["circle", "rmnist", "sine", "portraits", "caltran", "powersupply"],
    {"sync": (84.7, 50.8, 76.1, 90.8, 72.2, 71.7)},
)

ACCURACY = (
    _LSSAE_TABLE_1
    | _DPNETS_TABLE_1
    | _DPNETS_TABLE_2
    | _DPNETS_TABLE_3
    | _DPNETS_TABLE_4
    | _DRAIN_TABLE_1
    | _SECOND_HAND
)
FIGURES = ACCURACY | MAE

# LSSAE's table 2, on powersupply.
PRIOR_ACCURACY = {"none": 70.7, "gaussian": 70.1, "uniform": 71.0, "categorical": 71.1}

# LSSAE's table 3: accuracy and its variance, by data set and whether the constraint is on.
SMOOTHNESS = {
    ("rmnist", False): (45.5, 3.6),
    ("rmnist", True): (46.4, 0.4),
    ("caltran", False): (69.9, 10.0),
    ("caltran", True): (70.6, 4.7),
}


def trivial_scores(benchmark: Benchmark) -> dict[str, float]:
    """`constant` is the sources' commonest class or median.

    `lookup` is that of the rows with the very same inputs in the last domain before the target, or else of
    that whole domain.
    """
    source, target = benchmark.source, benchmark.target
    before = source.split(target.periods[0])[0]
    newest = before.take(before.period == before.periods[-1])

    def typical(y: np.ndarray) -> float:
        return float(np.bincount(y).argmax() if source.classes else np.median(y))

    remembered = pd.Series(newest.y).groupby(_inputs(newest)).agg(typical)
    predictions = {
        "constant": np.full(len(target), typical(source.y)),
        "lookup": remembered.reindex(_inputs(target)).fillna(typical(newest.y)).to_numpy(),
    }
    return {
        name: float(np.mean([*domain_scores(target, each).values()])) for name, each in predictions.items()
    }


def _inputs(data: Domains) -> np.ndarray:
    """A hash of each row's inputs."""
    return pd.util.hash_pandas_object(pd.DataFrame(data.as_table().x), index=False).to_numpy()
