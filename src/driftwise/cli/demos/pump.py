"""The demo of classes: a pump whose sensors drift."""

from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from driftwise.cli.demos.files import DemoFiles
from driftwise.cli.demos.months import EVOLVING, HORIZON, MONTHS, READING, USUAL, dates_of, past_and_future
from driftwise.estimators.classifier import EvolvingClassifier
from driftwise.evaluation import backtest
from driftwise.methods import make_method
from driftwise.progress import track
from driftwise.tasks.class_metrics import score
from driftwise.text_tables import aligned

COLUMNS = ["date", "vibration", "temperature", "state"]
_ROWS_A_MONTH = 150
# The evolving methods get lighter settings than their defaults, so that the demo is quick.
_METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "transport": (EVOLVING, {"classifier": "mixture", "refine": False}),
    "dpnets": (EVOLVING, {"steps": 300}),
    "lssae": (EVOLVING, {"steps": 150}),
    "recent-trees": (USUAL, {}),
    "trees": (USUAL, {}),
}


def show(files: DemoFiles) -> None:
    past, future = past_and_future(_readings())
    files.write_data(past, future)
    print(f"Made {MONTHS} months of readings from an imaginary pump, whose sensors drift as it ages.")
    print(f"The last {HORIZON} months are the future: no method sees a row of them.\n", flush=True)

    X, y = past.drop(columns="state"), past["state"]
    models = _fit_each(X, y)
    _print_scores(models, future)
    result = backtest(X, y, methods=[models["transport"].method], origins=6, **READING)
    print(f"\nCould we have known? A backtest on the past alone says:\n  {result.verdict.text}")
    print(f"  {result.diagnosis.predictability}")
    files.write_results(result, models)


def _readings() -> pd.DataFrame:
    """Two classes that circle each other."""
    rng = np.random.default_rng(0)
    month = np.repeat(np.arange(MONTHS), _ROWS_A_MONTH)
    day = rng.integers(0, 28, len(month))
    worn = rng.random(len(month)) < 0.45
    reading = np.where(worn, 1, -1) * 2.0 * np.exp(0.19j * (month + day / 30) + 0.4j)
    reading += rng.normal(size=(len(month), 2)) @ [1, 1j]
    values = (
        dates_of(month, day),
        (6 + reading.real).round(3),
        (70 + 1.5 * reading.imag).round(2),
        np.where(worn, "worn", "healthy"),
    )
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))


def _fit_each(X: pd.DataFrame, y: pd.Series) -> dict[str, EvolvingClassifier]:
    methods = {name: make_method(name, **settings) for name, (_, settings) in _METHODS.items()}
    with threadpool_limits(1):  # on so few rows, more threads only wait for each other
        return {
            name: EvolvingClassifier(method, device="cpu", **READING).fit(X, y)
            for name, method in track(methods.items(), "Fitting on the past")
        }


def _print_scores(models: dict[str, EvolvingClassifier], future: pd.DataFrame) -> None:
    rows = [["method", "kind", "accuracy on the future", "log loss"]]
    for name, model in models.items():
        scores = score(model.classes_.searchsorted(future["state"]), model.predict_proba(future))
        rows.append([name, _METHODS[name][0], f"{scores['accuracy']:.1%}", f"{scores['log_loss']:.3f}"])
    print(*aligned(rows), sep="\n")
