"""The records that a built-in method's state is made of."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from driftwise.methods.base import Method, State
from driftwise.methods.records import Added, Array, Evidence, Number, Record, Records, Settings, many, one

Link = Literal["identity", "log"]
METHOD, DENSE, TASK = one("method"), one("dense-encoder"), one("classification", "regression")
TRANSFORM = one(
    "time-as-column",
    "components",
    "kernel-features",
    "cycle-phases",
    "class-densities",
    "detrend",
    "hide-constrained",
    "even-classes",
    "last-features",
    "without-histories",
    "linear-score",
    "held-in",
)
PATHS, TARGET_MODEL = one("trajectories"), one("target-model")
_FLOW = {"span": Number, "p": Array, "q": Array, "push": Array, "glide": Array, "glides": bool}

# fmt: off
METHOD_RECORDS = Records({
    # The state of a built-in method has the fields of a "-state" record. A user's method decides its own.
    "method": Record(None, {"name": str, "settings": Settings, "state": Any}),
    "classification": Record("tasks.classification:Classification", {"n_outputs": int}),
    "regression": Record("tasks.regression:Regression", {"centre": Number, "scale": Number}),
    # Transforms.
    "dense-encoder": Record("features.dense:DenseEncoder", {
        "scaling": Literal["robust", "log", "standard", "none"], "numeric": Array, "centre": Array,
        "spread": Array, "flagged": Array, "indicator_column": Array, "indicator_code": Array,
        "knee": Array | None,
    }),
    "piecewise-linear": Record("features.transforms:PiecewiseLinearEncoding", {
        "column": Array, "low": Array, "high": Array,
    }),
    "time-as-column": Record("features.transforms:TimeAsColumn", {}),
    "hide-constrained": Record("features.transforms:HideConstrained", {}),
    "even-classes": Record("features.transforms:EvenClasses", {"power": Number}),
    "last-features": Record("features.transforms:LastFeatures", {"count": int}),
    "without-histories": Record("features.transforms:WithoutHistories", {}),
    "components": Record("features.transforms:Components", {"encoder": DENSE, "axes": Array}),
    "held-in": Record("features.transforms:HeldIn", {"ends": Array}),
    "linear-score": Record("methods.tabular.linear_score:LinearScore", {"model": one("pipeline")}),
    "kernel-features": Record("features.transforms:KernelFeatures", {
        "encoder": DENSE, "landmarks": Array, "precision": Number, "whitener": Array,
    }),
    "cycle-phases": Record("drift.series.phases:CyclePhases", {"lengths": tuple[Number, ...]}),
    # Drift.
    "drift-pipeline": Record("drift.maps.pipeline:DriftPipeline", {
        "alignment": one("alignment"), "terms": one("rule-terms", None),
        "label_shift": one("label-shift", None),
    }),
    "alignment": Record("drift.maps:Alignment", {
        "now": Number, "columns": Array, "centre": Array, "scale": Array, "basis": Array | None,
        "map": one("shift", "wander", "ageing", "flow", "turn", None),
    }),
    "shift": Record("drift.maps:Shift", {
        "span": Number, "rates": Array, "coefficients": Array, "used": Array,
    }),
    "wander": Record("drift.maps:Wander", {"level": one("level")}),
    "ageing": Record("drift.maps:Ageing", {
        "span": Number, "growth": Array, "velocity": Array, "pivot": Array, "compounding": bool,
    }),
    "flow": Record("drift.maps:Flow", _FLOW),
    "turn": Record("drift.maps:Turn", _FLOW),
    "rule-terms": Record("drift.maps.concept:RuleTerms", {
        "now": Number, "span": Number, "rates": Array, "encoder": DENSE, "directions": Array,
    }),
    "label-shift": Record("drift.maps.concept:LabelShift", {"path": one("curve", "level"), "learned": Array}),
    "curve": Record("drift.series:Curve", {"rates": Array, "coefficients": Array}),
    "level": Record("drift.series:Level", {"time": Array, "values": Array, "end": Number, "forecast": Array}),
    "class-densities": Record("drift.maps.mixture:ClassDensities", {
        "moving": bool, "columns": Array, "log_shares": Array, "centre": Array, "directions": Array,
        "counts": many(one("value-counts")), "classes": many(one("class-density")),
    }),
    "value-counts": Record("drift.maps.mixture:ValueCounts", {
        "column": int, "values": Array, "log_likelihood": Array,
    }),
    "class-density": Record("drift.maps.mixture:ClassDensity", {
        "label": int, "path": one("curve"), "shares": Array, "means": Array, "whiteners": Array,
    }),
    "warp": Record("drift.maps.warps:Warp", {"now": Number, "generator": Array, "tones": Array | None}),
    # The drift of a numeric target.
    "detrend": Record("drift.target.detrending:Detrend", {
        "link": Link | None, "additive": bool, "model": TARGET_MODEL,
    }),
    "target-model": Record("drift.target:TargetModel", {
        "link": Link, "terms": one("additive-terms"), "coefficients": Array, "intercept": Number,
        "spread": Number, "level": PATHS, "seasons": many(one("season")), "entities": many(one("varying")),
        "effects": many(one("varying")), "claims": Added(tuple[str, ...] | None, absent=None),
    }),
    "additive-terms": Record("features.additive:AdditiveTerms", {
        "crossing": one("crossing"), "encoder": DENSE, "ramps": one("piecewise-linear"), "pairs": Array,
    }),
    "crossing": Record("features.additive:Crossing", {"columns": tuple[int, ...], "codes": Array}),
    "trajectories": Record("drift.series.trajectories:Trajectories", {
        "time": Array, "values": Array, "error": Array, "slope": Array, "slope_error": Number, "jumps": Array,
    }),
    "season": Record("drift.target:Season", {"length": Number, "coefficients": Array}),
    "varying": Record("drift.target:Varying", {"column": int, "paths": PATHS}),
    # Learners, and blends of them.
    "boosted-trees": Record("methods.tabular.boosted_trees:BoostedTrees", {
        "baseline": Array, "outputs": Array, "tree_sizes": Array, "column": Array, "threshold": Array,
        "category_set": Array, "missing_left": Array, "left": Array, "right": Array, "value": Array,
        "left_categories": Array, "known_categories": Array,
    }),
    "complete-trees": Record("methods.tabular.complete_trees:CompleteTrees", {
        "binning": one("binning"), "baseline": Array, "outputs": Array, "feature": Array, "second": Array,
        "value": Array,
    }),
    "binning": Record("methods.tabular.binning:Binning", {
        "n_columns": int, "column": Array, "n_edges": Array, "edges": Array, "bins": Array,
    }),
    "network-inputs": Record("nn.inputs:Inputs", {
        "shape": tuple[int, ...], "dense": one("dense-encoder", None),
    }),
    "pipeline": Record("methods.ensemble:Pipeline", {
        "label": str, "learner": METHOD, "transforms": many(TRANSFORM), "task": TASK,
    }),
    "ensemble": Record("methods.ensemble:Ensemble", {
        "members": many(one("pipeline")), "weights": Array, "calibration": one("temperature", None),
        "out_of_time": one("out-of-time", None),
    }),
    "temperature": Record("tasks.probabilities:Temperature", {"value": Number}),
    "out-of-time": Record("validation.out_of_time:OutOfTime", {
        "task": TASK, "predictions": Array, "y": Array, "weight": Array, "period": Array, "origin": Array,
    }),
    "trees-state": Record(None, {"task": TASK, "trees": one("boosted-trees"), "chosen": Settings}),
    "quick-trees-state": Record(None, {"task": TASK, "trees": one("complete-trees"), "chosen": Settings}),
    "careful-trees-state": Record(None, {
        "task": TASK, "trees": one("boosted-trees"), "chosen": Settings, "statistics": one("binning"),
    }),
    "dated-trees-state": Record(None, {
        "task": TASK, "trees": one("boosted-trees"), "chosen": Settings, "calendar": one("cycle-phases"),
    }),
    "linear-state": Record(None, {"task": TASK, "encoder": DENSE, "coefficients": Array, "chosen": Settings}),
    "network-state": Record(None, {
        "task": TASK, "encoder": DENSE, "ramps": one("piecewise-linear", None), "layers": list[list[Array]],
    }),
    "neural-state": Record(None, {
        "task": TASK, "inputs": one("network-inputs"), "weights": dict[str, Array], "step": int,
        "planned_steps": int, "checkpoints": Evidence, "design": Added(Literal[1, 2], absent=1),
    }),
    "words-state": Record(None, {
        "task": TASK, "encoder": DENSE, "weights": Array, "baseline": Array,
        "shift": one("label-shift", None), "chosen": Settings,
    }),
    "sklearn-state": Record(None, {"task": TASK, "encoder": DENSE, "copy": one("array-copy")}),
    "array-copy": Record("methods.tabular.array_copy:ArrayCopy", {
        "baseline": Array, "coefficients": Array, "logits": bool, "roots": Array, "column": Array,
        "threshold": Array, "left": Array, "right": Array, "value": Array,
        "link": Added(Literal["exp", "logistic", "ramp"] | None, absent=None),
    }),
    "stack-state": Record(None, {
        "task": TASK, "readers": one("ensemble"), "learners": one("ensemble"), "outputs": Array,
    }),
    "groups-state": Record(None, {"members": one("ensemble"), "subject": str}),
    "particles-state": Record(None, {
        "columns": Array, "centre": Array, "scale": Array, "step": Number, "width": Number, "votes": Array,
        "times": Array, "paths": Array,
    }),
    "mixture-state": Record(None, {"densities": one("class-densities")}),
    "seasonal-state": Record(None, {"pipeline": one("pipeline"), "cycles": list[Number], "dated": bool}),
    "transport-state": Record(None, {
        "drift": one("drift-pipeline", "warp"), "ensemble": one("ensemble"), "chosen": Settings,
        "findings": list[str], "evidence": Evidence,
    }),
    "forecaster-state": Record(None, {
        "observed": one("panel"), "panel": one("panel"), "smoothed": Array, "known": one("known-ahead"),
        "usual": Array, "trees": one("pipeline", None), "weights": Array, "errors": one("error-model"),
        "newcomers": Added(Array, absent=np.zeros(0, np.uint64)),
        "units": Added(Array | None, absent=None), "drivers": Added(many(one("driver")), absent=[]),
        "traits": Added(one("traits", None), absent=None),
        "pretrained": Added(one("pretrained-forecasts", None), absent=None),
    }),
    "driver": Record("features.past.drivers:Driver", {"panel": one("panel"), "lead": int}),
    "traits": Record("methods.series.newcomers:Traits", {"columns": Array, "keys": Array, "values": Array}),
    "pretrained-forecasts": Record("methods.series.pretrained:PretrainedForecasts", {
        "revision": str, "sha256": str, "values": Array,
    }),
    "known-ahead": Record("methods.series.known_ahead:KnownAhead", {
        "columns": Array, "slopes": Array, "multiplies": bool, "keys": Array, "centres": Array,
        "states": Added(Array, absent=np.zeros((0, 3))), "closed": Added(Array, absent=np.zeros((0, 3))),
    }),
    "panel": Record("features.past.panel:Panel", {
        "keys": Array, "values": Array, "origin": int, "seasons": tuple[int, ...], "horizon": int,
        "floor": Number,
    }),
    "error-model": Record("methods.series.members:ErrorModel", {
        "size": one("pipeline"), "least": Number, "edges": Array, "shapes": Array,
        "power": Added(Number, absent=0.0),
    }),
    "auto-state": Record(None, {"ensemble": one("ensemble"), "notes": list[str], "evidence": Evidence}),
})
# fmt: on


@dataclass(kw_only=True)
class RecordedMethod(Method):
    """A method whose state is a record: each field is the attribute of that name plus `_`."""

    record: ClassVar[str]

    def get_state(self) -> State:
        names = METHOD_RECORDS[self.record].fields
        return METHOD_RECORDS.write(self.record, {name: getattr(self, f"{name}_") for name in names})

    def set_state(self, state: State) -> None:
        for name, value in METHOD_RECORDS.read(self.record, state).items():
            setattr(self, f"{name}_", value)
