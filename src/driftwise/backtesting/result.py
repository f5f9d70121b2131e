"""A backtest's record as JSON, text and HTML."""

import json
import os
from dataclasses import asdict
from typing import Any

from driftwise.backtesting.printout import printout
from driftwise.backtesting.record import BacktestRecord
from driftwise.io.pages import Page
from driftwise.io.strict_json import json_ready
from driftwise.version import __version__

JSON_FORMAT_VERSION = 1
_FRAMES = (
    "overall",
    "by_period",
    "by_steps_ahead",
    "worst_period",
    "scores",
    "calibration",
    "failures",
    "cut_offs",
    "by_segment",
)


class BacktestResult(BacktestRecord):
    """The result of `backtest`. Printing it gives the terminal's table; a notebook shows the report."""

    def to_dict(self) -> dict[str, Any]:
        """Plain data, with None for a missing value. `driftwise backtest --json` prints it."""
        verdict = self.verdict
        return json_ready(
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
                "next_step": self.next_step,
                "command": self.command,
                "staleness": self.staleness,
                "warnings": [
                    {"column": one.column, "kind": one.kind, "text": str(one)} for one in self.warnings
                ],
                "setup": asdict(self.setup),
                "diagnosis": self.diagnosis.to_dict(),
                **{name: getattr(self, name).to_dict("records") for name in _FRAMES},
                "importances": self.importances.to_dict(),
                "importance_history": self.importance_history.to_dict("index"),
                "retraining": self.retraining
                and {
                    "method": self.retraining.method,
                    "text": self.retraining.text,
                    "overall": self.retraining.overall.to_dict("records"),
                    "scores": self.retraining.scores.to_dict("records"),
                },
                **({} if self.level is None else {"level": self.level.table.to_dict("records")}),
            }
        )

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report, as one page that needs no network. It is also written to `path`, if that is given."""
        from driftwise.backtesting.page import render

        return Page("Backtest", render(self)).to_html(path)

    def __repr__(self) -> str:
        return printout(self)

    def _repr_html_(self) -> str:
        return Page("Backtest", self.to_html())._repr_html_()
