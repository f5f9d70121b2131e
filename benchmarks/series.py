"""`auto` on panels of series, against statsforecast, mlforecast and Chronos-2, which must be installed.

    python benchmarks/series.py [PART ...] [--peers statsforecast,mlforecast,chronos] [--encoder chronos-2]

The parts are panels, or any one's name; totals; competitions; hard; and scale. They read `series/`,
`competitions/` and `hard_series/` under DRIFTWISE_DATA.
`scale` fits 2,500 and 10,000 generated series of 200 periods.
"""

import argparse
import resource
import sys
import time
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from competitions import BEST_PUBLISHED, SET_ASIDE, Competition
from peers import careful_peer
from printing import markdown
from scipy.stats import gmean
from series_peers import PEERS, Case
from table_files import splits_of, table_path, table_setups

from driftwise import EvolvingRegressor

FOLDER = "series"
_LEAD_TIME = 4
_LAGS = {"hour": 24, "day": 7, "month": 12, "quarter": 4}


def cases_of(name: str) -> list[Case]:
    frame, setup = pd.read_csv(table_path(name, FOLDER)), table_setups(FOLDER)[name]
    return [Case.of(frame, setup, cutoff) for cutoff in setup["cutoffs"]]


def fitted(case: Case, encoder: str | None) -> EvolvingRegressor:
    """It is told nothing of which columns name a series."""
    reading = {name: case.setup[name] for name in ("time", "period", "horizon")}
    return EvolvingRegressor(**reading, encoder=encoder).fit(case.as_given[0], case.setup["target"])


def auto(case: Case, encoder: str | None) -> dict[str, pd.DataFrame]:
    return {"auto": fitted(case, encoder).forecast(case.as_given[1])[["prediction", "lower", "upper"]]}


def coverage_of_sums(case: Case, model: EvolvingRegressor) -> dict[str, float]:
    """The groups are the values of each column that names the series with others, or else all of them."""
    future, (time, target, keys) = case.as_given[1], map(case.setup.get, ("time", "target", "series"))
    assert keys is not None

    def inside(sums: pd.DataFrame, y: pd.Series) -> float:
        return float(sums.join(y.rename("y"), on=y.index.names).eval("lower <= y <= upper").mean())

    def by(names: list[str]) -> float:
        return inside(model.forecast(future, by=names), future.groupby([*names, time])[target].sum())

    first = future[future[time].isin(np.unique(future[time])[:_LEAD_TIME])]
    summed = model.forecast(first, cumulative=True).groupby(keys).tail(1)
    return {
        "groups' totals": float(np.mean([by([name]) for name in keys])) if len(keys) > 1 else by([]),
        "the whole total": by([]),
        "four-step sums": inside(summed, first.groupby(keys)[target].sum()),
        "95% quantile": float(np.mean(future[target] <= model.predict_quantiles(future, 0.95)[:, 0])),
    }


def totals(encoder: str | None) -> None:
    table = pd.DataFrame(
        {
            name: pd.DataFrame(
                coverage_of_sums(case, fitted(case, encoder)) for case in cases_of(name)
            ).mean()
            for name in table_setups(FOLDER)
        }
    ).T
    table.loc["mean"] = table.mean()
    print(markdown(table, "share held", 3), end="\n\n", flush=True)


def scores(case: Case, forecast: pd.DataFrame) -> dict[str, float]:
    y, past, lag = case.future["y"].to_numpy(), case.past, _LAGS.get(case.setup["period"], 1)
    before = past.assign(step=past["step"] + lag)[["unique_id", "step", "y"]]
    pairs = past.merge(before, on=["unique_id", "step"])
    unit = case.future["unique_id"].map(
        (pairs["y_x"] - pairs["y_y"]).abs().groupby(pairs["unique_id"]).mean()
    )
    errors = forecast["prediction"].to_numpy() - y
    scaled = (abs(errors) / unit.where(unit > 0)).groupby(case.future["unique_id"]).mean()
    found = {"RMSE": float(np.sqrt(np.mean(errors**2))), "MASE": float(scaled.mean())}
    if "lower" in forecast:
        lower, upper = forecast["lower"].to_numpy(), forecast["upper"].to_numpy()
        misses = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
        found |= {
            "coverage": float(np.mean(misses == 0)),
            "interval score": float(np.mean(upper - lower + 20 * misses)),
        }
    return found


def results(names: list[str], peers: list[str], encoder: str | None) -> pd.DataFrame:
    found: list[dict[str, Any]] = []
    forecasters = [PEERS[peer] for peer in peers]
    forecasters.insert(0, partial(auto, encoder=encoder))
    for name in names:
        for case in cases_of(name):
            for forecaster in forecasters:
                started = time.process_time()
                forecasts = forecaster(case)
                took = {"panel": name, "CPU s": time.process_time() - started}
                found += [took | {"method": method} | scores(case, one) for method, one in forecasts.items()]
        print(name, file=sys.stderr, flush=True)
    return pd.DataFrame(found).groupby(["panel", "method"], sort=False).mean()


def report(means: pd.DataFrame) -> None:
    for metric in ("RMSE", "MASE"):
        table = means[metric].unstack(sort=False)
        ratio = table["auto"] / table.drop(columns="auto").min(axis=1)
        shown = table.map(lambda value: f"{value:,.0f}" if value > 1000 else f"{value:#.4g}").assign(
            **{"÷ best peer": ratio}
        )
        print(
            markdown(shown, metric, 3),
            f"Geometric mean {gmean(ratio):.3f}, worst {ratio.max():.3f}.\n",
            sep="\n\n",
        )
    others = means.xs("auto", level="method")[["coverage", "CPU s"]]
    for metric, peer in (("interval score", "Chronos-2"), ("CPU s", "mlforecast")):
        if peer in (table := means[metric].unstack(sort=False)):
            others[f"{metric} ÷ {peer}'s"] = table["auto"] / table[peer]
    others.loc["geometric mean"] = others.apply(gmean)
    print(markdown(others, "auto", 3), end="\n\n", flush=True)


def competitions(encoder: str | None) -> None:
    found = {}
    for name, best in BEST_PUBLISHED.items():
        task = Competition.named(name)
        naive, ours = (
            task.mase(one)
            for one in (task.seasonal_naive(), task.forecast(encoder=encoder)["prediction"].to_numpy())
        )
        found[name + " (set aside)" * (name in SET_ASIDE)] = {
            "seasonal naive": naive,
            "best published": best,
            "auto": ours,
        }
    table = pd.DataFrame(found).T
    eight = table.drop("M4 hourly")
    table.loc["the first eight ÷ seasonal naive"] = eight.div(eight["seasonal naive"], axis=0).apply(gmean)
    print(markdown(table, "MASE", 3), end="\n\n", flush=True)


def hard(encoder: str | None) -> None:
    found = {}
    for name in table_setups("hard_series"):
        for split, cutoff in zip(
            splits_of(name, "hard_series"), table_setups("hard_series")[name]["cutoffs"], strict=True
        ):
            peer = split.loss(split.predicted_by(careful_peer(split.for_peers(), 0, split.calendar)))
            found[name, cutoff] = {
                "careful LightGBM": peer,
                "auto": split.loss_of(split.fitted(encoder=encoder)),
            }
    losses = pd.DataFrame(found).T
    table = losses.groupby(level=0).mean()
    table["ratio"] = table["auto"] / table["careful LightGBM"]
    table["at the worst cutoff"] = (losses["auto"] / losses["careful LightGBM"]).groupby(level=0).max()
    print(markdown(table, "RMSE", 2), end="\n\n", flush=True)


def scale() -> None:
    for n_series in (2500, 10_000):
        rng, (week, shop) = np.random.default_rng(0), np.divmod(np.arange(200 * n_series), n_series)
        rows = pd.DataFrame(
            {"date": pd.Timestamp("2020-01-06") + pd.to_timedelta(7 * week, "D"), "shop": shop}
        )
        sales = rng.poisson(rng.lognormal(3, 1, n_series)[shop] * (1 + 0.3 * np.sin(week / 52 * 2 * np.pi)))
        started = time.process_time()
        EvolvingRegressor(time="date", period="week", horizon=8).fit(rows, sales).forecast()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (
            30 if sys.platform == "darwin" else 20
        )
        print(
            f"{n_series:,} series: {time.process_time() - started:.0f} CPU s, {peak:.1f} GiB at most.",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["panels", "competitions", "hard"])
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--encoder")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if "scale" in options.parts:  # first, so that the peak of memory is its own
        scale()
    if panels := [name for name in table_setups(FOLDER) if {name, "panels"} & {*options.parts}]:
        report(results(panels, [*filter(None, options.peers.split(","))], options.encoder))
    for part in (totals, competitions, hard):
        if part.__name__ in options.parts:
            part(options.encoder)


if __name__ == "__main__":
    main()
