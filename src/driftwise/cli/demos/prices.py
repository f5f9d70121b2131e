"""The demo of numbers: prices that rise, and faster in one district."""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from driftwise.cli.demos.files import DemoFiles
from driftwise.cli.demos.months import EVOLVING, HORIZON, MONTHS, READING, USUAL, dates_of, past_and_future
from driftwise.estimators.regressor import COVERAGE, EvolvingRegressor
from driftwise.evaluation import backtest
from driftwise.methods import make_method
from driftwise.text_tables import aligned

COLUMNS = ["date", "district", "floor_area", "price"]
_SALES_A_MONTH = 32
_DISTRICTS = {
    "Old Town": (4200, 0.02),
    "Hillside": (3400, 0.02),
    "Parkway": (2900, 0.02),
    "Harbour": (3100, 0.04),
}
"""The first price of a square metre, and its growth a month."""
_ORIGINS = 3
_KINDS = {"transport": EVOLVING, "recent-dated-trees": USUAL, "dated-trees": USUAL}
# transport forecasts the price without searching for a map of the inputs, so that the demo is quick.
_NO_MAP = {"family": "none", "since": 0, "map_since": 0, "shares": "steady", "refine": False}


def show(files: DemoFiles) -> None:
    sales = _sales()
    past, future = past_and_future(sales)
    files.write_data(past, future)
    print(f"Now a number: {MONTHS} months of house sales in an imaginary town, where prices rise.")
    print(f"Again the last {HORIZON} months are the future. The trees are given the date.\n", flush=True)

    # The last origin is the end of the past, so its models are the ones to show.
    X, method = sales.drop(columns="price"), make_method("transport", classifier="linear", **_NO_MAP)
    with threadpool_limits(1):
        result = backtest(X, sales["price"], methods=[method], origins=_ORIGINS, keep_models=True, **READING)
    models = {name: result.models[name, result.setup.origins[-1]] for name in _KINDS}
    _print_scores(models, future)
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
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))


def _print_scores(models: dict[str, EvolvingRegressor], future: pd.DataFrame) -> None:
    rows = [["method", "kind", "RMSE on the future", "bias", f"inside the {COVERAGE:.0%} interval"]]
    for name, model in models.items():
        errors = model.predict(future) - future["price"]
        inside = future["price"].between(*model.predict_interval(future).T).mean()
        rmse = np.sqrt((errors**2).mean())
        rows.append([name, _KINDS[name], f"{rmse:,.0f}", f"{errors.mean():+,.0f}", f"{inside:.1%}"])
    print(*aligned(rows), sep="\n")
