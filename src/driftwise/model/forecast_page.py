"""The page of `forecast`: the total, the largest series and the least sure ones, each after its past."""

import numpy as np
import pandas as pd

from driftwise.data.domains import Rows
from driftwise.model import Model
from driftwise.model.forecasting import times_of
from driftwise.report import render_template
from driftwise.report.drawing import SvgChart
from driftwise.report.forecast_chart import series_chart

_SHOWN, _FEWEST_STEPS, _HORIZONS_SHOWN = 4, 30, 5


def forecast_page(model: Model, frame: pd.DataFrame, rows: Rows, coverage: float) -> str:
    """`frame` and `rows` are what `forecast_rows` gave."""
    schema, index, forecaster = model.schema, model.schema.plan.series, model.series
    assert index is not None and forecaster is not None and rows.step is not None
    panel = forecaster.observed_
    ahead = frame.select_dtypes("float").iloc[:, -3:].set_axis(["prediction", "lower", "upper"], axis=1)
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
    total = ahead.groupby("step")[["prediction"]].sum()
    return render_template(
        "forecast.html",
        target=schema.plan.target_name or "the target",
        n_series=len(np.unique(np.asarray(rows.series))),
        periods=[schema.plan.clock.label(int(end(rows.period))) for end in (np.min, np.max)],
        coverage=f"{100 * coverage:g}%",
        total=chart("total", past[means.index].sum(axis=1, min_count=1), total) if len(means) > 1 else None,
        largest=[of_one("large", series) for series in largest],
        worst=[of_one("worst", series) for series in doubt.drop(largest).nlargest(_SHOWN).index],
    )
