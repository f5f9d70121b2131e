"""Who takes part in a backtest, and under what name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from driftwise.errors import DriftwiseError
from driftwise.methods import Method, make_method
from driftwise.methods.registry import SHIPPED, name_of
from driftwise.methods.tabular.own_learner import check_estimator_suits, is_estimator, label_of
from driftwise.tasks import Task

Methods = str | Sequence[Any] | Mapping[str, Any] | Any
_OF_SERIES = {"seasonal-naive": "the seasonal naive forecast", "ets": "exponential smoothing"}


@dataclass(frozen=True)
class Baselines:
    """The names of the baselines: trees that are retrained, with recency weights, and trained once.

    Attributes:
        of_series: whether the rows are series, so that seasonal naive and ETS take part too.
    """

    retrained: str
    recent: str
    of_series: bool = False

    @classmethod
    def of(cls, task: Task | type[Task], of_series: bool = False) -> Self:
        return cls(*task.baselines, of_series)

    @property
    def in_words(self) -> str:
        return "the baselines" if self.of_series else "boosted trees"

    @property
    def once(self) -> str:
        return f"{self.retrained}-once"

    @property
    def trees(self) -> str:
        """What they are made of, in words."""
        return self.retrained.replace("-", " ")

    @property
    def titles(self) -> dict[str, str]:
        return {
            self.once: f"{self.trees} trained once",
            self.retrained: f"retrained {self.trees}",
            self.recent: f"recency-weighted {self.trees}",
        } | (_OF_SERIES if self.of_series else {})

    def __contains__(self, name: object) -> bool:
        return name in self.titles


@dataclass(frozen=True)
class Candidate:
    """A driftwise method, or one of the user's own scikit-learn estimators.

    Attributes:
        is_baseline: whether it is one of the baselines, and not a challenger.
        once: the name under which its first fit is also scored at every later origin, if it is.
    """

    name: str
    model: Any
    is_baseline: bool = False
    once: str | None = None

    @property
    def external(self) -> bool:
        return not isinstance(self.model, Method)

    @property
    def built_in(self) -> bool:
        return not self.external and name_of(type(self.model)) in SHIPPED

    def check_suits(self, task: type[Task]) -> None:
        if self.external:
            check_estimator_suits(self.model, task)
        else:
            self.model.check_task(task)


def changed_settings(method: Method) -> dict[str, Any]:
    defaults = type(method)().get_params(deep=False)
    return {key: value for key, value in method.get_params(deep=False).items() if value != defaults[key]}


def candidates_for(methods: Methods, baselines: Baselines) -> list[Candidate]:
    """The challengers in the order given, and then the baselines that are fitted at each origin."""
    candidates: dict[str, Candidate] = {}
    for given_name, item in _pairs(methods):
        if isinstance(item, str) and item in baselines and given_name is None:
            continue
        model = _model(item)
        if given_name in baselines or given_name in candidates:
            raise DriftwiseError(f"The name {given_name!r} is taken. Give that method another.")
        name = given_name or _name(model, {*candidates, *baselines.titles})
        candidates[name] = Candidate(name, model)
    return [
        *candidates.values(),
        Candidate(
            baselines.retrained, make_method(baselines.retrained), is_baseline=True, once=baselines.once
        ),
        Candidate(baselines.recent, make_method(baselines.recent), is_baseline=True),
        *(Candidate(name, make_method(name), is_baseline=True) for name in _OF_SERIES if baselines.of_series),
    ]


def _pairs(methods: Methods) -> list[tuple[str | None, Any]]:
    if isinstance(methods, Mapping):
        return [(str(name), item) for name, item in methods.items()]
    if isinstance(methods, str):
        methods = [name.strip() for name in methods.split(",") if name.strip()]
    pairs: list[tuple[str | None, Any]] = []
    for item in methods if isinstance(methods, list | tuple) else [methods]:
        if isinstance(item, Mapping):
            pairs += _pairs(item)
        elif isinstance(item, tuple) and len(item) == 2:
            pairs.append((str(item[0]), item[1]))
        elif not (isinstance(item, str) and (None, item) in pairs):
            pairs.append((None, item))
    return pairs


def _model(item: Any) -> Any:
    if isinstance(item, str | Method):
        return make_method(item)
    if not is_estimator(item):
        raise DriftwiseError(
            f"Cannot enter {item!r}. Give a method's name, or a scikit-learn object such as Ridge() or SVC()."
        )
    return item


def _name(model: Any, taken: set[str]) -> str:
    if isinstance(model, Method):
        name = name_of(type(model))
        if name in taken and (settings := changed_settings(model)):
            name += f"({', '.join(f'{key}={value!r}' for key, value in settings.items())})"
    else:
        name = label_of(model)
    numbered = (f"{name}-{number}" for number in range(2, len(taken) + 2))
    return next(choice for choice in (name, *numbered) if choice not in taken)
