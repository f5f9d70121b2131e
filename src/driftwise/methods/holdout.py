"""What a fitted method predicted, or would have, for periods that it had not seen."""

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.errors import DriftwiseError
from driftwise.methods.base import Method
from driftwise.methods.ensemble import Pipeline
from driftwise.model_selection.origins import recent_folds
from driftwise.model_selection.out_of_time import OutOfTime
from driftwise.tasks import task_of

_MOST_ROWS = 150_000


def held_out(method: Method, data: Domains, context: Context, n_folds: int) -> OutOfTime | None:
    """The method's own record or, if it keeps none, that of fits before the newest folds of `data`."""
    if (found := method.out_of_time()) is not None:
        return found
    for past, newest in recent_folds(data.sample(_MOST_ROWS), context.horizon, n_folds):
        if len(past.periods) >= method.min_periods and context.seconds_left > 0:
            try:
                predictions = Pipeline("", method.tuned()).fitted(past, context.share(0.7)).predict(newest)
            except DriftwiseError:  # the older rows alone may be too few for it, though all were enough
                continue
            fold = OutOfTime.of(task_of(past), predictions[None], newest, past.period.max())
            found = fold if found is None else found.joined(fold)
    return found
