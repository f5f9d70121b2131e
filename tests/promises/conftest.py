"""Tables with every trait, alone and in pairs. `--all-promises` takes them all, and not a seeded part."""

import zlib
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from driftwise import EvolvingClassifier, EvolvingRegressor

TRAITS = (
    "entities",
    "series",
    "sizes",
    "events",
    "late",
    "constraints",
    "weights",
    "text",
    "zones",
    "holidays",
)
OF_NUMBERS_ALONE = {"series", "sizes"}
START, WEEK, ZONE = pd.Timestamp("2024-01-01"), pd.Timedelta("7D"), "Europe/Berlin"
PAST_WEEKS, HORIZON, ALL_WEEKS, DELAY, N_KEYS = 22, 3, 30, 2, 36
WORDS = np.array(["the", "parcel", "came", "today", "again", "with", "box", "note", "small", "blue"])


@dataclass(frozen=True)
class Case:
    method: str
    task: str
    traits: tuple[str, ...]

    def __str__(self):
        return "-".join([self.method, self.task, *self.traits])

    def __contains__(self, trait):
        return trait in self.traits


@dataclass(frozen=True)
class World:
    """All that ever happens in a case. The fit is at the end of the past weeks, and the horizon is `new`."""

    case: Case
    X: pd.DataFrame
    y: pd.Series
    week: np.ndarray
    log: pd.DataFrame | None
    names: dict[str, str]

    @property
    def past(self):
        return self.week < PAST_WEEKS

    @property
    def new(self):
        return ~self.past & (self.week < PAST_WEEKS + HORIZON)

    @property
    def numbers(self):
        return self.case.task == "regression"

    def start_of(self, week):
        return (START + week * WEEK).tz_localize(ZONE if "zones" in self.case else None)

    def final_by(self, week):
        """The rows whose labels are final before this week starts."""
        return self.week + DELAY * ("late" in self.case) < week

    @property
    def options(self):
        name, case = self.names.get, self.case
        options = {"time": name("date"), "period": "week", "horizon": HORIZON}
        options |= {"label_delay": f"{DELAY}week"} if "late" in case else {}
        options |= (
            {"series": name("shop")}
            if "series" in case and ("events" in case or case.method == "ets")
            else {}
        )
        options |= {"holidays": "DE"} if "holidays" in case else {}
        options |= {"past_only": name("visits")} if "visits" in self.X else {}
        if "constraints" in case:
            options |= {"monotonic_cst": {name("calls"): 1}} | ({"bounds": (0, None)} if self.numbers else {})
        return options

    def arguments(self, rows):
        """Those of `fit`, `update`, `monitor` and `backtest`, for these rows."""
        weight = self.X["weight"][rows].to_numpy() if "weights" in self.case else None
        return {"X": self.rows(rows), "y": self.y[rows], "sample_weight": weight, "events": self.events}

    def rows(self, rows):
        return self.X[rows].drop(columns="weight").rename(columns=self.names)

    @property
    def events(self):
        if self.log is None:
            return None
        return {"log": (self.log.rename(columns=self.names), self.names["shop"], self.names["at"])}

    def fitted(self, **options):
        estimator = EvolvingRegressor if self.numbers else EvolvingClassifier
        return estimator(self.case.method, **self.options | options).fit(**self.arguments(self.past))

    def predicted(self, model, rows=None):
        """The number, or the chance of the second class."""
        X = self.rows(self.new if rows is None else rows)
        if self.numbers:
            return model.predict(X, events=self.events)
        return model.predict_proba(X, events=self.events)[:, 1]

    def but(self, **changes):
        return replace(self, **changes)


@cache
def world_of(case):
    rng, n_rows = np.random.default_rng(zlib.crc32(str(case.traits).encode())), ALL_WEEKS * N_KEYS
    week, keyed = np.arange(n_rows) // N_KEYS, bool({"entities", "sizes", "events"} & {*case.traits})
    key = np.arange(n_rows) % N_KEYS if "series" in case else rng.integers(N_KEYS, size=n_rows)
    minutes = 0 * week if "series" in case else rng.integers(7 * 24, size=n_rows) * 60 + 7
    # The past holds the day on which the clocks change, and no row is in the hour that they skip.
    dates = pd.Series(START + week * WEEK + pd.to_timedelta(minutes, "min"))
    dates = dates.dt.tz_localize(ZONE, nonexistent="shift_forward") if "zones" in case else dates
    X = pd.DataFrame({"date": dates, "x": rng.normal(size=n_rows).round(3), "weight": 1.0})
    X["calls"] = rng.integers(30, size=n_rows)
    score = X["x"] + X["calls"] / 15 - 1 + week / 40
    if keyed or "series" in case:
        X["shop"] = [f"S{one}" for one in key]
    if "entities" in case:
        score += rng.normal(0, 1.5, N_KEYS)[key]
    if "series" in case:
        score += rng.normal(0, 0.6, (ALL_WEEKS, N_KEYS)).cumsum(axis=0).ravel()
    if "constraints" in case:  # a jagged part, which tempts a learner to go against the direction
        score += 0.8 * (X["calls"] % 4 == 1)
    if "series" in case and "holidays" in case:
        X["visits"] = (50 + 5 * score + rng.normal(size=n_rows)).round()
    if "weights" in case:
        X["weight"] = rng.choice([0.5, 1.0, 3.0], n_rows)
    if "text" in case:
        broken = rng.random(n_rows) < 0.4
        X["note"] = [" ".join([*rng.choice(WORDS, 6), "broken" if one else "fine"]) for one in broken]
        score += broken
    log = None
    if "events" in case:
        seconds = pd.to_timedelta(rng.integers(-4 * 7 * 86_400, ALL_WEEKS * 7 * 86_400, 2500), "s")
        log = pd.DataFrame({"shop": [f"S{one}" for one in rng.integers(N_KEYS, size=2500)]})
        log["at"] = dates[0].normalize() + seconds
        log["amount"] = rng.gamma(2, 20, 2500).round(2)
    score += rng.normal(0, 0.5, n_rows)
    level = np.logspace(1, 4, N_KEYS)[key] if "sizes" in case else 100
    y = (level * np.exp(score / 8)).round(2) if case.task == "regression" else 1 * (score > 0.5)
    names = {name: name for name in (*X.columns, "shop", "at", "amount")}
    return World(case, X, y.rename("y"), week, log, names)


@cache
def model_of(case):
    return world_of(case).fitted()


def every_case(method):
    for task in ("classification", "regression"):
        usable = [one for one in TRAITS if task == "regression" or one not in OF_NUMBERS_ALONE]
        for count in (0, 1, 2):
            yield from (Case(method, task, traits) for traits in combinations(usable, count))


def smoothed_cases():
    """`ets` reads no column, so no constraint has an effect to keep."""
    return [case for case in every_case("ets") if "series" in case and "constraints" not in case]


def seeded_part(method, seed):
    """Pairs in a random order, each kept if it has two traits that no earlier one has."""
    pairs, seen = [case for case in every_case(method) if len(case.traits) == 2], set()
    for at in np.random.default_rng(seed).permutation(len(pairs)):
        if not seen & {*pairs[at].traits} or (len(seen) == len(TRAITS) - 1 and {*pairs[at].traits} - seen):
            seen |= {*pairs[at].traits}
            yield pairs[at]


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        cases = [
            *seeded_part("auto", 0),
            *seeded_part("linear", 1),
            *smoothed_cases()[3:5],
            Case("auto", "regression", ("series", "holidays")),
        ]
        if metafunc.config.getoption("--all-promises"):
            cases = [*every_case("auto"), *every_case("linear"), *smoothed_cases()]
        needs = getattr(metafunc.function, "needs", None)
        cases = [case for case in dict.fromkeys(cases) if needs is None or needs in case]
        cases = [case for case in cases if (needs, case.method) != ("series", "linear")]  # it keeps none
        # One worker takes all the checks of a case, and fits its model once.
        marked = [
            pytest.param(case, id=str(case), marks=pytest.mark.xdist_group(str(case))) for case in cases
        ]
        metafunc.parametrize("case", marked)


@pytest.fixture
def world(case):
    return world_of(case)


@pytest.fixture
def model(case):
    """Shared by the checks of a case, so one that updates it takes a copy."""
    return model_of(case)
