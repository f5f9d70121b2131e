"""A model as an MLflow pyfunc. The folder holds the model's file and driftwise's code, and no pickle."""

import os
import tempfile
from importlib.metadata import requires
from pathlib import Path
from typing import Any

import pandas as pd

from driftwise.data.parsing.spellings import Spellings
from driftwise.errors import DriftwiseError
from driftwise.features.cells.number import NumberEncoder
from driftwise.methods.registry import SHIPPED
from driftwise.model import Model
from driftwise.model.events import with_own_events
from driftwise.model.scoring import output_columns
from driftwise.store import load_model, save_model


class Pyfunc:
    """It gives the columns that `driftwise predict` adds. Each row brings its own events, as lists."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        from mlflow.exceptions import MlflowException

        schema = self.model.schema
        try:
            # JSON leaves out a column whose cells are all null.
            rows = model_input.reindex(columns=[*_input_names(self.model)])
            rows = self.model.rows(
                with_own_events(schema, rows, Spellings()) if schema.events.names else rows
            )
            return pd.DataFrame(output_columns(self.model, rows), model_input.index)
        except DriftwiseError as error:
            raise MlflowException.invalid_parameter_value(error.message) from error


def _load_pyfunc(path: str) -> Pyfunc:
    """MLflow calls this by its name."""
    return Pyfunc(load_model(path))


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
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".export") as scratch:
            save_model(model, file := Path(scratch, "model.dw"))
            mlflow.pyfunc.save_model(
                draft := str(Path(scratch, "model")),
                loader_module=__name__,
                data_path=str(file),
                code_paths=[str(Path(__file__).parents[1])],
                signature=_signature(model),
                pip_requirements=_requirements(model),
            )
            mode = file.stat().st_mode & 0o666
            Path(draft).chmod(mode | (mode & 0o444) >> 2)  # no more open than the model's file
            Path(draft).replace(target)
    except OSError as error:
        raise DriftwiseError(f"Cannot write {folder}: {error.strerror}. Choose another path.") from error


def _input_names(model: Model) -> list[str]:
    schema = model.schema
    return [
        *dict.fromkeys([*schema.plan.time, *schema.needed, *(one.name for one in schema.events.encoders)])
    ]


def _signature(model: Model) -> Any:
    from mlflow.models import ModelSignature, infer_signature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    # MLflow refuses whole numbers for a double, so only a column that is known to have fractions is one.
    schema, fractional = model.schema, set[str]()
    for at, encoder in enumerate(schema.encoders):
        if (
            isinstance(encoder, NumberEncoder)
            and not (encoder.duration or encoder.percent)
            and model.reference
        ):
            typical = model.reference.background.x[:, at] * encoder.scale + encoder.offset
            fractional |= {encoder.name} if (typical % 1 > 0).any() else set()
    inputs = [ColSpec("double" if name in fractional else AnyType(), name) for name in _input_names(model)]
    outputs = pd.DataFrame(output_columns(model, model.schema.trial_rows()))
    return ModelSignature(Schema(inputs), infer_signature(outputs).inputs)


def _requirements(model: Model) -> list[str]:
    """driftwise itself is not among them, since the folder holds it."""
    schema, members = model.schema, getattr(getattr(model.method, "ensemble_", None), "members", ())
    learners = [model.method, *(member.learner for member in members)]
    neural = schema.sentences or any(hasattr(one, "net_") for one in learners)
    needed = [
        one
        for one in requires("driftwise") or []
        if ";" not in one and (neural or not one.startswith("torch"))
    ]
    return needed + ["transformers>=5"] * bool(schema.sentences)
