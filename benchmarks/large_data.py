"""Memory and time on data that is too large to hold. Run it on an idle machine with two cores or more.

    OMP_NUM_THREADS=1 python benchmarks/large_data.py [fit] [sample] [log] [jobs]

It needs 3 GiB of disk. `sample` reads two real tables under DRIFTWISE_DATA.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
from table_files import splits_of
from timing import DRIFTWISE, Ratio, measure_parts, run

from driftwise.model import sampling

READING = ("--target", "label", "--time", "date", "--period", "month")
_ROWS_A_FILE, _COLUMNS, _DAYS, _START = 500_000, 32, 730, pd.Timestamp("2023-01-01")
_REAL_TABLES = ("rain_australia", "hotel_bookings")


def written_rows(folder: Path, n_rows: int, first_day: int = 0, n_days: int = _DAYS) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(n_rows // _ROWS_A_FILE):
        rng = np.random.default_rng([number, first_day])
        x, day = (
            rng.normal(size=(_ROWS_A_FILE, _COLUMNS)).round(1),
            first_day + rng.integers(n_days, size=_ROWS_A_FILE),
        )
        label = x[:, 0] * x[:, 1] + x[:, 2] * (1 + day / _DAYS) + rng.logistic(size=len(x)) > 0
        frame = pd.DataFrame(x).add_prefix("x").assign(date=_START + pd.to_timedelta(day, "D"), label=label)
        frame.to_parquet(folder / f"{number}.parquet")
    return folder


def fit(folder: Path) -> Iterator[Ratio]:
    few, many = (
        run(
            [
                *DRIFTWISE,
                "fit",
                written_rows(folder / str(n_rows), n_rows),
                *READING,
                "--out",
                folder / "m.dw",
            ]
        )
        for n_rows in (2_000_000, 20_000_000)
    )
    detail = ", and ".join(f"{one.peak_gib:.2f} GiB in {one.cpu_seconds:.0f} CPU s" for one in (many, few))
    yield Ratio(
        "Memory of `fit` on 20,000,000 rows", "2,000,000", many.peak_gib / few.peak_gib, 4 / 3, detail
    )


def sample(_: Path) -> Iterator[Ratio]:
    """No real table here is large enough, so the limit is lowered: for the reader, or for `auto` alone."""
    for name in _REAL_TABLES:
        split = [*splits_of(name, "tables")][-1]
        most, past = int(split.past.sum()) // 2, split.frame[split.past].assign(label=split.y[split.past])
        with warnings.catch_warnings(action="ignore"):
            with patch.multiple(sampling, MOST_ROWS=most, FEWEST_ROWS=most):
                sampled = split.estimator("auto", 0).fit(pl.from_pandas(past).lazy(), "label")
            with patch.multiple(
                "driftwise.methods.auto.fitting", _MOST_BACKTEST_ROWS=most, _MOST_FINAL_CELLS=0
            ):
                whole = split.fitted()
            ours, theirs = split.loss_of(sampled), split.loss_of(whole)
        what = f"Log loss on `{name}`, sampled to {most:,} rows while reading"
        yield Ratio(what, "sampled after loading", ours / theirs, 1.01, f"{ours:.4f} against {theirs:.4f}")


def log(folder: Path) -> Iterator[Ratio]:
    """Each million events are of 50,000 customers of their own."""
    for number in range(10):
        rng, place = np.random.default_rng(number), folder / "log" / str(min(number, 1))
        events = pd.DataFrame({"customer": number * 50_000 + rng.integers(50_000, size=10**6)})
        events["at"] = _START + pd.to_timedelta(rng.integers(_DAYS * 86_400, size=10**6), "s")
        place.mkdir(parents=True, exist_ok=True)
        events.assign(amount=rng.gamma(2, 20, 10**6).round(2)).to_parquet(place / f"{number}.parquet")
    rng, day = np.random.default_rng(0), np.linspace(300, _DAYS - 1, 22_000).astype(int)
    rows = pd.DataFrame(
        {"date": _START + pd.to_timedelta(day, "D"), "customer": rng.integers(50_000, size=len(day))}
    )
    rows.assign(label=rng.random(len(day)) < 0.3)[:-2000].to_parquet(past := folder / "past.parquet")
    rows[-2000:].to_parquet(new := folder / "new.parquet")
    model, logs = folder / "events.dw", (folder / "log" / "0", folder / "log")
    run(
        [
            *DRIFTWISE,
            "fit",
            past,
            *READING,
            "--method",
            "linear",
            "--events",
            logs[0],
            "customer",
            "at",
            "--out",
            model,
        ]
    )
    short, long = (run([*DRIFTWISE, "predict", model, new, "--events", one]) for one in logs)
    if short.output != long.output:
        sys.exit("The longer log changed a prediction.")
    detail = ", and ".join(f"{one.peak_gib:.2f} GiB in {one.cpu_seconds:.0f} CPU s" for one in (long, short))
    what = "Memory to score 2,000 rows with 10,000,000 events"
    yield Ratio(what, "1,000,000", long.peak_gib / short.peak_gib, 1.5, detail)


def jobs(folder: Path) -> Iterator[Ratio]:
    model, past = folder / "jobs.dw", folder / "few.parquet"
    rows = written_rows(folder / "new", 4_000_000, _DAYS, 25)
    pd.read_parquet(written_rows(folder / "past", _ROWS_A_FILE))[:50_000].to_parquet(past)
    run([*DRIFTWISE, "fit", past, *READING, "--out", model])
    one, two = (
        run([*DRIFTWISE, "predict", model, rows, "--out", folder / "out", "--jobs", count])
        for count in (1, 2)
    )
    detail = f"{two.seconds:.0f} s against {one.seconds:.0f} s"
    yield Ratio(
        "Speed of `predict --jobs 2` on 4,000,000 rows",
        "one job",
        one.seconds / two.seconds,
        1.6,
        detail,
        True,
    )


if __name__ == "__main__":
    sys.exit(measure_parts({part.__name__: part for part in (fit, sample, log, jobs)}, __doc__))
