"""Everything that a backtest found, as plain data that the reports are drawn from."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from driftwise.backtesting.candidates import Baselines
from driftwise.backtesting.fit_command import FitCommand
from driftwise.backtesting.plan import History
from driftwise.backtesting.plot_data import Boundaries, Gallery, LevelPath
from driftwise.backtesting.retraining import Retraining
from driftwise.backtesting.scoring import average, error_size, period_name, ranked, worst_periods
from driftwise.backtesting.verdict import Verdict, next_step
from driftwise.drift.diagnosis import Diagnosis
from driftwise.plan.findings import Finding
from driftwise.tasks import METRICS, TASKS
from driftwise.tasks.review import cut_off_table, segment_table
from driftwise.text_tables import TextTable
from driftwise.wording import listed, shown


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What was tested. `rows_left_out` counts the rows with no label, no time or no weight.

    `coverage` is the share of targets that intervals were meant to hold; None where there are none.
    `positive` is the class whose recall and precision were scored, at a threshold chosen for `threshold_for`.
    `series` are the columns that name a series, if the rows are any. `flagged` is the class that cut-offs are
    for.
    """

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
    task: str
    coverage: float | None
    positive: str | None = None
    threshold_for: str | None = None
    series: tuple[str, ...] | None = None
    flagged: str | None = None
    segment: str | None = None
    new_classes: tuple[str, ...] = ()

    @classmethod
    def of(cls, history: History, gap: int, metric: str, coverage: float, segment: str | None) -> Self:
        settings, plan, clock = history.settings, history.plan, history.plan.clock
        return cls(
            target=None if history.target is None else str(history.target),
            classes=tuple(map(str, history.classes)),
            n_rows=int((plan.period >= 0).sum()),
            rows_left_out=history.left_out,
            period=clock.describe(),
            first_period=clock.label(0),
            last_period=clock.label(clock.last),
            origins=tuple(period_name(clock, fold.origin) for fold in plan.folds),
            horizon=settings.horizon - gap,
            gap=gap,
            metric=metric,
            task=settings.task,
            coverage=float(coverage) if "coverage" in settings.task_type.metrics else None,
            positive=None if history.positive is None else str(history.classes[history.positive]),
            series=history.series,
            flagged=None if (flagged := history.flagged_class) is None else str(history.classes[flagged]),
            segment=segment,
            new_classes=tuple(map(str, history.new_classes)),
            threshold_for=settings.goal.describe() if settings.goal.given else None,
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BacktestRecord:
    """What `backtest` measured and concluded.

    Attributes:
        staleness: what it cost never to retrain, in a sentence.
        warnings: the columns that should be checked.
        failures: the `method`, `origin` and `reason` of each fit of a user's method that failed.
        predictions: for each method, origin and test `row`, its `label` and the task's prediction columns.
        calibration: for each method, `predicted` against `observed` frequency; empty for numbers.
        cut_offs: for each method and share `flagged`, the `precision`, the `recall`, the rate in the `rest`,
            and the last origin's `cut_off`. It is empty without a positive class.
        by_segment: each method's scores in each `segment`, if those were asked for.
        level: for numbers, the target's level in each period, and its forecast from the last origin.
        recipe: how to fit the recommended model; None if that is one of the user's own estimators.
        models: with `keep_models`, what was fitted, by method and origin.
        retraining: if it was asked for, a model frozen, updated and fitted again each period.
        importances, importance_history: those of the method `explained`, at the last origin.
        score_table: `scores`, with each row's `weight`, its period's `index`, and the first origin's `age`.
    """

    setup: Setup
    verdict: Verdict
    staleness: str
    diagnosis: Diagnosis
    warnings: tuple[Finding, ...]
    failures: pd.DataFrame
    predictions: pd.DataFrame
    calibration: pd.DataFrame
    cut_offs: pd.DataFrame
    by_segment: pd.DataFrame
    recipe: FitCommand | None
    models: dict[tuple[str, Any], Any]
    score_table: pd.DataFrame
    boundaries: Boundaries | None
    gallery: Gallery | None
    level: LevelPath | None
    retraining: Retraining | None
    explained: str
    importances: pd.Series
    importance_history: pd.DataFrame

    @property
    def baselines(self) -> Baselines:
        return Baselines.of(TASKS[self.setup.task], self.setup.series is not None)

    def written(self, value: float, metric: str, sign: str = "") -> str:
        """A score as every table of this backtest writes it."""
        return METRICS[metric].written(value, self._error_size, sign)

    @cached_property
    def _error_size(self) -> float:
        return error_size(self.score_table, self.setup.metric)

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each method, origin and test period. A metric that a period does not define is NaN."""
        return self.score_table.drop(
            columns=["weight", "index", "age", "positives", "flagged", "volume", "n_scaled"], errors="ignore"
        )

    @property
    def overall(self) -> pd.DataFrame:
        """Each method's `scores` pooled, weighted by rows, the best first."""
        return self._best_first(average(self.score_table))

    @property
    def by_period(self) -> pd.DataFrame:
        return average(self.score_table, "period")

    @property
    def by_steps_ahead(self) -> pd.DataFrame:
        return self._best_first(
            average(self.score_table.sort_values("steps_ahead", kind="stable"), "steps_ahead")
        )

    @property
    def worst_period(self) -> pd.DataFrame:
        """Each method's worst score on each metric, and in `<metric>_period` when that was."""
        return self._best_first(worst_periods(self.score_table))

    @property
    def comparisons(self) -> pd.DataFrame:
        """Each challenger minus the best baseline, with its interval."""
        rows = [asdict(one) | {"finding": one.finding} for one in self.verdict.comparisons]
        return pd.DataFrame(rows).drop(columns="size", errors="ignore")

    @property
    def calibration_error(self) -> dict[str, float]:
        """Each method's mean distance between predicted and observed frequency, the smallest first."""
        bins = self.calibration
        misses = (bins["predicted"] - bins["observed"]).abs() * bins["n_rows"]
        means = misses.groupby(bins["method"]).sum() / bins.groupby("method")["n_rows"].sum()
        return means.sort_values().to_dict()

    @property
    def review(self) -> list[TextTable]:
        """The cut-offs of the method to fit, and its scores by segment beside the best baseline's."""
        cuts, parts, found = self.cut_offs, self.by_segment, []
        if len(cuts):
            # A cut-off of one origin's model would flag another share with the model that is deployed.
            title = (
                f"Flagging {shown(self.setup.flagged)} by {self.explained} (inspect gives a model's cut-offs)"
            )
            found.append(cut_off_table(cuts[cuts["method"] == self.explained].drop(columns="cut_off"), title))
        if len(parts):
            parts = parts[parts["method"].isin([self.explained, self.verdict.baseline])]
            in_order = parts.iloc[parts.groupby("segment", sort=False).ngroup().argsort(kind="stable")]
            found.append(segment_table(in_order, str(self.setup.segment)))
        return found

    @property
    def command(self) -> str | None:
        """The shell command that fits the recommended model."""
        return None if self.recipe is None else self.recipe.command

    @property
    def next_step(self) -> str:
        """What the verdict means for the reader, in plain words."""
        return next_step(
            self.verdict, self.baselines, self.setup.horizon, self.explained if self.recipe else None
        )

    @property
    def about_threshold(self) -> str:
        if (positive := self.setup.positive) is None:
            return ""
        goal = self.setup.threshold_for
        how = (
            f"a threshold chosen out of time for {goal}"
            if goal
            else "a probability of one half; --cost, --recall or --precision chooses another"
        )
        return (
            "Average precision, recall and precision are those of the "
            f"class {shown(positive)}. The last two are at {how}."
        )

    @property
    def notes(self) -> list[str]:
        """What was left out or failed, in sentences."""
        left_out = [f"{count:,} with {lack}" for lack, count in self.setup.rows_left_out.items() if count]
        rows = [f"Rows left out: {', '.join(left_out)}."] * bool(left_out)
        return [*rows, *filter(None, [self.about_new_classes]), *self.failure_notes]

    @property
    def about_new_classes(self) -> str | None:
        if not self.setup.new_classes:
            return None
        names = listed([shown(name) for name in self.setup.new_classes])
        return f"Classes that first came after an origin, and so add to every method's loss there: {names}."

    @property
    def failure_notes(self) -> list[str]:
        notes = []
        for method, failed in self.failures.groupby("method", sort=False):
            where = f"{len(failed)} of {len(self.setup.origins)} origins"
            notes.append(
                f"{method} is not compared, since it failed at {where}, first at {failed['origin'].iloc[0]}: "
                f"{failed['reason'].iloc[0]}"
            )
        return notes

    def _best_first(self, frame: pd.DataFrame) -> pd.DataFrame:
        rank = {name: at for at, name in enumerate(ranked(self.score_table, self.setup.metric))}
        return frame.sort_values(
            "method", key=lambda names: names.map(rank), kind="stable", ignore_index=True
        )
