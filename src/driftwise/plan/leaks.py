"""Columns that may have been filled in after the row's time, and so cannot be known when a row is scored.

Only dates can prove that: they are missing from the newest rows, or stop where the export was made. A column
that goes with one outcome, or restates the target, may as well be its cause.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from driftwise.data.groups import centred, quantile_groups
from driftwise.data.parsing.dates import DAY
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import RawColumn
from driftwise.errors import DriftwiseError
from driftwise.plan.findings import Finding
from driftwise.plan.labelled_table import LabelledTable
from driftwise.plan.names import says_planned
from driftwise.plan.numbers import FEW_VALUES, mostly_numbers
from driftwise.plan.roles import STRAY_DATES, as_times, holds_dates

_FEWEST_ROWS, _MOST_ROWS = 60, 100_000
# The share of rows that must keep to a rule. Honest flags are often nearly pure, so theirs is stricter.
_PURE, _PURE_FLAG, _EXACT = 0.99, 0.999, 0.99999
_CHANCE = 1e-9
# A wait that explains less of the target can do little harm.
_TELLING_LAG = 0.05
_LATER = "dates after the row's time"
_MINUTE = 1 / 1440


def find_leaks(past: LabelledTable, names: Collection[str], of_series: bool = False) -> list[Finding]:
    if len(past.y) < _FEWEST_ROWS or not np.ptp(past.y):
        return []
    if len(past.y) > _MOST_ROWS:
        past = past.take(np.sort(np.random.default_rng(0).choice(len(past.y), _MOST_ROWS, replace=False)))
    audit = _Audit(past, names, of_series)
    return [found for name in names if (found := audit.finding(past.column(name)))]


def _rank_correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float(abs(np.corrcoef(rankdata([one, other], axis=1))[0, 1]))


@dataclass(frozen=True)
class _Audit:
    past: LabelledTable
    names: Collection[str]
    of_series: bool

    def finding(self, column: RawColumn) -> Finding | None:
        numbers = column.numbers.read()[0] if mostly_numbers(column) else None
        if (lag := self._lag(column, numbers)) is not None:
            if proof := self._filled_in_later(lag):
                return Finding("leak", column.name, f"{_LATER}, {proof}", "sure", "--keep")
            told = self.past.outcome.is_told_by(quantile_groups(lag, FEW_VALUES), _TELLING_LAG)
            sign = f"{_LATER}, which tell of it" if told and not says_planned(column.name) else None
        else:
            sign = self._restates_target(column, numbers) or self._marks_one_outcome(column, numbers)
        return Finding("leak", column.name, sign, "doubtful", "--keep") if sign else None

    def _lag(self, column: RawColumn, numbers: np.ndarray | None) -> np.ndarray | None:
        """From each row's time to the column's, if it holds times that often lie later."""
        clock, days = self.past.clock, self.past.places.days
        if clock.spelling and days is not None and holds_dates(column, days):
            times = as_times(column)
            try:
                lag = clock.spelling.for_other_dates(times, Spellings()).read_what_can_be(times) / DAY - days
            except DriftwiseError:  # such dates are left out anyway
                return None
            least = _MINUTE if (days % 1).any() else 1
        elif clock.unit == "number" and numbers is not None:
            lag, least = (numbers - self._now).round(9), clock.width / 1000
            known = lag[np.isfinite(lag)]
            # A later time starts from the row's own and is written like it, which a drifting amount is not.
            alike = len(known) and (known % 1).any() == (self._now.round(9) % 1).any()
            if not (
                alike and 0 <= np.quantile(known, STRAY_DATES) <= 2 * known.std() < 2 * np.std(self._now)
            ):
                return None
        else:
            return None
        known = lag[np.isfinite(lag)]
        return lag if np.sum(known >= least) > STRAY_DATES * len(known) else None

    @cached_property
    def _now(self) -> np.ndarray:
        clock, places = self.past.clock, self.past.places
        return clock.origin + places.time * clock.width if places.days is None else places.days

    def _filled_in_later(self, lag: np.ndarray) -> str | None:
        now, empty = self._now, np.isnan(lag)
        newest, older = now >= np.quantile(now, 0.95), now <= np.median(now)
        if empty[newest].mean() - empty[older].mean() > 0.1 + 1.5 / np.sqrt(newest.sum()):
            return "which the newest rows still lack"
        if np.mean(lag[older] > np.nanmax(now + lag) - np.median(now[newest])) > 0.2:
            return "which stop where the table ends"
        return "filled in for one outcome only" if self._of_one_outcome(~empty, 0.25) else None

    @cached_property
    def _outcome(self) -> np.ndarray:
        """The class or, of a number, whether there is any."""
        return self.past.y if self.past.n_classes else 1 * (self.past.y != 0)

    def _marks_one_outcome(self, column: RawColumn, numbers: np.ndarray | None) -> str | None:
        """An amount is as good as empty at 0, or at a filler such as -1 that many rows have at one end."""
        n_classes = self.past.n_classes
        blank = empty = column.empty if numbers is None else np.isnan(numbers)
        if self.of_series and numbers is None and self._outcome[empty].sum() > empty.sum() / 2:
            return None  # the names of closures and holidays
        if numbers is not None and not empty.all():
            counts = {one: np.sum(numbers == one) for one in (0, np.nanmin(numbers), np.nanmax(numbers))}
            filler = max(counts, key=counts.__getitem__)
            if counts[filler] > 1 and len(np.unique(numbers)) > (3 if n_classes else FEW_VALUES):
                blank = empty | (numbers == filler)
        if self._of_one_outcome(~blank, 0.25):
            return "filled in for one outcome only"
        if self._of_one_outcome(empty, 0.5):
            return "empty for one outcome only"
        if (code := self._levels(column, numbers)) is None:
            return None
        flagged = code != np.bincount(code).argmax()
        # What rules an amount out, as a shut shop does, is an everyday cause.
        # So is what rules a rare class out, unless it holds for most of the other rows.
        usual = (
            np.mean(self._outcome[flagged] == np.bincount(self._outcome).argmax()) > 0.5
            if flagged.any()
            else True
        )
        if (n_classes or self._outcome[flagged].any()) and self._of_one_outcome(
            flagged, 0.5 if usual else 0.25, _PURE_FLAG
        ):
            return "set for one outcome only"
        return None

    def _of_one_outcome(self, rows: np.ndarray, least_covered: float, purity: float = _PURE) -> bool:
        if rows.all() or not rows.any():
            return False
        found, sizes = np.bincount(self._outcome[rows]), np.bincount(self._outcome)
        one = int(found.argmax())
        # Against each row's own period, since an outcome and a column may both be new.
        usual = (self._outcome == one) - centred(1.0 * (self._outcome == one), self.past.outcome.period)
        chance = np.log(usual[rows & (self._outcome == one)]).sum()
        # Amounts are often 0 together, so where few targets are 0, only a strict rule is a sign.
        strays = (1 - purity) * (1 if self.past.n_classes else 1 - sizes[one] / len(rows))
        plain = found[one] >= (1 - strays) * rows.sum() and found[one] >= least_covered * sizes[one]
        return bool(plain and sizes[one] < 0.95 * len(rows) and chance < np.log(_CHANCE))

    def _levels(self, column: RawColumn, numbers: np.ndarray | None) -> np.ndarray | None:
        """Each row's value, if there are few."""
        most = min(len(self.past.y) / 20, FEW_VALUES + self.past.n_classes)
        if numbers is not None and len(np.unique(numbers[:200])) > most:
            return None
        return code if (code := column.distinct[1]).max() < most else None

    def _restates_target(self, column: RawColumn, numbers: np.ndarray | None) -> str | None:
        y, exact = self.past.y, False
        if self.past.n_classes and (code := self._levels(column, numbers)) is not None:
            counts = np.zeros((code.max() + 1, self.past.n_classes))
            np.add.at(counts, (code, y), 1)
            exact = len(y) - counts.max(axis=1).sum() <= (1 - _PURE) * (len(y) - counts.sum(axis=0).max())
        elif not self.past.n_classes and numbers is not None:
            known = np.flatnonzero(np.isfinite(numbers))
            known = known[:: 1 + len(known) // 2000]
            if len(known) < _FEWEST_ROWS or not (np.ptp(numbers[known]) and np.ptp(y[known])):
                return None
            exact = _rank_correlation(numbers[known], y[known]) > _EXACT
            # Any two that only ever grow have the same ranks.
            if exact and np.ptp(self._now[known]) and _rank_correlation(self._now[known], y[known]) > _PURE:
                exact = abs(np.corrcoef(numbers[known], y[known])[0, 1]) > _EXACT
            # A number may follow from one cause by a formula. But then no other column would tell of it.
            exact = exact and any(self._tells(name) for name in self.names if name != column.name)
        return "the target in other words" if exact else None

    def _tells(self, name: str) -> bool:
        """Of the target, but not all of it, as another spelling of the same cause would."""
        column, outcome = self.past.column(name), self.past.outcome
        numbers = mostly_numbers(column)
        group = quantile_groups(column.numbers.read()[0], 8) if numbers else column.distinct[1]
        return group.max() < 30 and outcome.is_told_by(group, 0.02) and outcome.explained(group).max() < 0.8
