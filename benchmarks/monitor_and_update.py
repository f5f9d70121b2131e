"""Life after `fit`: late labels, `monitor`, `update`, sets of classes, and the time for one row.

    python benchmarks/monitor_and_update.py [--parts PART,PART] [--seed N] [TABLE or FOLDER ...]

The parts `monitor` and `estimates` use generated feeds. `late`, `year`, `update` and `serving` use the real
tables under DRIFTWISE_DATA.
"""

import argparse
import copy
import sys
import time
import warnings
from dataclasses import replace
from functools import partial
from timeit import timeit

import numpy as np
import pandas as pd
from feeds import batches, shifted_populations
from peers import careful_peer
from printing import markdown
from table_files import FOLDERS, Split, chosen_tables, splits_of
from year_with_a_model import late_labels, misses_of_estimates, twelve_periods

from driftwise import DriftwiseError

SERVED = "hotel_bookings", "noaa_weather"
COVERAGE = 0.9


def late(options: argparse.Namespace) -> None:
    with warnings.catch_warnings(action="ignore"):
        print(markdown(late_labels(options.seed), "open loans written as", 4), end="\n\n", flush=True)


def year(options: argparse.Namespace) -> None:
    with warnings.catch_warnings(action="ignore"):
        cases = pd.DataFrame(
            case | {"table": name}
            for name, folder in chosen_tables(options.tables)
            for case in twelve_periods(next(splits_of(name, folder)), options.seed)
        )
    _print_estimates(cases.dropna(subset="metric"))
    whole, faults = cases.dropna(subset="advised"), cases.dropna(subset="named").astype({"named": float})
    advised, needed = whole["advised"].astype(bool), whole["needed"].astype(bool)
    shares = whole.assign(needless=advised & ~needed, needed=advised & needed)
    print(
        markdown(shares.groupby("case")[["needless", "needed"]].mean(), "share of periods", 3),
        end="\n\n",
    )
    print(
        markdown(faults.groupby("case", sort=False)["named"].agg(injected="size", named="mean"), "fault", 3)
    )
    print(f"\nOn {cases['table'].nunique()} tables, {faults['named'].mean():.1%} of the faults were named.\n")


def estimates(options: argparse.Namespace) -> None:
    results = shifted_populations(options.seed)
    _print_estimates(pd.DataFrame(case for result in results for case in misses_of_estimates(result)))


def _print_estimates(cases: pd.DataFrame) -> None:
    cases = cases.assign(nearer=cases["estimate"] < cases["last"]).astype({"in range": float})
    by_metric = cases.groupby("metric")[["estimate", "last", "nearer", "in range"]]
    print(markdown(by_metric.mean().assign(batches=by_metric.size()), "mean miss", 3), end="\n\n")


def monitor(options: argparse.Namespace) -> None:
    cases = pd.DataFrame(batches(options.seed))
    quiet, broken = cases[cases["fault"] == "none"], cases[cases["fault"] != "none"]
    for rows, outcome, keys in ((quiet, "alerted", ["rows", "columns"]), (broken, "named", ["fault"])):
        for key in keys:
            counts = (
                rows.astype({outcome: int})
                .groupby(key, sort=False)[outcome]
                .agg(batches="size", **{outcome: "sum"})
            )
            print(markdown(counts, key, 0), end="\n\n")
        print(f"In all, {rows[outcome].mean():.1%} of {len(rows)} were {outcome}.", end="\n\n", flush=True)


def updated_and_refitted(split: Split, seed: int) -> dict[str, float]:
    """A horizon's labels arrive a period at a time. Then all three models are scored on the next horizon."""
    later, frozen = replace(split, origin=split.origin + split.setup["horizon"]), split.fitted("auto", seed)
    updated, seconds, each_period = copy.copy(frozen), [], []
    for period in np.unique(split.period[split.future]):
        rows, one = (
            split.period == period,
            replace(split, origin=period - 1, setup=split.setup | {"horizon": 1}),
        )
        each_period.append((rows.sum() * one.loss_of(updated), rows.sum() * one.loss_of(frozen)))
        started = time.process_time()
        try:
            updated.update(split.frame[rows], split.y[rows])
        except DriftwiseError as error:  # the model stays as it was
            print(error, file=sys.stderr)
        seconds.append(time.process_time() - started)
    started = time.process_time()
    refitted = later.fitted("auto", seed)
    result = {"time ÷ a fit's": float(np.mean(seconds)) / (time.process_time() - started)}
    result |= {
        name: later.loss_of(model) / later.loss_of(frozen)
        for name, model in (("updated", updated), ("fitted again", refitted))
    }
    result["updated, on the way"] = float(np.divide(*np.sum(each_period, axis=0)))
    if not split.of_numbers:
        sets = np.zeros((split.future.sum(), split.y.max() + 1), bool)
        sets[:, frozen.classes_] = frozen.predict_set(split.frame[split.future], COVERAGE)
        result |= {
            "sets' coverage": sets[np.arange(len(sets)), split.y[split.future]].mean(),
            "sets' size": sets.sum(axis=1).mean(),
        }
    print(split.setup["target"], result, file=sys.stderr, flush=True)
    return result


def update(options: argparse.Namespace) -> None:
    with warnings.catch_warnings(action="ignore"):
        found = {
            name: updated_and_refitted(next(splits_of(name, folder)), options.seed)
            for name, folder in chosen_tables(options.tables)
        }
    results = pd.DataFrame(found).T
    ratios = results[["updated", "fitted again", "updated, on the way", "time ÷ a fit's"]].copy()
    ratios.loc["geometric mean"] = means = np.exp(np.log(ratios).mean())
    print(markdown(ratios, "loss ÷ the frozen model's", 3), end="\n\n")
    print(
        f"Updating gained {(1 - means['updated']) / (1 - means['fitted again']):.0%} "
        "of what fitting again did.\n"
    )
    if len(sets := results.filter(like="sets'").dropna().copy()) and len(sets.columns):
        sets.loc["mean"] = sets.mean()
        print(markdown(sets, "table", 3), end="\n\n", flush=True)


def serving(options: argparse.Namespace) -> None:
    """`auto` takes a dictionary, and the careful peer a frame that is already encoded. They take turns."""
    found = {}
    for name in SERVED:
        split, seconds = next(splits_of(name, "tables")), []
        ours, peer = split.fitted("auto", options.seed), careful_peer(split.for_peers(), 0, split.calendar)
        for at in np.flatnonzero(split.future)[:200]:
            [row], encoded = (
                split.frame.iloc[[at]].to_dict("records"),
                split.dated.iloc[[at], : peer.n_features_in_],
            )
            calls = partial(ours.predict_proba, row), partial(peer.predict_proba, encoded)
            seconds.append([timeit(call, number=1) for call in calls])
        found[name] = 1000 * np.median(seconds, axis=0)
    times = pd.DataFrame(found, ["auto, ms", "LightGBM, ms"]).T
    print(markdown(times.assign(ratio=times.iloc[:, 0] / times.iloc[:, 1]), "one row of", 2), flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (late, year, estimates, monitor, update, serving)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=FOLDERS)
    parser.add_argument("--parts", default=",".join(parts))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.parts.split(","):
        parts.get(name, lambda _: parser.error(f"Choose parts from: {', '.join(parts)}."))(options)


if __name__ == "__main__":
    main()
