"""The page of `forecast`: the total, the largest series and the least sure ones, each after its past."""

import numpy as np
import pandas as pd

from driftwise.errors import DriftwiseError
from driftwise.io.pages import Page
from driftwise.model.forecast import Forecast
from driftwise.model.forecasting import times_of
from driftwise.model.totals import totals
from driftwise.report import render_template
from driftwise.report.drawing import SvgChart
from driftwise.report.forecast_chart import series_chart

_SHOWN, _FEWEST_STEPS, _HORIZONS_SHOWN = 4, 30, 5


def forecast_page(forecast: Forecast, coverage: float) -> Page:
    model, rows = forecast.model, forecast.rows
    schema, index, forecaster = model.schema, model.schema.plan.series, model.series
    if index is None or forecaster is None or rows.step is None or not len(rows):
        raise DriftwiseError("The page of a forecast plots series, and there are none. Leave out --report.")
    panel, predictions = forecaster.observed_, model.predict_raw(rows)
    ahead = pd.DataFrame({"prediction": predictions[:, 0]} | model.intervals(rows, predictions, coverage))
    ahead = ahead.assign(series=panel.places_of(rows)[0], step=rows.step)
    length = max(_FEWEST_STEPS, _HORIZONS_SHOWN * panel.horizon, *(2 * one for one in panel.seasons[:1]))
    past = pd.DataFrame(panel.values.T, np.arange(panel.first, panel.origin + 1))[-length:].dropna(how="all")

    def chart(key: str, observed: pd.Series, forecast: pd.DataFrame) -> SvgChart:
        table = pd.concat([observed.to_frame("observed"), forecast.sort_index()])
        periods = times_of(schema, index.grid.moments(table.index.to_numpy()))[1].period.tolist()
        return series_chart(table.assign(period=[*map(schema.plan.clock.label, periods)]), key)

    def of_one(key: str, series: int) -> tuple[str, SvgChart]:
        at = int(index.keys.searchsorted(panel.keys[series]))
        name = ", ".join(f"{name} {index.cells[name][at]}" for name in index.key.names)
        own = ahead[ahead["series"] == series].drop(columns="series").groupby("step").mean()
        return name or schema.plan.target_name or "The series", chart(f"{key}{series}", past[series], own)

    means = ahead[ahead["series"] >= 0].groupby("series").mean()
    largest = means["prediction"].abs().nlargest(_SHOWN).index
    doubt = (means["upper"] - means["lower"]) / panel.scale[means.index, -1]
    steps, cell = np.unique(rows.step, return_inverse=True)
    ends = 0.5 + np.array([-0.5, 0.5]) * coverage
    sums = np.column_stack(totals(model, rows, predictions, cell, steps, ends))
    total = pd.DataFrame(sums, steps, ["prediction", "lower", "upper"])
    page = render_template(
        "forecast.html",
        target=schema.plan.target_name or "the target",
        n_series=len(np.unique(np.asarray(rows.series))),
        periods=[schema.plan.clock.label(int(end(rows.period))) for end in (np.min, np.max)],
        coverage=f"{100 * coverage:g}%",
        total=chart("total", past[means.index].sum(axis=1, min_count=1), total) if len(means) > 1 else None,
        largest=[of_one("large", series) for series in largest],
        worst=[of_one("worst", series) for series in doubt.drop(largest).nlargest(_SHOWN).index],
    )
    return Page("Forecast", page)
