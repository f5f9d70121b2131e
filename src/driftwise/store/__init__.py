"""Saves a `Model`, and opens a model file, which may be a stranger's."""

import os
import warnings
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from driftwise.data.capacity import MOST_PERIODS
from driftwise.errors import DriftwiseError, ModelFileError, require
from driftwise.io.outputs import OPEN, OWNER_ONLY, mode_for_copies
from driftwise.methods import make_method
from driftwise.methods.registry import UnknownMethodError
from driftwise.methods.series.forecaster import Forecaster
from driftwise.model import Model, named_method
from driftwise.model.description import describe
from driftwise.model.outputs import Outputs
from driftwise.model.settings import FitSettings
from driftwise.store.model_file import damaged, read_model, write_model
from driftwise.store.records import RECORDS


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    content = RECORDS.write("model", vars(model) | {"settings": model.settings.plain()})
    write_model(path, content, model.file_mode & (OWNER_ONLY if model.private_parts else OPEN))


def load_model(path: str | os.PathLike[str]) -> Model:
    """It runs no code from the file."""
    content, version = read_model(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _restored(
                **RECORDS.read("model", content), format_version=version, file_mode=mode_for_copies(path)
            )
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


def _restored(settings: dict[str, Any], **parts: Any) -> Model:
    require(parts["series"] is None or isinstance(parts["series"], Forecaster), "the series")
    model = Model(settings=FitSettings(task=parts["task"].name, **settings), **parts)
    model = replace(model, settings=replace(model.settings, method=make_method(named_method(model))))
    schema, task, training = model.schema, model.task, model.training
    schema.check()
    n_classes = len(schema.plan.target.classes)
    require(
        len(training.class_rows) == n_classes and task.n_outputs == max(1, n_classes), "the number of classes"
    )
    require((model.uncertainty is None) == bool(n_classes), "its intervals")
    require(1 <= training.horizon <= MOST_PERIODS, "the horizon")
    # A model that cannot describe itself or score a row is refused now, and not halfway through a file.
    description = describe(model)
    msgspec.convert(
        (description["findings"], description["evidence"]), tuple[list[str], list[dict[Any, Any]]]
    )
    rows = schema.trial_rows()
    predictions = task.predictions_of(model.method, rows)
    require(len(predictions) == len(rows) and task.sound(predictions), "its predictions")
    outputs = Outputs().columns(model, rows)
    numbers = [column for column in outputs.values() if column.dtype.kind == "f"]
    require(np.isfinite(numbers).all(), "its intervals")
    if model.reference is not None:
        model.reference.check(schema, task, len(model.members.weights))
    return model
