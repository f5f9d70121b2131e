"""How a model did on the periods that it had not seen, summed up before its record of them is blurred."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from driftwise.errors import require
from driftwise.tasks import METRICS
from driftwise.tasks.class_metrics import ranking_scores
from driftwise.tasks.review import calibration, cut_offs
from driftwise.validation.out_of_time import OutOfTime

if TYPE_CHECKING:
    from driftwise.model import Model

_MOST_SPANS, _FEWEST_ROWS = 12, 10
Frame = dict[str, np.ndarray]


@dataclass(frozen=True)
class LaterScores:
    """Each is a small table, by column.

    Attributes:
        scores: for each span of periods from `first` to `last`, and then for all, `n_rows` and the metrics.
        flagging: what flagging the riskiest rows would have done; no rows without a positive class.
    """

    scores: Frame
    calibration: Frame
    flagging: Frame

    def __post_init__(self) -> None:
        frames = [pd.DataFrame(one) for one in (self.scores, self.calibration, self.flagging)]
        named = {*self.scores} - {*METRICS} == {"first", "last", "n_rows"} and "observed" in self.calibration
        require(named and len(frames[0]) > 0, "its scores")

    @classmethod
    def of(cls, model: "Model", tested: OutOfTime | None) -> Self | None:
        if tested is None or len(tested.y) < _FEWEST_ROWS:
            return None
        if tested.rows and model.schema.sizes:
            size, rows = model.schema.size_of(tested.rows), model.schema.absolute(tested.rows)
            tested = replace(
                tested, predictions=tested.predictions * size[:, None], y=rows.y, weight=rows.weight
            )
        task, positive, periods = model.task, model.positive, np.unique(tested.period)
        count = min(len(periods), _MOST_SPANS, len(tested.y) // (2 * _FEWEST_ROWS))
        scores = []
        for span in [*np.array_split(periods, max(1, count))] * (count > 1) + [periods]:
            own = tested.of_rows(np.isin(tested.period, span))
            given = own.y, own.predictions[0], own.weight
            found = task.scores(*given) | ranking_scores(*given)
            found |= model.decision.scores(task, *given) if model.decision else {}
            found = {name: value for name, value in found.items() if name in METRICS}
            if len(own.y) >= _FEWEST_ROWS:
                scores.append({"first": span[0], "last": span[-1], "n_rows": len(own.y)} | found)
        [predicted] = tested.predictions
        pair = task.stated_chances(tested.y, predicted) or (predicted[:, 0], tested.y)
        if positive is not None and (hit := tested.y == positive).any():
            pair = predicted[:, positive], hit
        frames = pd.DataFrame(scores), calibration(pair[0], pair[1], tested.weight)
        return cls(_by_column(frames[0]), _by_column(frames[1]), {}).flagging_in(
            tested.y, predicted, tested.weight, positive
        )

    def flagging_in(
        self, y: np.ndarray, predicted: np.ndarray, weight: np.ndarray, positive: int | None
    ) -> Self:
        """With what flagging would have done among these rows."""
        if positive is None or not (hit := y == positive).any():
            return self
        found = cut_offs(hit, predicted[:, positive], weight).query("flagged < 1").drop(columns="cut_off")
        return replace(self, flagging=_by_column(found))

    @property
    def overall(self) -> dict[str, float]:
        return {
            name: float(own[-1])
            for name, own in self.scores.items()
            if name in METRICS and np.isfinite(own[-1])
        }


def _by_column(frame: pd.DataFrame) -> Frame:
    return {str(name): cells.to_numpy() for name, cells in frame.items()}
