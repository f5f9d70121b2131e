"""What `monitor` found, and what to do about it."""

import json
import os
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from driftwise.io.pages import Page
from driftwise.io.strict_json import json_ready
from driftwise.model.monitor.column_alerts import Alert
from driftwise.tasks import METRICS
from driftwise.tasks.review import cut_off_table, segment_table
from driftwise.text_tables import TextTable, aligned, score_cell
from driftwise.version import __version__
from driftwise.wording import counted, listed, printable, shown

Advice = Literal["carry on", "update", "fit again", "mend the feed"]
_MOST_INDICES = 8


@dataclass(frozen=True)
class Trace:
    """One statistic of a column over time, for a chart.

    Attributes:
        table: by `time`: the `period`, what was `observed` and, for new rows, the `low` and `high` ends.
    """

    column: str
    measure: str
    table: pd.DataFrame


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MonitorResult:
    """Printing it gives what the terminal shows.

    Attributes:
        alerts: what needs attention. Each has a `column`, a `kind` and a `message`.
        notes: changes that need no action, since they barely move the predictions or the labels show no harm.
        n_rows/n_learned: the rows that were compared, and those that the model had learned from.
        scores: empty without labels. With them, each metric, and the range of the one named by `metric`.
        estimates: by metric, the `estimate` made without labels, its `low` and `high`, and the `last` score.
        score_psi/column_psi: the population stability index of the scores, and of each column.
        by_period: that metric and its range in each period that has labels.
        cut_offs/by_segment: as a backtest's; the first are for the class `flagged`, the others by `segment`.
    """

    alerts: tuple[Alert, ...]
    notes: tuple[Alert, ...] = ()
    scores: dict[str, Any]
    n_rows: int
    n_learned: int = 0
    n_columns: int
    first_period: str
    last_period: str
    by_period: pd.DataFrame
    traces: tuple[Trace, ...]  # of the columns that have alerts, and of the most important others
    cut_offs: pd.DataFrame = field(default_factory=pd.DataFrame)
    by_segment: pd.DataFrame = field(default_factory=pd.DataFrame)
    estimates: dict[str, dict[str, float]] = field(default_factory=dict)
    score_psi: float | None = None
    column_psi: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    flagged: str | None = None
    segment: str | None = None

    @property
    def review(self) -> list[TextTable]:
        found = (
            [cut_off_table(self.cut_offs, f"Cut-offs for {shown(self.flagged)}")]
            if len(self.cut_offs)
            else []
        )
        return found + ([segment_table(self.by_segment, str(self.segment))] if len(self.by_segment) else [])

    @property
    def advice(self) -> Advice:
        """One of "carry on", "update", "fit again" and "mend the feed"."""
        return self._advised()[0]

    @property
    def reason(self) -> str:
        """Why that is the advice, and how to follow it."""
        return self._advised()[1]

    def _advised(self) -> tuple[Advice, str]:
        kinds = {alert.kind for alert in self.alerts}
        if broken := [shown(alert.column) for alert in self.alerts if alert.broken]:
            return "mend the feed", (
                f"Check the source of {listed(broken)}, and score these rows again. Do not update or fit "
                "on them as they are. If the change is meant to stay, fit again on rows that all have it."
            )
        if "horizon" in kinds:
            return "fit again", "The model is past the periods that it was fitted and tested for."
        if kinds & {"new_class", "unseen"}:
            return "fit again", "Only a new fit can learn new classes and categories."
        scores = self.scores
        if "score" in kinds and scores[scores["metric"]] > 2 * scores["high"] - scores["expected"]:
            return "fit again", "The score is too far off for an update to mend."
        if "ranking" in kinds:
            return (
                "fit again",
                "If the labels are with their own rows, what the model learned no longer holds.",
            )
        if kinds & {"score", "rate"}:
            return (
                "update",
                "Update the model with these labels, and fit again if the next ones score no better.",
            )
        if "stability" in kinds:
            return "update", (
                "The rows are of another population. Find out why, check any cut-off, and update once their "
                "labels are in."
            )
        if kinds:
            return "update", "The rows have moved further than was forecast. Update once their labels are in."
        if not self.n_rows:
            return "carry on", "There are no new rows to check."
        if self.notes:
            return "carry on", "What has changed does the predictions no harm."
        return "carry on", "The rows are as the model expected them."

    @property
    def score_line(self) -> str:
        scores = self.scores
        if not scores:
            return ""
        metric, value = METRICS[scores["metric"]], scores[scores["metric"]]
        line = (
            f"The {metric.title} is {metric.written(value, value)} on "
            f"{counted(scores['n_labelled'], 'labelled row')}"
        )
        if "high" not in scores:
            return f"{line}. The past was too short to say what to expect."
        low, high = (metric.written(scores[end], value) for end in ("low", "high"))
        return f"{line}; the backtest led one to expect {low} to {high}."

    @property
    def estimate_line(self) -> str:
        if not self.estimates or self.scores.get("n_labelled", 0) >= self.n_rows:
            return ""
        told = []
        for name, own in self.estimates.items():
            now, low, high, last = (METRICS[name].written(value, own["estimate"]) for value in own.values())
            told.append(f"{METRICS[name].title} {now} ({low} to {high}; last known {last})")
        return f"Estimated without labels: {', '.join(told)}. This cannot see a changed rule."

    @property
    def stability_line(self) -> str:
        told = [] if self.score_psi is None else [f"the scores {self.score_psi:.2f}"]
        told += [f"{shown(name)} {index:.2f}" for name, index in self.column_psi.items()]
        return f"Stability index (PSI): {listed(told, _MOST_INDICES)}." if told else ""

    @property
    def extent(self) -> str:
        periods = " to ".join(dict.fromkeys([self.first_period, self.last_period]))
        compared = (
            f"Compared {counted(self.n_columns, 'column')} of {counted(self.n_rows, 'row')} in {periods} "
            "with the forecast."
        )
        learned = f"Passed over {counted(self.n_learned, 'row')} that the model has learned from."
        return " ".join([compared] * bool(self.n_rows) + [learned] * bool(self.n_learned))

    def to_dict(self) -> dict[str, Any]:
        """Plain data. `driftwise monitor --json` prints it."""
        alerts, notes = (
            [{"column": one.column, "kind": one.kind, "message": one.message} for one in found]
            for found in (self.alerts, self.notes)
        )
        names = ("advice", "reason", "scores", "n_rows", "n_learned", "first_period", "last_period")
        return json_ready(
            {"format_version": 1, "driftwise_version": __version__, "alerts": alerts, "notes": notes}
            | {name: getattr(self, name) for name in names}
            | {
                "estimates": self.estimates,
                "score_psi": self.score_psi,
                "column_psi": self.column_psi.to_dict(),
            }
            | {"by_period": self.by_period.drop(columns="index").to_dict("records")}
            | {name: getattr(self, name).to_dict("records") for name in ("cut_offs", "by_segment")}
        )

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """One page that needs no network. It is also written to `path`, if that is given."""
        from driftwise.report import render_template
        from driftwise.report.forecast_chart import forecast_chart

        metric, score = self.scores.get("metric", ""), None
        if "high" in self.scores:
            table = self.by_period.set_index("index").rename(columns={metric: "observed"})
            table["low"] = table[["low", "observed"]].min(axis=1)
            score = forecast_chart(table, "score", METRICS[metric].title)
        page = render_template(
            "monitor.html",
            result=self,
            traces=[(one, forecast_chart(one.table, f"trace{at}", "")) for at, one in enumerate(self.traces)],
            score=score,
            metrics={name: one for name, one in METRICS.items() if name in self.scores},
            alerted={alert.column for alert in self.alerts},
        )
        return Page("Monitor", page).to_html(path)

    def _repr_html_(self) -> str:
        return Page("Monitor", self.to_html())._repr_html_()

    def __repr__(self) -> str:
        alerts = [f"- {alert.kind}: {alert}" for alert in self.alerts]
        lines = [
            self.extent,
            self.score_line,
            self.estimate_line,
            self.stability_line,
            "Gini {}, KS {}.".format(*(score_cell(self.scores[one]) for one in ("gini", "ks")))
            if "gini" in self.scores
            else "",
            *(
                line
                for one in self.review
                for line in (f"{one.title}:", *aligned([one.header, *one.rows], 1))
            ),
            *(alerts or ["No alerts."]),
            *(f"Harmless: {note}" for note in self.notes),
            f"Advice: {self.advice}. {self.reason}",
        ]
        return "\n".join(map(printable, filter(None, lines)))
