"""`driftwise demo`: a pump whose sensors drift, and house prices that rise."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from driftwise.backtesting import BacktestResult, backtest
from driftwise.cli.predict import predict
from driftwise.errors import DriftwiseError
from driftwise.estimators import EvolvingClassifier, EvolvingEstimator, EvolvingRegressor
from driftwise.io.outputs import atomic_write
from driftwise.methods import make_method
from driftwise.model.outputs import COVERAGE
from driftwise.progress import track
from driftwise.tasks.class_metrics import score
from driftwise.text_tables import aligned

MONTHS, HORIZON = 24, 3
TIMING: dict[str, Any] = {"time": "date", "period": "month", "horizon": HORIZON}
EVOLVING, BASELINE = "learns the drift", "the baseline"
_NAMES = ("past.csv", "future.csv", "model.dw", "predictions.csv", "report.html")
_PUMP_COLUMNS = ["date", "vibration", "temperature", "state"]
_ROWS_A_MONTH = 150
# The evolving methods get lighter settings than their defaults, so that the demo is quick.
_METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "transport": (EVOLVING, {"classifier": "mixture", "refine": False}),
    "dpnets": (EVOLVING, {"steps": 300}),
    "lssae": (EVOLVING, {"steps": 150}),
    "recent-trees": (BASELINE, {}),
    "trees": (BASELINE, {}),
}
_SALE_COLUMNS = ["date", "district", "floor_area", "price"]
_SALES_A_MONTH = 32
_DISTRICTS = {
    "Old Town": (4200, 0.02),
    "Hillside": (3400, 0.02),
    "Parkway": (2900, 0.02),
    "Harbour": (3100, 0.04),
}
"""The first price of a square metre, and its growth a month."""
_ORIGINS = 3
_KINDS = {"transport": EVOLVING, "recent-dated-trees": BASELINE, "dated-trees": BASELINE}
# transport forecasts the price without searching for a map of the inputs, so that the demo is quick.
_NO_MAP = {"family": "none", "since": 0, "map_since": 0, "shares": "steady", "refine": False}


def demo(*, out: Path = Path("driftwise-demo")) -> None:
    """Make two drifting data sets, of classes and of prices, and compare methods on their future.

    Parameters
    ----------
    out
        The folder for the data, the models, their predictions and the backtest reports.
    """
    pump_files, price_files = DemoFiles.named(out), DemoFiles.named(out, "prices-")
    pump_files.refuse_foreign(_PUMP_COLUMNS)
    price_files.refuse_foreign(_SALE_COLUMNS)
    show_pump(pump_files)
    print()
    show_prices(price_files)


def dates_of(month: np.ndarray, day: np.ndarray | int = 0) -> np.ndarray:
    return (np.datetime64("2024-01") + month).astype("datetime64[D]") + day


def past_and_future(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For a table with as many rows in each month."""
    frame, n_future = frame.sort_values("date", kind="stable"), HORIZON * len(frame) // MONTHS
    return frame.iloc[:-n_future], frame.iloc[-n_future:]


class DemoFiles(NamedTuple):
    past: Path
    future: Path
    model: Path
    predictions: Path
    report: Path

    @classmethod
    def named(cls, folder: Path, prefix: str = "") -> Self:
        return cls(*(folder / f"{prefix}{name}" for name in _NAMES))

    def refuse_foreign(self, columns: list[str]) -> None:
        """An earlier demo's files, whose table has these columns, may be replaced, and nobody else's."""
        if self.past.is_file():
            with self.past.open("rb") as file:
                if file.readline(100).rstrip() == ",".join(columns).encode():
                    return
        for path in filter(Path.exists, self):
            raise DriftwiseError(
                f"{path} exists, and is not from an earlier demo. Choose another folder with --out."
            )

    def write_data(self, past: pd.DataFrame, future: pd.DataFrame) -> None:
        for frame, path in ((past, self.past), (future, self.future)):
            with atomic_write(path) as file:
                frame.to_csv(file, index=False)

    def write_results(self, result: BacktestResult, models: Mapping[str, EvolvingEstimator]) -> None:
        """The report, and the model that it recommends with its predictions; and say how to repeat that."""
        assert result.recipe is not None
        fit = replace(result.recipe, data=str(self.past))
        replace(result, recipe=fit).to_html(self.report)
        models[fit.method.name].save(self.model)
        predict(self.model, str(self.future), out=self.predictions)
        print(f"\nWrote {', '.join(path.name for path in self)} in {self.past.parent}.")
        print(f"Open {self.report} in a browser, or do it yourself:\n  {fit.command}")
        print(f"  driftwise predict model.dw {shlex.quote(str(self.future))}")


def show_pump(files: DemoFiles) -> None:
    past, future = past_and_future(_sensors())
    files.write_data(past, future)
    print(f"Made {MONTHS} months of readings from an imaginary pump, whose sensors drift as it ages.")
    print(f"The last {HORIZON} months are the future: no method sees a row of them.\n", flush=True)

    X, y = past.drop(columns="state"), past["state"]
    models = _fit_each(X, y)
    _print_scores(models, future)
    result = backtest(X, y, methods=[models["transport"].method], origins=6, **TIMING)
    print(f"\nCould we have known? A backtest on the past alone says:\n  {result.verdict.text}")
    print(f"  {result.diagnosis.predictability}")
    files.write_results(result, models)


def _sensors() -> pd.DataFrame:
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
    return pd.DataFrame(dict(zip(_PUMP_COLUMNS, values, strict=True)))


def _fit_each(X: pd.DataFrame, y: pd.Series) -> dict[str, EvolvingClassifier]:
    methods = {name: make_method(name, **settings) for name, (_, settings) in _METHODS.items()}
    with threadpool_limits(1):  # on so few rows, more threads only wait for each other
        return {
            name: EvolvingClassifier(method, device="cpu", **TIMING).fit(X, y)
            for name, method in track(methods.items(), "Fitting on the past")
        }


def _print_scores(models: dict[str, EvolvingClassifier], future: pd.DataFrame) -> None:
    rows = [["method", "kind", "accuracy on the future", "log loss"]]
    for name, model in models.items():
        scores = score(model.classes_.searchsorted(future["state"]), model.predict_proba(future))
        rows.append([name, _METHODS[name][0], f"{scores['accuracy']:.1%}", f"{scores['log_loss']:.3f}"])
    print(*aligned(rows), sep="\n")


def show_prices(files: DemoFiles) -> None:
    sales = _sales()
    past, future = past_and_future(sales)
    files.write_data(past, future)
    print(f"Now a number: {MONTHS} months of house sales in an imaginary town, where prices rise.")
    print(f"Again the last {HORIZON} months are the future. The trees are given the date.\n", flush=True)

    # The last origin is the end of the past, so its models are the ones to show.
    X, method = sales.drop(columns="price"), make_method("transport", classifier="linear", **_NO_MAP)
    with threadpool_limits(1):
        result = backtest(X, sales["price"], methods=[method], origins=_ORIGINS, keep_models=True, **TIMING)
    models = {name: result.models[name, result.setup.origins[-1]] for name in _KINDS}
    _print_errors(models, future)
    print(f"\nWhat it found in the past:\n  {result.diagnosis.predictability}")
    print(f"A backtest on that future and the {HORIZON * (_ORIGINS - 1)} months before it says:")
    print(f"  {result.verdict.text}")
    files.write_results(result, models)


def _sales() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    month = np.repeat(np.arange(MONTHS), _SALES_A_MONTH)
    district = rng.choice(list(_DISTRICTS), len(month))
    area = rng.integers(45, 111, len(month))
    first, growth = np.array([_DISTRICTS[name] for name in district]).T
    price = area * first * (1 + growth) ** month * rng.lognormal(0, 0.08, len(month))
    values = dates_of(month), district, area, price.round(-1).astype(int)
    return pd.DataFrame(dict(zip(_SALE_COLUMNS, values, strict=True)))


def _print_errors(models: dict[str, EvolvingRegressor], future: pd.DataFrame) -> None:
    rows = [["method", "kind", "RMSE on the future", "bias", f"inside the {COVERAGE:.0%} interval"]]
    for name, model in models.items():
        errors = model.predict(future) - future["price"]
        inside = future["price"].between(*model.predict_interval(future).T).mean()
        rmse = np.sqrt((errors**2).mean())
        rows.append([name, _KINDS[name], f"{rmse:,.0f}", f"{errors.mean():+,.0f}", f"{inside:.1%}"])
    print(*aligned(rows), sep="\n")
