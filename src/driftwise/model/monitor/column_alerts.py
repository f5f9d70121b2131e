"""What is wrong with a column, told from which of its statistics are out of their ranges."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from driftwise.model.monitor.forecast import BatchCheck, share_bound
from driftwise.model.monitor.profile import Profile
from driftwise.text_tables import amount_cell
from driftwise.wording import counted, listed, shown

Kind = Literal[
    "missing",
    "empty",
    "constant",
    "units",
    "sign",
    "unseen",
    "moved",
    "horizon",
    "score",
    "new_class",
    "predictions",
    "stability",
    "ranking",
    "rate",
]

_NEARLY_ALL = 0.97
_FEWEST_UNSEEN, _LEAST_UNSEEN_SHARE = 3, 0.05
_MOST_UNSEEN_BY_DRIFT = 0.5
_ROWS_TO_NAME = 10
_MOSTLY = 0.6
_SURE_RISE = 0.35
# The world seldom stretches a column by this factor, or by a smaller one that moves it so many deviations.
_SURE_FACTOR, _FAR = 8.0, 6.0
_LEAST_FACTOR, _LEAST_TYPICAL_FACTOR = 1.5, 1.25
# No drift goes so many times further than the forecast allows.
_LEAP = 8.0


@dataclass(frozen=True)
class Alert:
    """Something that needs attention. `broken` says that the feed is to blame, and not the world.

    Attributes:
        shift: how far a column has moved, in its usual deviations, or the predictions, in their own units. It
            is infinite for a change that matters whatever its size.
    """

    column: str | None
    kind: Kind
    message: str
    broken: bool = False
    shift: float = field(default=np.inf, repr=False, compare=False)

    def __str__(self) -> str:
        return self.message


def column_alerts(
    compared: BatchCheck, profile: Profile, unseen: dict[str, list[str]], n_rows: int
) -> dict[str, tuple[Alert, int]]:
    """The most specific alert of each column that has any, and the statistic that shows it.

    `unseen` has, for each column of categories, the cells that hold none that the model knows.
    """
    statistics, of_column = compared.watched.statistics, defaultdict(list)
    for at, statistic in enumerate(statistics):
        of_column[statistic.column].append(at)
    suspects = dict.fromkeys([*(statistics[at].column for at in np.flatnonzero(compared.outside)), *unseen])
    found = {}
    for name in suspects:
        if trouble := _Column(name, of_column[name], compared, profile).trouble(unseen.get(name, []), n_rows):
            found[name] = trouble
    centres = [at for at, statistic in enumerate(statistics) if statistic.measure == "centre"]
    for series, paired, sure in profile.correlated.turned(compared.watched.numbers, compared.z):
        if not sure and not _mirrored(compared, centres[series]):
            series, paired = paired, series
        statistic, other = statistics[centres[series]], statistics[centres[paired]].column
        known = (found[name][0] for name in (statistic.column, other) if name in found)
        if _mirrored(compared, centres[series]) and not (
            statistic.detail or any(one.broken for one in known)
        ):
            doubt = "Its sign looks reversed" if sure else "One of the two looks reversed in sign"
            text = f"now moves the other way with {shown(other)} than it always has. {doubt}."
            found[statistic.column] = _alert(statistic.column, "sign", text, broken=True), centres[series]
    return found


@dataclass(frozen=True)
class _Column:
    name: str
    statistics: list[int]
    compared: BatchCheck
    profile: Profile

    def trouble(self, unseen: list[str], n_rows: int) -> tuple[Alert, int] | None:
        return (
            self._unseen(unseen, n_rows)
            or self._empty(len(unseen) / n_rows)
            or self._constant()
            or self._rescaled()
            or self._moved()
        )

    def _of(self, measure: str) -> list[int]:
        return [at for at in self.statistics if self.compared.watched.statistics[at].measure == measure]

    def _unseen(self, cells: list[str], n_rows: int) -> tuple[Alert, int] | None:
        compared = self.compared
        for at in self._of("new"):
            if compared.observed[at] > compared.high[at]:
                text = f"has new values in {compared.observed[at]:.0%} of the rows, {self._against(at)}."
                return _alert(
                    self.name, "unseen", text, compared.observed[at] > _NEARLY_ALL, self._share_shift(at)
                ), at
        if len(cells) < min(_FEWEST_UNSEEN, n_rows) or not cells:
            return None
        at, share = self._of("blank")[0], len(cells) / n_rows
        usual = self.profile.novelty[~compared.watched.statistics[at].series]
        if share <= max(share_bound(np.array(2 * usual), n_rows, compared.z), usual + _LEAST_UNSEEN_SHARE):
            return None
        # A value of a few rows may be somebody's name or address.
        counts = Counter(cells)
        shared = [shown(cell) for cell, count in counts.most_common() if count >= _ROWS_TO_NAME]
        text = f"has {counted(len(counts), 'value')} that training never saw, in {share:.0%} of the rows"
        text += f", such as {listed(shared)}." if shared else "."
        return _alert(
            self.name,
            "unseen",
            text,
            share > _MOST_UNSEEN_BY_DRIFT,
            np.inf if share > _NEARLY_ALL * (1 - compared.observed[at] + share) else 2 * share,
        ), at

    def _empty(self, unseen: float) -> tuple[Alert, int] | None:
        for at in self._of("blank"):
            if (share := self.compared.observed[at] - unseen) > self.compared.high[at]:
                text = f"is empty or unreadable in {share:.0%} of the rows, {self._against(at)}."
                sure = share > min(_NEARLY_ALL, self.compared.expected[at] + _SURE_RISE)
                return _alert(self.name, "empty", text, True, np.inf if sure else self._share_shift(at)), at
        return None

    def _constant(self) -> tuple[Alert, int] | None:
        compared = self.compared
        for at in self._of("same"):
            share, count = compared.observed[at], compared.counts[at]
            # In a few rows, the commonest value has a large share by chance.
            if share > compared.high[at] + 1 / max(1, count) or (share > compared.high[at] and count > 20):
                if share < _NEARLY_ALL and compared.watched.statistics[at].series < 0:
                    return None  # a category that has grown
                whole = f"all {counted(int(count), 'row')}" if share == 1 else f"{share:.0%} of the rows"
                return _alert(
                    self.name,
                    "constant",
                    f"has one value in {whole}, {self._against(at)}.",
                    True,
                    np.inf if share > _NEARLY_ALL else self._share_shift(at),
                ), at
        return None

    def _rescaled(self) -> tuple[Alert, int] | None:
        """Other units stretch a column's size and its spread alike, where the world seldom does."""
        compared = self.compared
        for spread in self._of("spread"):
            at, series = spread - 1, compared.watched.statistics[spread].series
            now, then = compared.observed[at], compared.expected[at]
            margin, moved = compared.high[at] - then, compared.outside[at]
            if moved and not compared.outside[spread] and _mirrored(compared, at):
                text = f"averages {_amount(now)} where {_amount(then)} was expected. Its sign looks reversed."
                return _alert(self.name, "sign", text, broken=True), at
            if (
                not (moved or compared.outside[spread])
                or np.isin(np.nan_to_num(compared.watched.numbers[:, series]), (0, 1)).all()
            ):
                continue
            # The statistic is held within bounds, so the factor is taken from the numbers themselves.
            now, widened = np.nanmean(compared.watched.numbers[:, series]), self._widened(spread)
            about_zero = abs(then) < self.profile.usual_deviation[series]
            factor, few = widened if about_zero else now / then, compared.high[spread] == np.inf
            if few:
                stretched = moved and _far(now / (then or np.nan), _LEAP)
            else:
                alike = _far(factor, 2) and factor > 0 and not _far(widened / factor, _LEAST_FACTOR)
                far = abs(now - then) > _FAR * self.profile.usual_deviation[series]
                alike &= far or _far(factor, _SURE_FACTOR)
                # A few spikes raise the mean and the spread alike too, but leave the typical row alone.
                typical = np.nanmedian(compared.watched.numbers[:, series])
                alike &= about_zero or factor < 1 or typical / then > _LEAST_TYPICAL_FACTOR
                stretched = _far(widened, _LEAST_FACTOR) and (alike or abs(now - then) > _LEAP * margin)
            if stretched:
                text = f"averages {_amount(now)} where {_amount(then)} was expected"
                text += "" if few else f", with {float(f'{widened:.2g}'):g} times the spread"
                return _alert(self.name, "units", f"{text}. Check its units.", True), at if moved else spread
        return None

    def _widened(self, spread: int) -> float:
        """The standard deviation, as a multiple of the one forecast."""
        series = self.compared.watched.statistics[spread].series
        usual = self.profile.usual_deviation[series] * self.compared.growth[spread - 1]
        return float(np.nanstd(self.compared.watched.numbers[:, series]) / usual)

    def _moved(self) -> tuple[Alert, int] | None:
        compared = self.compared
        for at in (at for measure in ("centre", "category", "spread", "same") for at in self._of(measure)):
            if not compared.outside[at]:
                continue
            statistic, now = compared.watched.statistics[at], compared.observed[at]
            if statistic.measure == "category":
                how = f"{shown(statistic.detail)} has {now:.0%} of the rows, {self._against(at)}"
            elif statistic.measure == "same":
                if not now < compared.expected[at] > _MOSTLY or compared.counts[at] < _ROWS_TO_NAME:
                    continue
                how = f"its commonest value has {now:.0%} of the rows, {self._against(at)}"
            elif statistic.measure == "spread":
                if not _far(self._widened(at), 1.25):  # in a column of few values, the statistic jumps
                    continue
                how = f"its spread is {self._widened(at):.2g} times what was expected"
            elif statistic.detail in ("wording", "content"):
                how = f"its {statistic.detail} has changed"
            else:
                subject = f"its {statistic.detail}" if statistic.detail else "it"
                how = (
                    f"{subject} averages {_amount(now)}, "
                    f"outside {_amount(compared.low[at])} to {_amount(compared.high[at])}"
                )
            leap = abs(now - compared.expected[at]) > _LEAP * (compared.high[at] - compared.expected[at])
            broken = statistic.measure == "centre" and leap
            return _alert(
                self.name, "moved", f"has moved beyond the forecast: {how}.", broken, self._shift(at)
            ), at
        return None

    def _shift(self, at: int) -> float:
        statistic = self.compared.watched.statistics[at]
        if statistic.measure == "centre":
            move = abs(self.compared.observed[at] - self.compared.expected[at])
            return float(move / self.profile.usual_deviation[statistic.series])
        return abs(self._widened(at) - 1) if statistic.measure == "spread" else self._share_shift(at)

    def _share_shift(self, at: int) -> float:
        now, then = self.compared.observed[at], self.compared.expected[at]
        return (
            np.inf
            if now > _NEARLY_ALL and self.compared.watched.statistics[at].measure == "new"
            else float(abs(now - then) / np.sqrt(max(then * (1 - then), 0.05)))
        )

    def _against(self, at: int) -> str:
        return f"against {self.compared.expected[at]:.0%} expected"


def _mirrored(compared: BatchCheck, at: int) -> bool:
    """Whether a mean is where the forecast would have it with its sign reversed."""
    expected = compared.expected[at]
    return bool(abs(compared.observed[at] + expected) < compared.high[at] - expected)


def _amount(value: float) -> str:
    return amount_cell(value, abs(value) or 1.0)


def _far(factor: float, bound: float) -> bool:
    return factor <= 1 / bound or factor >= bound


def _alert(column: str, kind: Kind, text: str, broken: bool = False, shift: float = np.inf) -> Alert:
    return Alert(column, kind, f"Column {shown(column)} {text}", bool(broken), float(shift))
