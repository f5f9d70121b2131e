"""Everything that a backtest found, as data frames, JSON, text and HTML."""

import html
import json
import math
import os
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from driftwise import __version__
from driftwise.drift.diagnosis import Diagnosis
from driftwise.evaluation.fit_command import FitCommand
from driftwise.evaluation.leakage import Suspect
from driftwise.evaluation.plot_data import Boundaries, Gallery
from driftwise.evaluation.scoring import average, ranked, worst_periods
from driftwise.evaluation.verdict import Verdict
from driftwise.io.atomic import atomic_write
from driftwise.model_selection.metrics import METRICS
from driftwise.report.terminal import as_text

JSON_FORMAT_VERSION = 1
SCORE_COLUMNS = ("method", "origin", "period", "steps_ahead", "n_rows", *METRICS)


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What was tested. `rows_left_out` counts the rows with no label, no time or no weight."""

    target: str | None
    classes: tuple[str, ...]
    n_rows: int
    rows_left_out: dict[str, int]
    period: str
    first_period: str
    last_period: str
    origins: tuple[Any, ...]
    horizon: int
    gap: int
    metric: str


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BacktestResult:
    """The result of `backtest`. Printing it gives the terminal's table; a notebook shows the report.

    Attributes:
        staleness: what it cost never to retrain, in a sentence.
        warnings: the columns that should be checked.
        failures: the `method`, `origin` and `reason` of each fit that failed.
        predictions: for each method, origin and test `row`, its `label` and a `proba_<class>` column a class.
        calibration: for each method, `predicted` against `observed` frequency.
        recipe: how to fit the recommended model; None if that is one of the user's own classifiers.
        models: with `keep_models`, what was fitted, by method and origin.
        ledger: `scores`, with each row's `weight`, its period's `index`, and the `age` of the first origin.
    """

    setup: Setup
    verdict: Verdict
    staleness: str
    diagnosis: Diagnosis
    warnings: tuple[Suspect, ...]
    failures: pd.DataFrame
    predictions: pd.DataFrame
    calibration: pd.DataFrame
    recipe: FitCommand | None
    models: dict[tuple[str, Any], Any]
    ledger: pd.DataFrame
    boundaries: Boundaries | None
    gallery: Gallery | None

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each method, origin and test period. A metric that a period does not define is NaN."""
        return self.ledger[list(SCORE_COLUMNS)].copy()

    @property
    def overall(self) -> pd.DataFrame:
        """Each method's mean over `scores`, weighted by rows, the best first."""
        return self._best_first(average(self.ledger))

    @property
    def by_period(self) -> pd.DataFrame:
        return average(self.ledger, "period")

    @property
    def by_steps_ahead(self) -> pd.DataFrame:
        return self._best_first(average(self.ledger.sort_values("steps_ahead", kind="stable"), "steps_ahead"))

    @property
    def worst_period(self) -> pd.DataFrame:
        """Each method's worst score on each metric, and in `<metric>_period` when that was."""
        return self._best_first(worst_periods(self.ledger))

    @property
    def comparisons(self) -> pd.DataFrame:
        """Each challenger minus the best usual approach, with its interval."""
        return pd.DataFrame([asdict(one) | {"finding": one.finding} for one in self.verdict.comparisons])

    @property
    def calibration_error(self) -> dict[str, float]:
        """Each method's mean distance between predicted and observed frequency, the smallest first."""
        bins = self.calibration
        misses = (bins["predicted"] - bins["observed"]).abs() * bins["n_rows"]
        means = misses.groupby(bins["method"]).sum() / bins.groupby("method")["n_rows"].sum()
        return means.sort_values().to_dict()

    @property
    def command(self) -> str | None:
        """The shell command that fits the recommended model."""
        return None if self.recipe is None else self.recipe.command

    @property
    def notes(self) -> list[str]:
        """What was left out or failed, in sentences."""
        left_out = [f"{count:,} with {lack}" for lack, count in self.setup.rows_left_out.items() if count]
        notes = [f"Rows left out: {', '.join(left_out)}."] if left_out else []
        for method, failed in self.failures.groupby("method", sort=False):
            where = f"{len(failed)} of {len(self.setup.origins)} origins"
            notes.append(
                f"{method} failed at {where}, first at {failed['origin'].iloc[0]}: {failed['reason'].iloc[0]}"
            )
        return notes

    def to_dict(self) -> dict[str, Any]:
        """Plain data, with None for a missing value. `driftwise backtest --json` prints it."""
        verdict = self.verdict
        frames = (
            "overall",
            "by_period",
            "by_steps_ahead",
            "worst_period",
            "scores",
            "calibration",
            "failures",
        )
        return _plain(
            {
                "format_version": JSON_FORMAT_VERSION,
                "driftwise_version": __version__,
                "verdict": {
                    "outcome": verdict.outcome,
                    "text": verdict.text,
                    "recommended": verdict.recommended,
                    "baseline": verdict.baseline,
                    "comparisons": self.comparisons.to_dict("records"),
                },
                "command": self.command,
                "staleness": self.staleness,
                "warnings": [
                    {"column": one.column, "kind": one.kind, "text": str(one)} for one in self.warnings
                ],
                "setup": asdict(self.setup),
                "diagnosis": self.diagnosis.to_dict(),
                **{name: getattr(self, name).to_dict("records") for name in frames},
            }
        )

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report, as one page that needs no network. It is also written to `path`, if that is given."""
        from driftwise.report.page import render

        page = render(self)
        if path is not None:
            with atomic_write(path) as file:
                file.write(page.encode("utf-8", "replace"))
        return page

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        """The report in a frame of its own, so that its styles and the notebook's stay apart."""
        return (
            f'<iframe title="Backtest report" sandbox srcdoc="{html.escape(self.to_html())}" '
            'style="width:100%;height:720px;border:1px solid #d9dde3;resize:vertical"></iframe>'
        )

    def _best_first(self, frame: pd.DataFrame) -> pd.DataFrame:
        rank = {name: at for at, name in enumerate(ranked(self.ledger, self.setup.metric))}
        return frame.sort_values(
            "method", key=lambda names: names.map(rank), kind="stable", ignore_index=True
        )


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
