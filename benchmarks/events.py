"""`auto` on tables with logs of events, against LightGBM on features that were made by hand.

    python benchmarks/events.py [tasks] [frozen] [monotone] [scale]

It reads `events/` and `late/` under DRIFTWISE_DATA, and exits with 1 if a ratio is beyond its bound.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peers import Past, as_categories, careful_peer, default_peer
from printing import markdown
from scipy.stats import gmean
from sklearn.metrics import roc_auc_score
from table_files import Split, splits, table_path, table_setups
from timing import DRIFTWISE, Ratio, measure_parts, run

from driftwise import Events, EvolvingClassifier, EvolvingRegressor

FOLDER, WINDOWS = "events", (1 / 8, 1, 4, 16)
# The best that is published under RelBench's rule: RelGNN's, as its authors report it.
PUBLISHED = {"f1_dnf": 0.753, "f1_top3": 0.857, "f1_position": 3.798}
# Its rows and its weather are both timed to the hour, and a reading is known at once.
INCLUSIVE = ("flights",)
CONSTRAINED = {"int_rate": 1, "dti": 1, "pub_rec": 1, "inq_last_6mths": 1, "annual_inc": -1}


def task_of(name: str) -> tuple[list[Split], list[Events]]:
    setup, rows = table_setups(FOLDER)[name], pd.read_csv(table_path(f"{name}/rows", FOLDER))
    logs = []
    for log in setup["events"]:
        stem = log["file"].split(".")[0]
        events = pd.read_csv(table_path(f"{name}/{stem}", FOLDER))
        logs.append(Events(events, log["key"], log["time"], stem, inclusive=name in INCLUSIVE))
    return list(splits(rows, setup, rows[setup["target"]].nunique() > 2)), logs


def by_hand(keys: pd.Series, times: pd.Series, log: Events, delay: pd.Timedelta) -> pd.DataFrame:
    """Counts, recency and age; and each number's last value, sums and means."""
    events = log.source.assign(
        at=pd.to_datetime(log.source[log.time], format="ISO8601").dt.as_unit("s"), one=1
    )
    events = events.dropna(subset=log.key).sort_values("at", kind="stable")
    values, groups = events.select_dtypes("number"), events[log.key]
    totals = pd.concat([values.fillna(0).groupby(groups).cumsum(), values.add_prefix("last ")], axis=1)
    totals = totals.assign(
        key=groups, at=events["at"], last=events["at"], first=events["at"].groupby(groups).cummin()
    )

    def as_of(before: pd.Timedelta) -> pd.DataFrame:
        asked = pd.DataFrame({"key": keys, "at": (times - before).dt.as_unit("s")}).sort_values("at")
        return pd.merge_asof(asked, totals, on="at", by="key").set_axis(asked.index).sort_index()

    now = as_of(0 * delay)
    found = [now.filter(like="last "), *((times - now[end]).dt.total_seconds() for end in ("last", "first"))]
    for earlier in (*(as_of(share * delay)[values.columns].fillna(0) for share in WINDOWS), 0):
        sums = now[values.columns].fillna(0) - earlier
        found += [sums, sums.div(sums["one"], axis=0)]
    return pd.concat(found, axis=1)


def peer_losses(split: Split, cutoff: str, logs: list[Events]) -> dict[str, float]:
    """Each trains on the rows whose labels were known at the cutoff."""
    setup, frame = split.setup, split.frame
    times, delay = pd.to_datetime(frame[setup["time"]]), pd.Timedelta(setup["label_delay"])
    known, found = (times + delay < pd.Timestamp(cutoff) + pd.Timedelta("1D")).to_numpy(), {}
    labels = [
        Events(pd.DataFrame({key: frame[key], "when": times + delay, "y": split.y}), key, "when")
        for key in {log.key for log in logs}
    ]
    for name, sources in (("with earlier labels", labels), ("with events", logs)):
        parts = [split.dated, *(by_hand(frame[log.key], times, log, delay) for log in sources)]
        x = pd.concat(parts, axis=1).drop(columns=[log.key for log in logs if frame[log.key].nunique() > 20])
        x = as_categories(x.set_axis([f"x{at}" for at in range(x.shape[1])], axis=1))
        past = Past(x[known], split.y[known], split.period[known], setup["horizon"])
        for kind, peer in (("default", default_peer), ("careful", careful_peer)):
            found[f"{kind}, {name}"] = split.loss(split.predicted(peer(past), x[split.future]))
    return found


@cache
def fitted(name: str, at: int) -> Any:
    all_splits, logs = task_of(name)
    split = all_splits[at]
    reading = {key: split.setup[key] for key in ("time", "period", "horizon", "label_delay")}
    model = (EvolvingRegressor if split.of_numbers else EvolvingClassifier)(**reading, lean=True)
    model.fit(split.frame[split.past], split.y[split.past], events=logs)
    print(name, at, *model.describe()["events"].values(), *model.describe()["findings"], file=sys.stderr)
    return model


def predicted(model: Any, split: Split, logs: list[Events]) -> np.ndarray:
    predict = model.predict if split.of_numbers else model.predict_proba
    return predict(split.frame[split.future], events=logs)


def tasks(_: Path) -> Iterator[Ratio]:
    means = {}
    for name in table_setups(FOLDER):
        all_splits, logs = task_of(name)
        means[name] = pd.DataFrame(
            peer_losses(split, split.setup["cutoffs"][at], logs)
            | {"auto": split.loss(predicted(fitted(name, at), split, logs))}
            for at, split in enumerate(all_splits)
        ).mean()
        print(name, means[name].round(3).to_dict(), file=sys.stderr, flush=True)
    table = pd.DataFrame(means).T
    table["÷ better peer"] = ratios = table["auto"] / table.drop(columns="auto").min(axis=1)
    print(markdown(table, "task", 3), end="\n\n", flush=True)
    yield Ratio("Loss on the tasks with events", "the better peer", gmean(ratios), 0.985, "geometric mean")
    yield Ratio("The worst of them", "the better peer", ratios.max(), 1.01, ratios.idxmax())


def frozen(_: Path) -> Iterator[Ratio]:
    for name, published in PUBLISHED.items():
        [split], logs = task_of(name)
        logs = [log._replace(until=split.setup["events_frozen_at"]) for log in logs]
        found, y = predicted(fitted(name, 0), split, logs), split.y[split.future]
        score = abs(found - y).mean() if split.of_numbers else roc_auc_score(y, found[:, 1])
        what = f"{'MAE' if split.of_numbers else 'AUC'} on `{name}`, frozen"
        ratio, bound = score / published, 1.04 if split.of_numbers else 0.97
        yield Ratio(what, f"RelGNN's {published}", ratio, bound, f"{score:.3f}", not split.of_numbers)


def monotone(_: Path) -> Iterator[Ratio]:
    loans = pd.read_csv(table_path("lending_club", "late")).drop(columns="known_at")
    setup = {"target": "bad12", "time": "issue_d", "period": "month", "horizon": 6, "cutoffs": ["2010-12-01"]}
    split = next(splits(loans, setup, False))
    free, held = (
        split.loss_of(split.fitted(label_delay="12month", monotonic_cst=signs, lean=True))
        for signs in (None, CONSTRAINED)
    )
    yield Ratio(
        "Log loss with five columns constrained", "none", held / free, 1.01, f"{held:.4f}, {free:.4f}"
    )


def scale(folder: Path) -> Iterator[Ratio]:
    """Whole `fit` commands on CSV files, with 50,000 rows."""
    rng, start, runs = np.random.default_rng(0), np.datetime64("2022-01-01T00:00:00"), []
    rows = {
        "customer": rng.integers(200_000, size=50_000),
        "date": start + 86_400 * rng.integers(100, 700, 50_000),
    }
    pd.DataFrame(rows).assign(left=rng.random(50_000) < 0.2).to_csv(folder / "rows.csv", index=False)
    for count in (2_500_000, 10_000_000):
        for part in range(count // 500_000):
            events = {
                "customer": rng.integers(200_000, size=500_000),
                "time": start + rng.integers(700 * 86_400, size=500_000),
                "amount": rng.gamma(2, 20, 500_000).round(2),
                "kind": rng.choice(["shop", "web", "phone"], 500_000),
            }
            pd.DataFrame(events).to_csv(
                folder / "log.csv", index=False, mode="a" if part else "w", header=not part
            )
        options = [
            "--target",
            "left",
            "--method",
            "linear",
            "--events",
            folder / "log.csv",
            "customer",
            "time",
        ]
        runs.append(run([*DRIFTWISE, "fit", folder / "rows.csv", *options, "--out", folder / "model.dw"]))
    small, large = runs
    yield Ratio("Peak memory with ten million events", "1 GiB", large.peak_gib, 4, "")
    detail = f"{large.cpu_seconds:.0f} s against {small.cpu_seconds:.0f} s"
    yield Ratio(
        "CPU time with ten million events",
        "a quarter of them",
        large.cpu_seconds / small.cpu_seconds,
        4.5,
        detail,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.exit(measure_parts({"tasks": tasks, "frozen": frozen, "monotone": monotone, "scale": scale}, __doc__))
