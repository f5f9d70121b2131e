"""A model as an MLflow pyfunc. The folder holds the model's file and driftwise's code, and no pickle."""

import os
import re
import tempfile
import warnings
from functools import cache
from importlib.metadata import requires
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError, suggest
from driftwise.features.cells.number import NumberEncoder
from driftwise.methods.registry import SHIPPED
from driftwise.model import Model
from driftwise.model.description import describe
from driftwise.model.events import with_own_events
from driftwise.model.outputs import Outputs
from driftwise.store import load_model, save_model

# A signature has no null, so these stand for what is not asked for.
_PARAMS: dict[str, Any] = {"coverage": 0.0, "quantiles": "", "reasons": 0, "reasons_for": ""}


class Pyfunc:
    """It gives the columns that `driftwise predict` adds. Each row brings its own events, as lists."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        from mlflow.exceptions import MlflowException

        schema = self.model.schema
        try:
            table = schema.plan.aligned(model_input)
            _refuse_rounded_codes(self.model, table)
            table = with_own_events(schema, table, Spellings()) if schema.events.names else table
            return pd.DataFrame(
                _asked(params or {}).columns(self.model, self.model.rows(table), table), table.index
            )
        except DriftwiseError as error:
            raise MlflowException.invalid_parameter_value(error.message) from error


def _asked(params: dict[str, Any]) -> Outputs:
    for name in params.keys() - _PARAMS:
        raise DriftwiseError(f"There is no parameter {name!r}. {suggest(name, _PARAMS)}")
    given = {name: value for name, value in params.items() if not np.array_equal(value, _PARAMS[name])}
    return Outputs(towards=given.pop("reasons_for", None), **given)


def _refuse_rounded_codes(model: Model, table: Table) -> None:
    """Beside a null, MLflow's reader of JSON makes floats of the other rows' whole numbers."""
    for name, kind in _input_types(model).items():
        if (
            kind == "string"
            and name not in model.schema.plan.time
            and (at := table.position(name)) is not None
        ):
            cells = table.column(at)
            if (
                pa.types.is_floating(cells.type)
                and cells.null_count
                and (pc.max(pc.abs(cells)).as_py() or 0) >= 2**53
            ):
                raise DriftwiseError(
                    f"The long codes in column {name!r} have lost digits. Send them as text."
                )


def _load_pyfunc(path: str) -> Pyfunc:
    """MLflow calls this by its name."""
    _leave_checks_to_the_model()
    return Pyfunc(load_model(path))


@cache
def _leave_checks_to_the_model() -> None:
    """MLflow would refuse 3 for a double and a category for a string, and has no setting against that."""
    import mlflow.pyfunc

    def check(data: Any, params: Any, *more: Any, **named: Any) -> Any:
        ours = any(isinstance(one, str) and one == __name__ for one in (*more, *named.values()))
        return (data, params) if ours else usual(data, params, *more, **named)

    usual: Any = getattr(mlflow.pyfunc, "_validate_prediction_input", None)
    mlflow.pyfunc._validate_prediction_input = check


def save_pyfunc(model: Model, folder: str | os.PathLike[str]) -> None:
    try:
        import mlflow.pyfunc
    except ImportError as error:
        raise DriftwiseError("MLflow is an extra: in a checkout, pip install '.[mlflow]'.") from error
    target = Path(folder).resolve()
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise DriftwiseError(f"The output {folder} exists. Choose another path, or delete it first.")
    if model.schema.image or model.method.name not in SHIPPED or not model.schema.plan.named:
        raise DriftwiseError(
            "Only a built-in method on a table with named columns can be exported. Serve this model from "
            "your own service, with `load`."
        )
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=target.parent, prefix=".export") as scratch,
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", ".*input example")  # it would put a training row in the folder
            save_model(model, file := Path(scratch, "model.dw"))
            mlflow.pyfunc.save_model(
                draft := str(Path(scratch, "model")),
                loader_module=__name__,
                data_path=str(file),
                code_paths=[str(Path(__file__).parents[1])],
                signature=_signature(model),
                metadata=_settings_and_scores(model),
                pip_requirements=_requirements(model),
            )
            mode = file.stat().st_mode & 0o666
            Path(draft).chmod(mode | (mode & 0o444) >> 2)  # no more open than the model's file
            Path(draft).replace(target)
    except OSError as error:
        raise DriftwiseError(f"Cannot write {folder}: {error.strerror}. Choose another path.") from error


def _settings_and_scores(model: Model) -> dict[str, str]:
    """Flat text, as the registry's tags are."""
    about, settings = describe(model), model.settings.plain()
    found = {name: about[name] for name in ("target", "method", "n_rows", "first_period", "last_period")}
    found |= {f"settings.{name}": value for name, value in settings.items() if value not in (None, [], False)}
    found |= {
        f"settings.method.{name}": value for name, value in about["settings"].items() if value is not None
    }
    found |= {f"scores.{name}": f"{value:.6g}" for name, value in about["scores"].items()}
    return {name: str(value) for name, value in found.items()}


def _input_types(model: Model) -> dict[str, str]:
    """Whole numbers are doubles too, since any may be null. Codes and keys are text, to keep every digit."""
    schema = model.schema
    numbers = {
        one.name
        for one in schema.encoders
        if isinstance(one, NumberEncoder) and not (one.describe() or one.words or one.spelled)
    }
    numbers -= {*schema.plan.keys, *schema.events.keys, *(one.name for one in schema.derived)}
    for name, _, code in (one.rpartition("=") for one in schema.plan.missing):
        if not re.fullmatch(r"[-+]?[\d.]+", code):
            numbers = {one for one in numbers if name and one.casefold() != name.casefold()}
    if (
        (spelling := schema.plan.clock.spelling)
        and spelling.date_format == "number"
        and spelling.decimal == "."
    ):
        numbers |= set(schema.plan.time)
    return {name: "double" if name in numbers else "string" for name in (*schema.plan.time, *schema.needed)}


def _signature(model: Model) -> Any:
    from mlflow.models import ModelSignature, infer_signature
    from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

    kinds = _input_types(model) | {one.name: AnyType() for one in model.schema.events.encoders}
    inputs = [ColSpec(kind, name) for name, kind in kinds.items()]
    outputs = pd.DataFrame(Outputs().columns(model, model.schema.trial_rows()))
    types = {float: "double", int: "long", str: "string"}
    params = ParamSchema([ParamSpec(name, types[type(none)], none) for name, none in _PARAMS.items()])
    return ModelSignature(Schema(inputs), infer_signature(outputs).inputs, params)


def _requirements(model: Model) -> list[str]:
    """driftwise itself is not among them, since the folder holds it."""
    needed = [
        one
        for one in requires("driftwise") or []
        if ";" not in one and (model.needs_torch or not one.startswith("torch"))
    ]
    return needed + ["transformers>=5.2"] * bool(model.schema.sentences)
