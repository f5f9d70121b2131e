"""What a forecaster would run instead. Each is told which columns name a series."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd

from driftwise.data.periods import Clock

_SEASONS = {"hour": 24, "day": 7, "week": 52, "month": 12, "quarter": 4}
_MOST_STEPS = 2048


@dataclass(frozen=True)
class Case:
    """A panel at one cutoff.

    `past` and `future` have `unique_id`, a whole `step`, `y` and the `known` columns.
    """

    setup: dict[str, Any]
    as_given: tuple[pd.DataFrame, pd.DataFrame]
    past: pd.DataFrame
    future: pd.DataFrame
    known: list[str]

    @classmethod
    def of(cls, frame: pd.DataFrame, setup: dict[str, Any], cutoff: Any) -> Self:
        clock = Clock.fit(frame[setup["time"]], setup["period"])
        step, origin = clock.place(frame[setup["time"]]).period, clock.place(pd.Series([cutoff])).period[0]
        known = list(
            frame.select_dtypes("number").columns.difference(
                [setup["target"], setup["time"], *setup["series"]]
            )
        )
        long = frame[known].assign(
            unique_id=frame.groupby(setup["series"]).ngroup(), step=step, y=frame[setup["target"]] * 1.0
        )
        past, future = step <= origin, (step > origin) & (step <= origin + setup["horizon"])
        return cls(setup, (frame[past], frame[future]), long[past], long[future], known)

    @property
    def season(self) -> int:
        return _SEASONS.get(self.setup["period"], 1)

    def filled(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The past and the horizon. Gaps have the last value or, in hours, that of a week before."""
        origin, both, parts = (
            self.past["step"].max(),
            pd.concat([self.past, self.future.assign(y=np.nan)]),
            [],
        )
        for name, rows in both.groupby("unique_id"):
            steps = pd.RangeIndex(rows["step"].min(), origin + self.setup["horizon"] + 1, name="ds")
            rows = rows.drop_duplicates("step").set_index("step").reindex(steps)[-_MOST_STEPS:]
            if self.setup["period"] == "hour":
                rows["y"] = rows["y"].groupby(rows.index % 168).ffill()
            parts.append(rows.ffill().bfill().assign(unique_id=name).reset_index())
        whole = pd.concat(parts, ignore_index=True)
        return whole[whole["ds"] <= origin], whole[whole["ds"] > origin].drop(columns="y")

    def asked_of(self, forecast: pd.DataFrame, **columns: str) -> pd.DataFrame:
        rows = self.future[["unique_id", "step"]].merge(
            forecast, "left", left_on=["unique_id", "step"], right_on=["unique_id", "ds"]
        )
        return pd.DataFrame({name: rows[column] for name, column in columns.items()})


def statsforecast(case: Case) -> dict[str, pd.DataFrame]:
    """Long seasons are taken out by MSTL first."""
    from statsforecast import StatsForecast, models

    season, long = case.season, {"hour": [24, 168], "week": [52]}.get(case.setup["period"])
    made = [models.SeasonalNaive(season, alias="seasonal naive")]
    for name, kind, plain in (
        ("AutoETS", models.AutoETS, {"model": "ZZN"}),
        ("AutoTheta", models.AutoTheta, {}),
    ):
        made.append(
            models.MSTL(long, kind(**plain), alias=name) if long else kind(season_length=season, alias=name)
        )
    forecaster = StatsForecast(made, freq=1, fallback_model=models.Naive())
    forecast = forecaster.forecast(h=case.setup["horizon"], df=case.filled()[0][["unique_id", "ds", "y"]])
    return {one.alias: case.asked_of(forecast, prediction=one.alias) for one in made}


def mlforecast(case: Case) -> dict[str, pd.DataFrame]:
    """A recursive LightGBM on locally scaled series, with its differencing chosen on the newest horizon."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean
    from mlforecast.target_transforms import Differences, LocalStandardScaler

    season, horizon = case.season, case.setup["horizon"]
    past, future = (
        one.assign(place=one["ds"] % season, day=one["ds"] // 24 % 7 * (season == 24))
        for one in case.filled()
    )

    def predicted(rows: pd.DataFrame, later: pd.DataFrame, differences: list[int]) -> pd.DataFrame:
        model = MLForecast(
            {"prediction": LGBMRegressor(n_estimators=200, learning_rate=0.05, n_jobs=0, verbose=-1)},
            freq=1,
            lags=sorted({1, 2, 3, 4, season, *([168] if season == 24 else [])}),
            lag_transforms={1: [RollingMean(size, 1) for size in sorted({4, max(season, 8)})]},
            target_transforms=[*([Differences(differences)] if differences else []), LocalStandardScaler()],
        )
        return model.fit(rows, static_features=[], dropna=False).predict(horizon, X_df=later)

    older, losses = past["ds"] <= past["ds"].max() - horizon, {}
    for differences in dict.fromkeys([(), (1,), (season,)]):
        tried = predicted(past[older], past[~older].drop(columns="y"), list(differences)).merge(past[~older])
        losses[differences] = np.nan_to_num(np.mean((tried["prediction"] - tried["y"]) ** 2), nan=np.inf)
    forecast = predicted(past, future, list(min(losses, key=losses.__getitem__)))
    return {"mlforecast": case.asked_of(forecast, prediction="prediction")}


@cache
def _chronos() -> Any:
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def chronos(case: Case) -> dict[str, pd.DataFrame]:
    """With the known columns, by its median and by the mean of its quantiles."""
    (past, future), levels = case.filled(), np.arange(1, 20) / 20
    inputs = [
        {
            "target": rows["y"].to_numpy(np.float32),
            "past_covariates": {name: rows[name].to_numpy(np.float32) for name in case.known},
            "future_covariates": {name: later[name].to_numpy(np.float32) for name in case.known},
        }
        for (_, rows), (_, later) in zip(past.groupby("unique_id"), future.groupby("unique_id"), strict=True)
    ]
    found = _chronos().predict_quantiles(
        inputs, prediction_length=case.setup["horizon"], quantile_levels=levels.tolist()
    )[0]
    quantiles = np.concatenate([one[0].numpy() for one in found])
    forecast = future.assign(
        lower=quantiles[:, 0], median=quantiles[:, 9], upper=quantiles[:, -1], mean=quantiles.mean(axis=1)
    )
    return {
        "Chronos-2": case.asked_of(forecast, prediction="median", lower="lower", upper="upper"),
        "Chronos-2, mean": case.asked_of(forecast, prediction="mean"),
    }


PEERS: dict[str, Callable[[Case], dict[str, pd.DataFrame]]] = {
    one.__name__: one for one in (statsforecast, mlforecast, chronos)
}
