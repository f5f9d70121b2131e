"""Columns that were filled in after the row's time, and so cannot be known when a new row is scored.

A column that merely predicts the target well is no such thing. What gives one away is how it was filled: it
is empty until one outcome happens, it restates the target, or its dates stop where the export was made.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from driftwise.data.groups import centred, explained_share, quantile_groups
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Clock
from driftwise.data.table import RawColumn, Table
from driftwise.features.column_encoder import ColumnContext
from driftwise.features.columns import mostly_numbers
from driftwise.features.date_column import DateEncoder
from driftwise.features.roles import holds_dates
from driftwise.wording import words_of

_FEWEST_ROWS, _MOST_ROWS = 60, 100_000
_PURE, _EXACT = 0.99, 0.99999
_CHANCE = 1e-9
_FEW_VALUES = 12
_LATER_SHARE = 0.05
_LATER = "dates after the row's time"
_MINUTE = 1 / 1440
_TELLING_LAG = 0.3  # of the target's variance
_AHEAD = {
    *("due", "deadline", "expected", "estimated", "eta", "planned", "plan", "scheduled", "sched", "promised"),
    *("requested", "target", "arrival", "departure", "checkin", "checkout", "check", "travel", "appointment"),
    *("expiry", "expires", "expiration", "maturity", "renewal", "event", "start", "valid", "until"),
}
_AFTERWARDS = {
    *("actual", "closed", "close", "closing", "closure", "resolved", "resolution", "completed", "completion"),
    *(
        "finished",
        "paid",
        "repaid",
        "settled",
        "shipped",
        "delivered",
        "arrived",
        "returned",
        "refund",
        "refunded",
        "chargeback",
    ),
    *("cancelled", "canceled", "cancellation", "churn", "churned", "terminated", "termination", "discharge"),
    *(
        "discharged",
        "death",
        "decided",
        "decision",
        "updated",
        "modified",
        "last",
        "known",
        "outcome",
        "status",
    ),
}
_EARLIER = {"previous", "prev", "prior", "past", "last", "lag", "earlier", "yesterday", "old", "current"}
_OUTCOMES = {"outcome", "result", "status", "final", "resolution", "reason", "verdict"}


def find_leaks(
    table: Table,
    columns: Collection[int],
    context: ColumnContext,
    clock: Clock,
    target: object,
    by_dates_alone: bool = False,
) -> dict[str, str]:
    """Those of the columns that were not known at their row's time, each with the evidence.

    With `by_dates_alone`, the targets play no part.
    """
    if len(table) < _FEWEST_ROWS or not np.ptp(context.y):
        return {}
    rows = np.arange(len(table))
    if len(rows) > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))
    context = replace(context, y=context.y[rows], places=context.places.take(rows))
    audit = _Audit(table.take(rows), columns, context, clock, set(words_of(str(target or ""))))
    return {table.names[at]: reason for at in columns if (reason := audit.evidence(at, by_dates_alone))}


def _words(column: RawColumn) -> set[str]:
    """Those of its name; none if that says that it is about an earlier time."""
    words = set(words_of(column.name))
    return set() if words & _EARLIER else words


def _rank_correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float(abs(np.corrcoef(rankdata([one, other], axis=1))[0, 1]))


@dataclass(frozen=True)
class _Audit:
    table: Table
    columns: Collection[int]
    context: ColumnContext
    clock: Clock
    target_words: set[str]

    def evidence(self, at: int, by_dates_alone: bool) -> str | None:
        column = self.table.raw(at)
        numbers = column.numbers.read()[0] if mostly_numbers(column) else None
        if (lag := self._lag(column, numbers)) is not None:
            words = set(words_of(column.name))
            if "actual" not in words and words & _AHEAD and not self._emptier_lately(lag):
                return None
            if reason := self._filled_in_later(lag, words) or (not by_dates_alone and self._lag_tells(lag)):
                return reason
            numbers = None
        if by_dates_alone:
            return None
        return self._marks_one_outcome(column, numbers) or self._restates_target(at, column, numbers)

    def _lag(self, column: RawColumn, numbers: np.ndarray | None) -> np.ndarray | None:
        """From each row's time to its date, if the column holds dates that often lie later."""
        context, clock = self.context, self.clock
        if clock.dated and holds_dates(column, context):
            if isinstance(fitted := DateEncoder.fit(column, context), str):
                return None
            lag = -fitted[0].encode(column, context.places, Spellings(strict=False)).values[0].astype(float)
            assert context.places.days is not None
            least = _MINUTE if (context.places.days % 1).any() else 1
        elif clock.unit == "number" and numbers is not None and set(words_of(column.name)) & _AFTERWARDS:
            lag, least = numbers - self._now, clock.width / 1000
            known = lag[np.isfinite(lag)]
            if not len(known) or np.mean(known < 0) > _LATER_SHARE or known.std() > np.std(self._now):
                return None
        else:
            return None
        return lag if np.mean(lag[np.isfinite(lag)] >= least) > _LATER_SHARE else None

    @cached_property
    def _now(self) -> np.ndarray:
        places = self.context.places
        return self.clock.origin + places.time * self.clock.width if places.days is None else places.days

    @cached_property
    def _newest_and_older(self) -> tuple[np.ndarray, np.ndarray]:
        return self._now >= np.quantile(self._now, 0.95), self._now <= np.median(self._now)

    def _emptier_lately(self, lag: np.ndarray) -> bool:
        newest, older = (np.isnan(lag[rows]) for rows in self._newest_and_older)
        return bool(newest.mean() - older.mean() > 0.1 + 1.5 / np.sqrt(len(newest)))

    def _filled_in_later(self, lag: np.ndarray, words: set[str]) -> str | None:
        if self._emptier_lately(lag):
            return f"{_LATER}, which the newest rows still lack"
        newest, older = self._newest_and_older
        if np.mean(lag[older] > np.nanmax(self._now + lag) - np.median(self._now[newest])) > 0.2:
            return f"{_LATER}, which stop where the table ends"
        if words & _AFTERWARDS:
            return f"{_LATER}, under the name of something that happens later"
        return None

    def _lag_tells(self, lag: np.ndarray) -> str | None:
        fixed_terms = len(np.unique(lag.round())) <= _FEW_VALUES
        if self._explained(quantile_groups(lag, _FEW_VALUES)) > (0.9 if fixed_terms else _TELLING_LAG):
            return f"{_LATER}, which tell much of the target"
        return None

    @cached_property
    def _outcome(self) -> np.ndarray:
        """The class or, of a number, whether there is any."""
        return self.context.y if self.context.n_classes else 1 * (self.context.y != 0)

    def _marks_one_outcome(self, column: RawColumn, numbers: np.ndarray | None) -> str | None:
        """An amount is as good as empty at 0. A flag is not, unless its name says that it comes later."""
        blank = empty = column.empty if numbers is None else np.isnan(numbers)
        if numbers is not None and (numbers == 0).any():
            blank = empty | (numbers == 0) & (
                len(np.unique(numbers)) > (3 if self.context.n_classes else _FEW_VALUES)
            )
        if _words(column) & (_AFTERWARDS | _OUTCOMES) and not blank.any():
            blank = column.distinct[1] == np.bincount(column.distinct[1]).argmax()
        if self._of_one_outcome(~blank, 0.25):
            return "filled in for one outcome only"
        return "empty for one outcome only" if self._of_one_outcome(empty, 0.5) else None

    def _of_one_outcome(self, rows: np.ndarray, least_covered: float) -> bool:
        if rows.all() or not rows.any():
            return False
        found, sizes = np.bincount(self._outcome[rows]), np.bincount(self._outcome)
        one = int(found.argmax())
        # Against each row's own period, since an outcome and a column may both be new.
        usual = (self._outcome == one) - centred(1.0 * (self._outcome == one), self._period)
        chance = np.log(usual[rows & (self._outcome == one)]).sum()
        # Amounts are often 0 together, so where few targets are 0, only a strict rule is a sign.
        strays = (1 - _PURE) * (1 if self.context.n_classes else 1 - sizes[one] / len(rows))
        plain = found[one] >= (1 - strays) * rows.sum() and found[one] >= least_covered * sizes[one]
        return bool(plain and sizes[one] < 0.95 * len(rows) and chance < np.log(_CHANCE))

    @cached_property
    def _period(self) -> np.ndarray:
        periods, index = np.unique(self.context.places.period, return_inverse=True)
        if len(periods) <= len(index) / 20:
            return index
        return quantile_groups(self.context.places.time, min(_FEW_VALUES, len(self.table) // _FEWEST_ROWS))

    def _restates_target(self, at: int, column: RawColumn, numbers: np.ndarray | None) -> str | None:
        """A column that settles the target may be its cause. But then no other would tell of it too."""
        y = self.context.y
        if self.context.n_classes:
            if numbers is not None and len(np.unique(numbers[:200])) > _FEW_VALUES + self.context.n_classes:
                return None
            code = column.distinct[1]
            if code.max() >= min(len(y) / 20, _FEW_VALUES + self.context.n_classes):
                return None
            counts = np.zeros((code.max() + 1, self.context.n_classes))
            np.add.at(counts, (code, y), 1)
            left = (len(y) - counts.max(axis=1).sum()) / (len(y) - counts.sum(axis=0).max())
            exact = left <= (0.2 if _words(column) & _OUTCOMES else 1 - _PURE)
        else:
            known = np.zeros(0, int) if numbers is None else np.flatnonzero(np.isfinite(numbers))
            known = known[:: 1 + len(known) // 2000]
            if (
                numbers is None
                or len(known) < _FEWEST_ROWS
                or not (np.ptp(numbers[known]) and np.ptp(y[known]))
            ):
                return None
            exact = _rank_correlation(numbers[known], y[known]) > _EXACT
            # Any two that only ever grow have the same ranks.
            if exact and np.ptp(self._now[known]) and _rank_correlation(self._now[known], y[known]) > _PURE:
                exact = abs(np.corrcoef(numbers[known], y[known])[0, 1]) > _EXACT
        named_so = _words(column) & (_OUTCOMES | {one for one in self.target_words if len(one) > 2})
        if exact and (named_so or any(self._tells(other) for other in self.columns if other != at)):
            return "the target in other words"
        return None

    def _tells(self, at: int) -> bool:
        """Of the target, but not all of it, as another spelling of the same cause would."""
        column = self.table.raw(at)
        numbers = mostly_numbers(column)
        share = self._explained(
            quantile_groups(column.numbers.read()[0], 8) if numbers else column.distinct[1]
        )
        return 0.02 + 30 / len(self.table) < share < 0.8 and (numbers or len(column.distinct[0]) <= 30)

    def _explained(self, group: np.ndarray) -> float:
        """The most that the groups explain, within periods, of a common class or of the ranks."""
        y, n_classes = self.context.y, self.context.n_classes
        responses = (
            [y == one for one in np.argsort(-np.bincount(y))[:4]]
            if n_classes
            else [np.sort(y).searchsorted(y)]
        )
        left = (centred(1.0 * response, self._period) for response in responses)
        return max((explained_share(one, group) for one in left if one.any()), default=0.0)
