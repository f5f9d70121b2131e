"""Where the real tables are, and how each is split."""

import json
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peers import Past, dated_columns

from driftwise import EvolvingClassifier, EvolvingRegressor
from driftwise.data.periods import Clock
from driftwise.data.table import Table
from driftwise.data.time_column import TimeColumn
from driftwise.tasks.class_metrics import log_loss

FOLDERS = ("tables", "records", "text", "regression")
OF_NUMBERS = ("regression", "series", "hard_series")
_HORIZONS_IN_A_TABLE = 10


def table_setups(folder: str = "tables") -> dict[str, dict[str, Any]]:
    return json.loads(_prepared(folder, "tables.json").read_text())


def table_setup(name: str, folder: str = "tables") -> dict[str, Any]:
    setups = table_setups(folder)
    if name not in setups:
        sys.exit(f"There is no table {name!r} in tables.json. Choose from: {', '.join(setups)}.")
    return setups[name]


def table_path(name: str, folder: str = "tables") -> Path:
    return _prepared(folder, f"{name}.csv.gz")


def chosen_tables(wanted: list[str]) -> list[tuple[str, str]]:
    """The name and folder of each table that is wanted by its own name or by its folder's."""
    found = []
    for word in wanted:
        folders = [word] if word in FOLDERS else [one for one in FOLDERS if word in table_setups(one)]
        if not folders:
            sys.exit(f"There is no table {word!r}. Name one from a tables.json, or {', '.join(FOLDERS)}.")
        found += [(name, folders[0]) for name in (table_setups(word) if word in FOLDERS else [word])]
    return found


def _prepared(folder: str, name: str) -> Path:
    path = Path(os.environ.get("DRIFTWISE_DATA", ".")) / folder / name
    if not path.exists():
        sys.exit(f"{path} is missing. docs/reference/benchmarks.md says how to prepare the tables.")
    return path


@dataclass(frozen=True)
class Split:
    """A table cut at one origin.

    Attributes:
        y: numbers as floats, or classes as indices.
        dated: what the peers see: the table's columns, then the calendar and the time.
    """

    frame: pd.DataFrame
    y: np.ndarray
    dated: pd.DataFrame
    period: np.ndarray
    origin: int
    setup: dict[str, Any]

    @property
    def past(self) -> np.ndarray:
        return self.period <= self.origin

    @property
    def future(self) -> np.ndarray:
        return ~self.past & (self.period <= self.origin + self.setup["horizon"])

    @property
    def of_numbers(self) -> bool:
        return self.y.dtype.kind == "f"

    @property
    def calendar(self) -> list[str]:
        return list(self.dated)[self.frame.shape[1] - len(self.setup["time"].split(",")) :]

    def for_peers(self, dated: bool = True) -> Past:
        x = self.dated if dated else self.dated.drop(columns=self.calendar)
        return Past(x[self.past], self.y[self.past], self.period[self.past], self.setup["horizon"])

    def predicted_by(self, peer: Any) -> np.ndarray:
        return self.predicted(peer, self.dated[self.future].iloc[:, : peer.n_features_in_])

    def estimator(self, method: Any = "auto", seed: int = 0, **settings: Any) -> Any:
        reading = {name: self.setup[name] for name in ("time", "period", "horizon")}
        kind = EvolvingRegressor if self.of_numbers else EvolvingClassifier
        return kind(method, **reading | settings, random_state=seed)

    def fitted(self, method: Any = "auto", seed: int = 0, **settings: Any) -> Any:
        y = pd.Series(self.y, self.frame.index, name=self.setup["target"])
        return self.estimator(method, seed, **settings).fit(self.frame[self.past], y[self.past])

    def loss_of(self, model: Any) -> float:
        """That of one of our estimators, on the periods after the origin."""
        return self.loss(self.predicted(model, self.frame[self.future]))

    def loss(self, predicted: np.ndarray) -> float:
        """RMSE, or log loss."""
        y = self.y[self.future]
        return (
            float(np.sqrt(np.mean((predicted.ravel() - y) ** 2)))
            if self.of_numbers
            else log_loss(y, predicted)
        )

    def predicted(self, model: Any, inputs: pd.DataFrame) -> np.ndarray:
        if self.of_numbers:
            return model.predict(inputs)
        proba = np.zeros((len(inputs), self.y.max() + 1))
        proba[:, model.classes_] = model.predict_proba(inputs)
        return proba


def splits(frame: pd.DataFrame, setup: dict[str, Any], of_numbers: bool) -> Iterator[Split]:
    """A `setup` that has only a target and a time gets the default period, and the last two horizons."""
    target, names = frame[setup["target"]], setup["time"].split(",")
    y = target.to_numpy(np.float64) if of_numbers else pd.factorize(target, sort=True)[0]
    frame, times = frame.drop(columns=setup["target"]), TimeColumn.called(Table.of(frame), tuple(names))
    clock = Clock.fit(times, setup.get("period"))
    places = clock.place(times)
    dated, periods = (
        dated_columns(frame.drop(columns=names), places.time, places.days),
        np.unique(places.period),
    )
    if "cutoffs" in setup:
        origins = clock.place(pd.Series(setup["cutoffs"])).period
    else:
        count = max(1, len(periods) // _HORIZONS_IN_A_TABLE)
        origins = periods[[-1 - 2 * count, -1 - count]]
        setup = setup | {"period": clock.period, "horizon": int(np.diff([*origins, periods[-1]]).max())}
    for origin in origins:
        yield Split(frame, y, dated, places.period, origin, setup)


def splits_of(name: str, folder: str) -> Iterator[Split]:
    return splits(pd.read_csv(table_path(name, folder)), table_setup(name, folder), folder in OF_NUMBERS)
