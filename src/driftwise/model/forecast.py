"""What `forecast` gives: each series at each step, or their sums."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from driftwise.data.domains import Rows
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Columns, Table, distinct_names
from driftwise.errors import DriftwiseError
from driftwise.model.events import with_events
from driftwise.model.forecasting import future_rows, warn_of_gaps, with_steady_columns
from driftwise.model.outputs import Outputs
from driftwise.model.totals import totals
from driftwise.plan.series import refuse_repeats

if TYPE_CHECKING:
    from driftwise.model import Model

_NO_SERIES = "This model holds no series, so it has nothing to {}. Use predict, or fit auto with --series."


@dataclass(frozen=True)
class Forecast:
    """`table` has all that is known of the `rows`, and `shown` the columns that go with their forecasts."""

    model: "Model"
    table: Table
    shown: pd.DataFrame
    rows: Rows
    given: bool = False

    @classmethod
    def of(cls, model: "Model", X: Any, events: Any, spellings: Spellings | None = None) -> Self:
        schema = model.schema
        if model.uncertainty is None or (X is None and model.series is None):
            raise DriftwiseError(_NO_SERIES.format("carry forward"))
        if X is None and model.series:
            last = max(model.last_period_covered, model.newest_period + model.training.horizon)
            shown, places = future_rows(schema, model.series.observed_, last)
            table = Table.of(with_events(schema, shown, events, places=places))
            rows = schema.rows(table, places=places)
            model.warn_beyond_horizon(rows.period)
            return cls(model, table, shown, rows)
        table = with_steady_columns(schema, X) if model.series else schema.plan.aligned(X)
        names = [name for name in (*schema.plan.time, *schema.used) if table.position(name) is not None]
        rows = model.rows(table, events, spellings)
        shown = pd.DataFrame({name: schema.plan.column(table, name).cells.to_pandas() for name in names})
        return cls(model, table, shown, rows, given=True)

    def frame(self, asked: Outputs, by: Columns = None, cumulative: bool = False) -> pd.DataFrame:
        shown, outputs = (
            (self.shown, asked.columns(self.model, self.rows, self.table))
            if by is None and not cumulative
            else self._sums(asked, by, cumulative)
        )
        if not np.any(outputs.get("new_series", True)):
            del outputs["new_series"]
        added = distinct_names([*shown.columns, *outputs])[-len(outputs) :]
        return shown.assign(**dict(zip(added, outputs.values(), strict=True)))

    def _sums(
        self, asked: Outputs, by: Columns, cumulative: bool
    ) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        model, table, rows, plan = self.model, self.table, self.rows, self.model.schema.plan
        if not (model.series and plan.series):
            raise DriftwiseError(_NO_SERIES.format("add up"))
        if not len(rows):
            raise DriftwiseError("There are no rows to add up. Check that the data is not just a header.")
        assert rows.series is not None and rows.step is not None
        refuse_repeats(plan.series.key, plan.series.grid, rows.series, rows.step)
        if self.given:
            warn_of_gaps(model.schema, model.series.observed_, rows)
        times = [name for name in self.shown if name in plan.time] or list(self.shown)[:1]
        names = [
            table.names[at] for at in table.find_all(plan.series.key.names if by is None else by, "--by")
        ]
        names = [name for name in dict.fromkeys(names) if name not in times]
        keys = pd.DataFrame({"series": rows.series, "step": rows.step, "time": rows.time})
        keys["group"] = pd.factorize(replace(plan.series.key, names=tuple(names)).of(table))[0]
        keys["again"] = keys.groupby(["series", "step"]).cumcount()  # in the hour that the clocks repeat
        cells = keys.groupby(["group", "step", "again"])
        first, cell = cells["time"].idxmin().to_numpy(), cells.ngroup().to_numpy()
        run = keys["group"].to_numpy()[first] if cumulative else np.arange(len(first))
        levels = np.array([*asked.levels.values()])
        mean, quantiles = totals(model, rows, model.predict_raw(rows), cell, run, levels)
        shown = self.shown[times].iloc[first].reset_index(drop=True)
        for name in names:
            shown[name] = table.take(first).column(table.find(name, "--by")).to_pandas()
        new = np.bincount(cell, model.series.is_new(rows)) > 0
        return shown, {
            "prediction": mean,
            **dict(zip(asked.levels, quantiles.T, strict=True)),
            "new_series": new,
        }
