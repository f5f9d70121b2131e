"""Opens a model file, which may be a stranger's."""

import os
import warnings
from typing import Any

import msgspec
import numpy as np

from driftwise.data.capacity import MOST_PERIODS
from driftwise.errors import DriftwiseError, ModelFileError, require
from driftwise.estimators.base import EvolvingEstimator
from driftwise.estimators.classifier import EvolvingClassifier
from driftwise.estimators.regressor import EvolvingRegressor
from driftwise.io.model_file import damaged, read_model
from driftwise.lifecycle.updating.members import Members
from driftwise.methods import make_method
from driftwise.methods.registry import UnknownMethodError
from driftwise.methods.stored import from_record

ESTIMATORS: dict[str, type[EvolvingEstimator]] = {
    "classification": EvolvingClassifier,
    "regression": EvolvingRegressor,
}


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` or `driftwise fit` wrote. It runs no code from the file."""
    content, version = read_model(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            model = _restored(**from_record("model", content))
    except UnknownMethodError as error:
        raise ModelFileError(f"{path} {error}") from None
    except ImportError as error:
        raise DriftwiseError(
            f"{path} needs a package that cannot be imported here: {error}. The file is not at fault; "
            "install or repair that package."
        ) from error
    except Exception as error:  # whatever a stranger's numbers set off in a method
        reason = (
            str(error).split(". ")[0].rstrip(".") if isinstance(error, ValueError) else "its parts do not fit"
        )
        raise damaged(path, f"{reason:.200}") from error
    model.format_version_ = version
    return model


def _restored(settings: dict[str, Any], uncertainty: Any, upkeep: Any, decision: Any, **parts: Any) -> Any:
    model: Any = ESTIMATORS[parts["task"].name](make_method(parts["method"]), **settings).set_fitted(**parts)
    if uncertainty is not None:
        model.uncertainty_ = uncertainty
    model.upkeep_, model.decision_ = upkeep, decision
    schema, task, training = model.schema_, model.task_, model.training_
    schema.check()
    n_classes = len(schema.target.classes)
    require(
        len(training.class_rows) == n_classes and task.n_outputs == max(1, n_classes), "the number of classes"
    )
    require(1 <= training.horizon <= MOST_PERIODS, "the horizon")
    # A model that cannot describe itself or score a row is refused now, and not halfway through a file.
    description = model.describe()
    msgspec.convert(
        (description["findings"], description["evidence"]), tuple[list[str], list[dict[Any, Any]]]
    )
    rows = schema.trial_rows()
    predictions = task.predictions_of(model.method_, rows)
    require(len(predictions) == len(rows) and task.sound(predictions), "its predictions")
    numbers = [column for column in model.output_columns(rows).values() if column.dtype.kind == "f"]
    require(np.isfinite(numbers).all(), "its intervals")
    if upkeep is not None:
        upkeep.check(schema, task, len(Members(model.method_, task).weights))
    return model
