"""Who takes part in a backtest, and under what name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from driftwise.errors import DriftwiseError
from driftwise.methods import Method, make_method
from driftwise.methods.registry import name_of
from driftwise.tasks import Task

Methods = str | Sequence[Any] | Mapping[str, Any] | Any

TRAINED_ONCE = "trees-once"
RETRAINED = "trees"
USUAL = {
    TRAINED_ONCE: "trees trained once",
    RETRAINED: "retrained trees",
    "recent-trees": "recency-weighted trees",
}


@dataclass(frozen=True)
class Candidate:
    """A driftwise method, or one of the user's own scikit-learn estimators."""

    name: str
    model: Any

    @property
    def external(self) -> bool:
        return not isinstance(self.model, Method)

    def check_suits(self, task: Task) -> None:
        tags = getattr(getattr(self.model, "_final_estimator", self.model), "__sklearn_tags__", None)
        if self.external and tags is not None and tags().estimator_type not in (task.estimator_type, None):
            kind = type(self.model).__name__
            raise DriftwiseError(
                f"{kind} is not a {task.estimator_type}. Enter one that predicts {task.predicts}."
            )


def changed_settings(method: Method) -> dict[str, Any]:
    defaults = type(method)().get_params(deep=False)
    return {key: value for key, value in method.get_params(deep=False).items() if value != defaults[key]}


def candidates_for(methods: Methods) -> list[Candidate]:
    """The challengers in the order given, and then the usual approaches that are fitted at each origin."""
    candidates: dict[str, Candidate] = {}
    for given_name, item in _pairs(methods):
        if isinstance(item, str) and item in USUAL and given_name is None:
            continue
        model = _model(item)
        if given_name in USUAL or given_name in candidates:
            raise DriftwiseError(f"The name {given_name!r} is taken. Give that method another.")
        name = given_name or _name(model, {*candidates, *USUAL})
        candidates[name] = Candidate(name, model)
    return [
        *candidates.values(),
        *(Candidate(name, make_method(name)) for name in USUAL if name != TRAINED_ONCE),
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
    if isinstance(item, type) or not (hasattr(item, "fit") and hasattr(item, "predict")):
        raise DriftwiseError(
            f"Cannot enter {item!r}. Give a method's name, or an object such as LogisticRegression()."
        )
    return item


def _name(model: Any, taken: set[str]) -> str:
    if isinstance(model, Method):
        name = name_of(type(model))
        if name in taken and (settings := changed_settings(model)):
            name += f"({', '.join(f'{key}={value!r}' for key, value in settings.items())})"
    else:
        name = type(getattr(model, "_final_estimator", model)).__name__
    numbered = (f"{name}-{number}" for number in range(2, len(taken) + 2))
    return next(choice for choice in (name, *numbered) if choice not in taken)
