"""What is wrong with a column, told from which of its readings are out of their ranges."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from driftwise.lifecycle.monitoring.comparison import Comparison, share_bound
from driftwise.lifecycle.monitoring.profile import Profile
from driftwise.wording import counted, listed, shown

Kind = Literal[
    "missing", "empty", "constant", "units", "sign", "unseen", "moved", "horizon", "score", "new_class"
]

_NEARLY_ALL = 0.97
_FEWEST_UNSEEN, _LEAST_UNSEEN_SHARE = 3, 0.05
_MOST_UNSEEN_BY_DRIFT = 0.5
_LEAST_FACTOR = 1.5
# No drift goes so many times further than the forecast allows.
_LEAP = 8.0


@dataclass(frozen=True)
class Alert:
    """Something that needs attention. `broken` says that the feed is to blame, and not the world."""

    column: str | None
    kind: Kind
    message: str
    broken: bool = False

    def __str__(self) -> str:
        return self.message


def column_alerts(
    compared: Comparison, profile: Profile, unseen: dict[str, list[str]], n_rows: int
) -> dict[str, tuple[Alert, int]]:
    """The most telling alert of each column that has any, and the gauge that shows it.

    `unseen` has, for each column of categories, the cells that hold none that the model knows.
    """
    gauges, of_column = compared.watched.gauges, defaultdict(list)
    for at, gauge in enumerate(gauges):
        of_column[gauge.column].append(at)
    suspects = dict.fromkeys([*(gauges[at].column for at in np.flatnonzero(compared.outside)), *unseen])
    found = {}
    for name in suspects:
        if trouble := _Column(name, of_column[name], compared, profile).trouble(unseen.get(name, []), n_rows):
            found[name] = trouble
    centres = [at for at, gauge in enumerate(gauges) if gauge.measure == "centre"]
    for series, other, sure in profile.partners.turned(compared.watched.numbers, compared.z):
        gauge, partner = gauges[centres[series]], gauges[centres[other]].column
        known = (found[name][0] for name in (gauge.column, partner) if name in found)
        if not gauge.detail and not any(alert.broken for alert in known):
            doubt = "Its sign looks reversed" if sure else "One of the two looks reversed in sign"
            text = f"now moves the other way with {shown(partner)} than it always has. {doubt}."
            found[gauge.column] = _alert(gauge.column, "sign", text, broken=True), centres[series]
    return found


@dataclass(frozen=True)
class _Column:
    name: str
    gauges: list[int]
    compared: Comparison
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
        return [at for at in self.gauges if self.compared.watched.gauges[at].measure == measure]

    def _unseen(self, cells: list[str], n_rows: int) -> tuple[Alert, int] | None:
        compared = self.compared
        for at in self._of("new"):
            if compared.observed[at] > compared.high[at]:
                text = f"has new values in {compared.observed[at]:.0%} of the rows, {self._against(at)}."
                return _alert(self.name, "unseen", text, compared.observed[at] > _NEARLY_ALL), at
        if len(cells) < min(_FEWEST_UNSEEN, n_rows) or not cells:
            return None
        at, share = self._of("blank")[0], len(cells) / n_rows
        usual = self.profile.novelty[~compared.watched.gauges[at].series]
        if share <= max(share_bound(np.array(2 * usual), n_rows, compared.z), usual + _LEAST_UNSEEN_SHARE):
            return None
        examples = listed([shown(cell) for cell in dict.fromkeys(cells)])
        text = f"has categories that training never saw in {share:.0%} of the rows: {examples}."
        return _alert(self.name, "unseen", text, share > _MOST_UNSEEN_BY_DRIFT), at

    def _empty(self, unseen: float) -> tuple[Alert, int] | None:
        for at in self._of("blank"):
            if (share := self.compared.observed[at] - unseen) > self.compared.high[at]:
                text = f"is empty or unreadable in {share:.0%} of the rows, {self._against(at)}."
                return _alert(self.name, "empty", text, broken=True), at
        return None

    def _constant(self) -> tuple[Alert, int] | None:
        compared = self.compared
        for at in self._of("same"):
            share, count = compared.observed[at], compared.counts[at]
            # In a few rows, the commonest value has a large share by chance.
            if share > compared.high[at] + 1 / max(1, count) or (share > compared.high[at] and count > 20):
                if share < _NEARLY_ALL and compared.watched.gauges[at].series < 0:
                    return None  # a category that has grown
                whole = f"all {counted(int(count), 'row')}" if share == 1 else f"{share:.0%} of the rows"
                return _alert(
                    self.name, "constant", f"has one value in {whole}, {self._against(at)}.", True
                ), at
        return None

    def _rescaled(self) -> tuple[Alert, int] | None:
        compared = self.compared
        for spread in self._of("spread"):
            at, series = spread - 1, compared.watched.gauges[spread].series
            now, then = compared.observed[at], compared.expected[at]
            usual, margin = self.profile.usual_deviation[series], compared.high[at] - then
            if not (compared.outside[at] or compared.outside[spread]):
                continue
            averages = f"averages {now:.4g} where {then:.4g} was expected"
            if compared.outside[at] and not compared.outside[spread] and abs(now + then) < margin:
                return _alert(self.name, "sign", f"{averages}. Its sign looks reversed.", True), at
            # The readings are held within bounds, so the factor is taken from the numbers themselves.
            numbers, few = compared.watched.numbers[:, series], compared.high[spread] == np.inf
            now, widened = np.nanmean(numbers), np.nanstd(numbers) / usual
            grown = np.exp(compared.observed[spread] - compared.expected[spread])
            factor = now / then if abs(then) > usual else widened
            if (
                _far(factor) and compared.outside[at]
                if few
                else _far(grown) and (_far(factor) or compared.outside[at])
            ):
                text = (
                    f"is about {_rounded(factor)} times its expected size"
                    if _far(factor)
                    else "has another scale"
                )
                text += f": it averages {now:.4g} where {then:.4g} was expected"
                text += (
                    ". Check its units."
                    if few
                    else f", with {_rounded(widened)} times the spread. Check its units."
                )
                return _alert(self.name, "units", text, broken=True), at if compared.outside[at] else spread
        return None

    def _moved(self) -> tuple[Alert, int] | None:
        compared = self.compared
        for at in (at for measure in ("centre", "category", "spread") for at in self._of(measure)):
            if not compared.outside[at]:
                continue
            gauge, now = compared.watched.gauges[at], compared.observed[at]
            if gauge.measure == "category":
                how = f"{shown(gauge.detail)} has {now:.0%} of the rows, {self._against(at)}"
            elif gauge.measure == "spread":
                how = f"its spread is {np.exp(now - compared.expected[at]):.2g} times what was expected"
            elif gauge.detail in ("wording", "content"):
                how = f"its {gauge.detail} has changed"
            else:
                subject = f"its {gauge.detail}" if gauge.detail else "it"
                how = (
                    f"{subject} averages {now:.4g}, outside {compared.low[at]:.4g} to {compared.high[at]:.4g}"
                )
            leap = abs(now - compared.expected[at]) > _LEAP * (compared.high[at] - compared.expected[at])
            broken = gauge.measure == "centre" and leap
            return _alert(self.name, "moved", f"has moved beyond the forecast: {how}.", broken), at
        return None

    def _against(self, at: int) -> str:
        return f"against {self.compared.expected[at]:.0%} expected"


def _rounded(factor: float) -> str:
    return f"{float(f'{factor:.2g}'):g}"


def _far(factor: float) -> bool:
    return not 1 / _LEAST_FACTOR < factor < _LEAST_FACTOR


def _alert(column: str, kind: Kind, text: str, broken: bool = False) -> Alert:
    return Alert(column, kind, f"Column {shown(column)} {text}", bool(broken))
