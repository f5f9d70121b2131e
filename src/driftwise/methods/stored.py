"""Fitted objects as the records of the model file's schema, and back."""

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any, ClassVar

import msgspec

from driftwise.errors import require
from driftwise.io.model_schema import RECORDS, Added, Nested
from driftwise.methods.base import Method, State
from driftwise.methods.registry import name_of, stored_class

# The class that stands for each record today. It has the record's fields as attributes and as arguments.
_CLASSES = {
    "training": "methods.stored:TrainingFacts",
    "schema": "features.schema:Schema",
    "series-sizes": "features.series_sizes:SeriesSizes",
    "zeros": "methods.uncertainty:Zeros",
    "clock": "data.periods:Clock",
    "time-spelling": "data.parsing.times:TimeSpelling",
    "number-column": "features.number_column:NumberEncoder",
    "category-column": "features.category_column:CategoryEncoder",
    "date-column": "features.date_column:DateEncoder",
    "history-column": "features.history_column:HistoryEncoder",
    "ledger": "features.ledger:Ledger",
    "text-column": "features.text_column:TextEncoder",
    "vocabulary": "features.vocabulary:Vocabulary",
    "sentence-bert": "nn.sentences:PretrainedSentences",
    "image-column": "features.image_column:ImageRule",
    "resnet-18": "nn.pretrained:PretrainedEncoder",
    "class-labels": "tasks.labels:ClassLabels",
    "classification": "tasks.classification:Classification",
    "dense-encoder": "features.dense:DenseEncoder",
    "piecewise-linear": "features.piecewise_linear:PiecewiseLinearEncoding",
    "time-as-column": "features.transforms:TimeAsColumn",
    "components": "features.transforms:Components",
    "kernel-features": "features.kernel:KernelFeatures",
    "cycle-phases": "drift.phases:CyclePhases",
    "drift-pipeline": "drift.pipeline:DriftPipeline",
    "alignment": "drift.alignment:Alignment",
    **{name: f"drift.maps:{name.title()}" for name in ("shift", "wander", "ageing", "flow", "turn")},
    "rule-terms": "drift.rules:RuleTerms",
    "label-shift": "drift.rules:LabelShift",
    "curve": "drift.forecasts:Curve",
    "level": "drift.forecasts:Level",
    "class-densities": "drift.mixture:ClassDensities",
    "value-counts": "drift.mixture:ValueCounts",
    "class-density": "drift.mixture:ClassDensity",
    "warp": "drift.warps:Warp",
    "numeric-target": "tasks.numeric_target:NumericTarget",
    "regression": "tasks.regression:Regression",
    "detrend": "drift.detrending:Detrend",
    "target-model": "drift.target_model:TargetModel",
    "season": "drift.target_model:Season",
    "varying": "drift.target_model:Varying",
    "additive-terms": "features.additive:AdditiveTerms",
    "crossing": "features.crossing:Crossing",
    "trajectories": "drift.trajectories:Trajectories",
    "uncertainty": "methods.uncertainty:Uncertainty",
    "spread": "methods.uncertainty:Spread",
    "intervals": "model_selection.intervals:Intervals",
    "bounds": "model_selection.intervals:Bounds",
    "boosted-trees": "methods.tabular.boosted_trees:BoostedTrees",
    "complete-trees": "methods.tabular.complete_trees:CompleteTrees",
    "binning": "methods.tabular.binning:Binning",
    "array-copy": "methods.tabular.array_copy:ArrayCopy",
    "network-inputs": "nn.inputs:Inputs",
    "pipeline": "methods.ensemble:Pipeline",
    "ensemble": "methods.ensemble:Ensemble",
    "temperature": "tasks.probabilities:Temperature",
    "decision": "model_selection.decisions:Decision",
    "goal": "model_selection.decisions:Goal",
    "upkeep": "lifecycle.upkeep:Upkeep",
    "background": "lifecycle.background:Background",
    "importances": "lifecycle.importances:Importances",
    "profile": "lifecycle.monitoring.profile:Profile",
    "partners": "lifecycle.monitoring.partners:Partners",
    "seen-rows": "lifecycle.updating.seen:SeenRows",
    "memory": "lifecycle.updating.memory:Memory",
    "adaptation": "lifecycle.updating.adaptation:Adaptation",
    "step": "lifecycle.updating.adaptation:Step",
    "level-change": "lifecycle.updating.corrections:LevelChange",
    "recalibration": "lifecycle.updating.corrections:Recalibration",
    "linear-correction": "lifecycle.updating.corrections:LinearCorrection",
    "forest-correction": "lifecycle.updating.corrections:ForestCorrection",
    "out-of-time": "model_selection.out_of_time:OutOfTime",
}
_KINDS = {f"driftwise.{home}": kind for kind, home in _CLASSES.items()}


@dataclass(frozen=True)
class TrainingFacts:
    """What a model was fitted on, and for."""

    n_rows: int
    n_periods: int
    class_rows: tuple[int, ...]
    horizon: int
    driftwise_version: str


@dataclass(kw_only=True)
class RecordedMethod(Method):
    """A method whose state is a record of the schema: each field is the attribute of that name plus `_`."""

    record: ClassVar[str]

    def get_state(self) -> State:
        return to_record(self.record, {name: getattr(self, f"{name}_") for name in RECORDS[self.record]})

    def set_state(self, state: State) -> None:
        for name, value in from_record(self.record, state).items():
            setattr(self, f"{name}_", value)


def plain_settings(method: Method) -> dict[str, Any]:
    """A method's settings, with any estimator of the user's among them as the text that shows it."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(plain, value))
        return " ".join(repr(value).split()) if hasattr(value, "fit") else value

    return {key: plain(value) for key, value in method.get_params(deep=False).items()}


def pack(method: Method) -> State:
    return {"name": name_of(type(method)), "settings": plain_settings(method), "state": method.get_state()}


def unpack(packed: State) -> Method:
    method = stored_class(packed["name"])(**packed["settings"])
    method.set_state(packed["state"])
    return method


def to_record(kind: str, values: dict[str, Any]) -> State:
    return {name: _written(values[name], declared) for name, declared in RECORDS[kind].items()}


def from_record(kind: str, record: State) -> dict[str, Any]:
    """The record's fields as objects. Raises if it is not as the schema declares."""
    fields = RECORDS[kind]
    record = {name: field.absent for name, field in fields.items() if isinstance(field, Added)} | record
    return {name: _read(record[name], declared) for name, declared in fields.items()}


def _written(value: Any, declared: Any) -> Any:
    if isinstance(declared, Added):
        return _written(value, declared.declared)
    if value is None or not isinstance(declared, Nested):
        return value
    if declared.many:
        return [_written(item, replace(declared, many=False)) for item in value]
    if isinstance(value, Method):
        return {"record": "method", **pack(value)}
    kind = _KINDS[f"{type(value).__module__}:{type(value).__name__}"]
    return {"record": kind, **to_record(kind, {name: getattr(value, name) for name in RECORDS[kind]})}


def _read(value: Any, declared: Any) -> Any:
    if isinstance(declared, Added):
        return _read(value, declared.declared)
    if not isinstance(declared, Nested):
        return msgspec.convert(value, declared)
    if declared.many:
        return tuple(_read(item, replace(declared, many=False)) for item in msgspec.convert(value, list))
    kind = None if value is None else value["record"]
    require(kind in declared.kinds, f"a record of the kind {kind!r}")
    if kind is None:
        return None
    fields = from_record(kind, value)
    return unpack(fields) if kind == "method" else resolve_name(f"driftwise.{_CLASSES[kind]}")(**fields)
