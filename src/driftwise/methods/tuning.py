"""Methods that make their choices on the newest periods, then refit on all of them."""

from dataclasses import replace
from typing import Any, Self

from sklearn.base import clone

from driftwise.methods import Context, Domains
from driftwise.methods.limits import check_settings
from driftwise.methods.stored import RecordedMethod
from driftwise.tasks import task_of
from driftwise.validation.folds import as_known_then, recent_folds

_MOST_HALVINGS = 8


class SelfTuningMethod(RecordedMethod):
    """Settings left as None are chosen by validation, and the choices are kept in `chosen_`."""

    def undecided(self) -> bool:
        raise NotImplementedError

    def choose(self, past: Domains, newest: Domains, context: Context) -> None:
        """Fill `chosen_` by the score on `newest`. With `context.validation`, end up fitted on `past`."""
        raise NotImplementedError

    def learn(self, data: Domains, context: Context) -> None:
        """Fit with the settings as they stand. One that nothing could choose is still None."""
        raise NotImplementedError

    def regime(self, data: Domains) -> int | None:
        """The period at which a new regime began, for a method that looks for one."""
        return None

    def fit(self, data: Domains, context: Context) -> Self:
        check_settings(self)
        self.task_ = task_of(data)
        self.chosen_: dict[str, Any] = {}
        if self.undecided():
            if context.validation is not None:
                self.choose(data, context.validation, context)
                return self
            for past, newest in recent_folds(data, context.horizon, regime=self.regime(data)):
                self.choose(*as_known_then(past, newest), context.share(0.6))
        self.learn(data, context)
        return self

    def setting(self, name: str) -> Any:
        return self.chosen_.get(name, getattr(self, name))

    def tuned(self) -> Self:
        return clone(self).set_params(**self.chosen_)


def favour_recent(data: Domains, half_life: float | None) -> Domains:
    """The rows with weights that halve every `half_life` periods, less those too old to matter."""
    if half_life is None:
        return data
    halvings = (data.period.max() - data.period) / half_life
    return replace(data, weight=data.weight * 0.5**halvings).take(halvings < _MOST_HALVINGS)
