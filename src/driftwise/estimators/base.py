"""What the estimators share for their life after `fit`: monitoring, updating and explaining."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from driftwise.data.domains import Domains, Rows
from driftwise.data.pairing import by_index
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError, UnavailableError
from driftwise.estimators import explaining, monitoring, updating
from driftwise.estimators.core import EstimatorCore
from driftwise.lifecycle.background import Background
from driftwise.lifecycle.importances import Importances
from driftwise.lifecycle.monitoring.profile import Profile
from driftwise.lifecycle.monitoring.result import MonitorResult
from driftwise.lifecycle.updating.seen import SeenRows
from driftwise.lifecycle.upkeep import Upkeep
from driftwise.model_selection.out_of_time import OutOfTime


class EvolvingEstimator(EstimatorCore):
    """The classifier and the regressor, but for what their tasks decide."""

    def _after_update(self, upkeep: Upkeep) -> None:
        """Bring that up to date."""

    def _first_upkeep(self, data: Domains, tested: OutOfTime | None) -> Upkeep:
        schema, background = self.schema_, Background.of(data)
        return Upkeep(
            background=background,
            importances=self._first_importances(data, background),
            profile=Profile.of(schema, data, self.training_.horizon),
            seen=SeenRows.of(schema.absolute(data), timed=bool(schema.time)),
            backtested=tested and replace(tested.bounded(), rows=None),
            newest=schema.clock.last,
        )

    def upkeep(self, purpose: str) -> Upkeep:
        """What the model keeps for its life after `fit`; an error that names `purpose` if it has none."""
        check_is_fitted(self)
        if self.upkeep_ is None:
            why, how = (
                ("was fitted with --lean", " without it") if self.lean else ("is from an earlier release", "")
            )
            raise DriftwiseError(
                f"This model {why}, and lacks what {purpose} needs. Fitting it again{how} mends that."
            )
        return self.upkeep_

    def monitor(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        date_format: str | None = None,
        decimal: str | None = None,
    ) -> MonitorResult:
        """Compare new rows with what was forecast for their time and, given labels, check the score."""
        y, sample_weight = by_index(X, y), by_index(X, sample_weight, "sample_weight")
        return monitoring.monitor(self, X, y, sample_weight, Spellings(date_format, decimal, strict=False))

    def update(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        date_format: str | None = None,
        decimal: str | None = None,
    ) -> Self:
        """Learn from newly labelled rows.

        Those without a label, and those already learned from, are passed over.
        """
        y, sample_weight = by_index(X, y), by_index(X, sample_weight, "sample_weight")
        after = copy.copy(self)
        after.schema_, after.upkeep_ = updating.updated(
            self, X, y, sample_weight, Spellings(date_format, decimal)
        )
        if after.upkeep_ is not self.upkeep_:
            after._after_update(after.upkeep_)
        self.__dict__ = dict(vars(after))
        return self

    def explain(self, X: Any) -> pd.DataFrame:
        """Each input column's part in each row's prediction, then the `drift`'s, then the `baseline`.

        A row adds up to its prediction. The time column's part is that of the hour, weekday and season.
        """
        return self.explain_encoded(self._rows(X), Table.of(X).index)

    def explain_encoded(
        self, rows: Rows, index: Any = None, output: np.ndarray | None = None
    ) -> pd.DataFrame:
        attribution = explaining.attribution(
            self.schema_, self.upkeep("explain").background, self.predict_encoded
        )
        parts = attribution.parts(rows, self.explained_outputs(rows) if output is None else output)
        return explaining.parts_frame(self.schema_, parts, index)

    def explained_outputs(self, rows: Rows) -> np.ndarray:
        """Which of its outputs is explained for each row."""
        return np.zeros(len(rows), np.int64)

    def effect_in_words(self, output: int, part: float) -> str:
        raise NotImplementedError

    @property
    def importances_(self) -> pd.Series:
        """Each input column's share of what moves the newest rows' predictions, the largest first."""
        return explaining.importance_series(self.schema_, self._importances())

    @property
    def importance_history_(self) -> pd.DataFrame:
        """For each stretch of the training rows, each column's share of what can be learned from it."""
        return explaining.importance_history(self.schema_, self._importances())

    def importances_of(self, data: Domains) -> tuple[pd.Series, pd.DataFrame]:
        """Those two, for a model that may be lean, from the rows that it was fitted on."""
        found = (
            self._first_importances(data, Background.of(data))
            if self.upkeep_ is None
            else self._importances()
        )
        return explaining.importance_series(self.schema_, found), explaining.importance_history(
            self.schema_, found
        )

    def _first_importances(self, data: Domains, background: Background) -> Importances:
        return Importances.of(explaining.attribution(self.schema_, background, self.predict_encoded), data)

    def _importances(self) -> Importances:
        try:
            return self.upkeep("importances").importances
        except DriftwiseError as error:  # `hasattr` must be able to ask
            raise UnavailableError(str(error)) from None

    def describe(self) -> dict[str, Any]:
        return super().describe() | self._described_upkeep()

    def _described_upkeep(self) -> dict[str, Any]:
        if (upkeep := self.upkeep_) is None:
            return {"importances": {}, "importance_history": {}, "updates": None}
        label, evidence = self.schema_.clock.label, upkeep.adaptation.evidence if upkeep.adaptation else []
        updates = {
            "n_rows": upkeep.n_updated,
            "last_period": label(upkeep.newest),
            "covers": label(self.last_period_covered),
            "parts": {str(row["part"]): float(row["share"]) for row in evidence},
        }
        return {
            "importances": self.importances_.to_dict(),
            "importance_history": self.importance_history_.to_dict("index"),
            "updates": updates if upkeep.n_updated else None,
        }
