"""What a score is called, which way is better, how it is pooled, and how it is written."""

from typing import Any, Literal, NamedTuple

import numpy as np

from driftwise.text_tables import amount_cell, score_cell, share_cell


class Metric(NamedTuple):
    """`title` names it in a sentence, and `heading` above a column.

    Attributes:
        unit: "target" for a score in the target's own units, and "share" for a share of the rows.
        power: scores are pooled as the mean of this power, and then its root.
        signed: whether it errs on both sides of zero.
        decides: whether a better score means a better model. Errors cancel in a bias, and any interval
            covers more by being wider.
        pooled_by: the column of a table of scores that weighs each period's.
    """

    title: str
    heading: str
    lower_is_better: bool
    unit: Literal["none", "target", "share"] = "none"
    power: int = 1
    signed: bool = False
    decides: bool = True
    pooled_by: str = "weight"

    def merit(self, values: Any) -> Any:
        """Scores, or differences between scores, signed so that more is better."""
        values = abs(values) if self.signed else values
        return -values if self.lower_is_better else values

    def root(self, mean_power: Any) -> Any:
        return mean_power if self.power == 1 else np.maximum(mean_power, 0) ** (1 / self.power)

    def written(self, value: float, size: float = 1.0, sign: str = "") -> str:
        """`size` is that of a usual error, from which scores in the target's units take their precision."""
        if self.unit == "target":
            return amount_cell(value, size, "+" if self.signed else sign)
        return share_cell(value) if self.unit == "share" else score_cell(value, sign)
