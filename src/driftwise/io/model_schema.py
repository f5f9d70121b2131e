"""Format 2 of the model file: every record that it may hold, with its fields and their types.

This table, and no class, decides what is stored. A released field never changes: code that is reshaped maps
its own onto these, and a change of meaning takes a new record, or a new format and a migration.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Nested:
    """A field that holds a record of one of these kinds, or `many` of them. The kind None is null."""

    kinds: tuple[str | None, ...]
    many: bool = False


@dataclass(frozen=True)
class Added:
    """A field that older files lack. `absent` is what is read in its place, and means what they meant."""

    declared: Any
    absent: Any


def one(*kinds: str | None) -> Nested:
    return Nested(kinds)


def many(nested: Nested) -> Nested:
    return replace(nested, many=True)


Array = np.ndarray
Number = Annotated[float, Meta(ge=-1.79e308, le=1.79e308)]
Link = Literal["identity", "log"]
Names = tuple[str, ...]
Range = tuple[float, float]
Settings = dict[str, Any]
Evidence = list[dict[str, Any]]

METHOD, DENSE, TASK = one("method"), one("dense-encoder"), one("classification", "regression")
TRANSFORM = one(
    "time-as-column", "components", "kernel-features", "cycle-phases", "class-densities", "detrend"
)
PATHS, TARGET_MODEL = one("trajectories"), one("target-model")
_FLOW = {"span": Number, "p": Array, "q": Array, "push": Array, "glide": Array, "glides": bool}

# fmt: off
RECORDS: dict[str, dict[str, Any]] = {
    "model": {
        "settings": Settings, "schema": one("schema"), "task": TASK, "training": one("training"),
        "method": METHOD, "uncertainty": one("uncertainty", None),
        "upkeep": Added(one("upkeep", None), absent=None),
        "decision": Added(one("decision", None), absent=None),
    },
    "training": {
        "n_rows": int, "n_periods": int, "class_rows": tuple[int, ...], "horizon": int,
        "driftwise_version": str,
    },
    # The state of a built-in method has the fields of a "-state" record. A user's method decides its own.
    "method": {"name": str, "settings": Settings, "state": Any},

    # How input is read.
    "schema": {
        "inputs": Names, "named": bool, "separator": str | None, "time": Names, "clock": one("clock"),
        "rules": many(one("number-column", "category-column")), "left_out": dict[str, str],
        "target": one("class-labels", "numeric-target"),
        "image": one("image-column", None), "encoder": one("resnet-18", None),
        "derived": Added(many(one("date-column", "history-column", "text-column")), absent=[]),
        "sentences": Added(one("sentence-bert", None), absent=None),
        "target_name": Added(str | None, absent=None), "missing": Added(Names, absent=()),
        "sizes": Added(one("series-sizes", None), absent=None),
        "special_days": Added(tuple[Annotated[int, Meta(ge=1, le=11_246)], ...], absent=()),
    },
    "series-sizes": {"names": Names, "keys": Array, "logs": Array, "encoder": DENSE, "coefficients": Array},
    "clock": {
        "spelling": one("time-spelling", None), "unit": str, "width": Number, "origin": Number, "last": int,
        "slack": Number, "utc_offset": Number | None,
        "anchor": Added(tuple[int, int, int] | None, absent=None),
    },
    "time-spelling": {
        "dated": bool, "date_format": str | None, "decimal": str, "zone": str | None,
        "offsets": tuple[Number, ...],
    },
    "number-column": {
        "name": str, "decimal": str, "percent": bool, "typical": Number, "offset": Number, "scale": Number,
        "duration": bool, "mixed": bool, "plausible": Added(Range, absent=(-np.inf, np.inf)),
        "words": Added(Names, absent=()),
    },
    "category-column": {"name": str, "categories": Names, "partial": Added(bool, absent=False)},
    "date-column": {"name": str, "spelling": one("time-spelling"), "later": bool},
    "history-column": {
        "name": str, "keys": Array, "tracked": Array, "n_classes": int, "horizon": int,
        "ledger": one("ledger"),
    },
    "ledger": {
        "half_life": Number, "counts": Array, "sums": Array, "last": Array, "latest": Array, "level": Array,
    },
    "text-column": {"name": str, "vocabulary": one("vocabulary"), "common": Array, "axes": Array},
    "vocabulary": {"terms": Array, "runs": Array, "rarity": Array},
    "sentence-bert": {
        "weights": dict[str, Array], "tokenizer": str, "heads": int,
        "pooling": Added(Literal["mean", "cls", "max"], absent="mean"),
    },
    "image-column": {
        "name": str, "channels": int, "height": int, "width": int, "white": Number,
        "deep_whites": dict[str, Number], "turns_objects": bool, "crop": Number | None, "interpolation": str,
    },
    "resnet-18": {"weights": dict[str, Array]},
    "class-labels": {"labels": tuple[Any, ...], "dtype": str},
    "classification": {"n_outputs": int},
    "numeric-target": {
        "name": str | None, "low": Number, "high": Number, "bounds": Added(Range | None, absent=None),
    },
    "regression": {"centre": Number, "scale": Number},

    # Transforms.
    "dense-encoder": {
        "scaling": Literal["robust", "log", "standard", "none"], "numeric": Array, "centre": Array,
        "spread": Array, "flagged": Array, "indicator_column": Array, "indicator_code": Array,
        "knee": Array | None,
    },
    "piecewise-linear": {"column": Array, "low": Array, "high": Array},
    "time-as-column": {},
    "components": {"encoder": DENSE, "axes": Array},
    "kernel-features": {"encoder": DENSE, "landmarks": Array, "precision": Number, "whitener": Array},
    "cycle-phases": {"lengths": tuple[Number, ...]},

    # Drift.
    "drift-pipeline": {
        "alignment": one("alignment"), "terms": one("rule-terms", None),
        "label_shift": one("label-shift", None),
    },
    "alignment": {
        "now": Number, "columns": Array, "centre": Array, "scale": Array, "basis": Array | None,
        "map": one("shift", "wander", "ageing", "flow", "turn", None),
    },
    "shift": {"span": Number, "rates": Array, "coefficients": Array, "used": Array},
    "wander": {"level": one("level")},
    "ageing": {"span": Number, "growth": Array, "velocity": Array, "pivot": Array, "compounding": bool},
    "flow": _FLOW,
    "turn": _FLOW,
    "rule-terms": {"now": Number, "span": Number, "rates": Array, "encoder": DENSE, "directions": Array},
    "label-shift": {"path": one("curve", "level"), "learned": Array},
    "curve": {"rates": Array, "coefficients": Array},
    "level": {"time": Array, "values": Array, "end": Number, "forecast": Array},
    "class-densities": {
        "moving": bool, "columns": Array, "log_shares": Array, "centre": Array, "directions": Array,
        "counts": many(one("value-counts")), "classes": many(one("class-density")),
    },
    "value-counts": {"column": int, "values": Array, "log_likelihood": Array},
    "class-density": {
        "label": int, "path": one("curve"), "shares": Array, "means": Array, "whiteners": Array,
    },
    "warp": {"now": Number, "generator": Array, "tones": Array | None},

    # The drift of a numeric target, and the uncertainty of its predictions.
    "detrend": {"link": Link | None, "additive": bool, "model": TARGET_MODEL},
    "target-model": {
        "link": Link, "terms": one("additive-terms"), "coefficients": Array, "intercept": Number,
        "spread": Number, "level": PATHS, "seasons": many(one("season")), "entities": many(one("varying")),
        "effects": many(one("varying")),
    },
    "additive-terms": {
        "crossing": one("crossing"), "encoder": DENSE, "ramps": one("piecewise-linear"), "pairs": Array,
    },
    "crossing": {"columns": tuple[int, ...], "codes": Array},
    "trajectories": {
        "time": Array, "values": Array, "error": Array, "slope": Array, "slope_error": Number, "jumps": Array,
    },
    "season": {"length": Number, "coefficients": Array},
    "varying": {"column": int, "paths": PATHS},
    "uncertainty": {
        "drift": TARGET_MODEL, "spread": one("spread"), "intervals": one("intervals"),
        "bounds": one("bounds"), "newest": int, "widening": Added(Number, absent=1.0),
        "zeros": Added(one("zeros", None), absent=None),
    },
    "zeros": {"chance": one("pipeline"), "negative": Number, "least": Number, "most": Number},
    "spread": {
        "power": Number, "floor": Number, "size": TARGET_MODEL, "sides": many(one("pipeline")),
        "most": Added(float, absent=np.inf),
    },
    "intervals": {"scores": Array, "excess": Number, "steps": Number},
    "bounds": {"low": float, "high": float},

    # Life after fit.
    "decision": {"positive": int, "threshold": Number, "goal": one("goal")},
    "goal": {"cost": tuple[Number, Number] | None, "recall": Number | None, "precision": Number | None},
    "upkeep": {
        "background": one("background"), "importances": one("importances"), "profile": one("profile"),
        "seen": one("seen-rows"), "backtested": one("out-of-time", None), "newest": int, "n_updated": int,
        "memory": one("memory", None), "adaptation": one("adaptation", None),
    },
    "background": {"x": Array, "days": Array | None, "image": Array | None},
    "importances": {"sizes": Array, "starts": Array, "shares": Array},
    "profile": {
        "usual_deviation": Array, "time": Array, "counts": Array, "means": Array, "variance": Array,
        "skew": Array, "wobble": Array, "block_length": Number, "tick": Number, "novelty": Array,
        "partners": one("partners"),
    },
    "partners": {"pairs": Array, "correlation": Array},
    "seen-rows": {"prints": Array, "times": Array, "before": float, "timed": bool},
    "memory": {
        "x": Array, "time": Array, "days": Array | None, "y": Array, "weight": Array, "members": Array,
        "matrices": list[list[Array]],
    },
    "adaptation": {
        "weights": Array, "steps": many(one("step")), "trust": Number, "newest": int, "span": int,
        "evidence": Evidence, "tested": one("out-of-time"),
    },
    "step": {
        "correction": one("level-change", "recalibration", "linear-correction", "forest-correction"),
        "share": Number,
    },
    "level-change": {"moving": bool, "weights": Array, "middle": Number, "reach": Number},
    "recalibration": {"centre": Array, "stretch": Number},
    "linear-correction": {
        "curved": bool, "encoder": one("dense-encoder", None), "kernel": one("kernel-features", None),
        "weights": Array,
    },
    "forest-correction": {"calendar": one("cycle-phases"), "forest": one("array-copy")},

    # Learners, and blends of them.
    "boosted-trees": {
        "baseline": Array, "outputs": Array, "tree_sizes": Array, "column": Array, "threshold": Array,
        "category_set": Array, "missing_left": Array, "left": Array, "right": Array, "value": Array,
        "left_categories": Array, "known_categories": Array,
    },
    "complete-trees": {
        "binning": one("binning"), "baseline": Array, "outputs": Array, "feature": Array, "second": Array,
        "value": Array,
    },
    "binning": {"n_columns": int, "column": Array, "n_edges": Array, "edges": Array, "bins": Array},
    "network-inputs": {"shape": tuple[int, ...], "dense": one("dense-encoder", None)},
    "pipeline": {"label": str, "learner": METHOD, "transforms": many(TRANSFORM), "task": TASK},
    "ensemble": {
        "members": many(one("pipeline")), "weights": Array, "calibration": one("temperature", None),
        "out_of_time": one("out-of-time", None),
    },
    "temperature": {"value": Number},
    "out-of-time": {
        "task": TASK, "predictions": Array, "y": Array, "weight": Array, "period": Array, "origin": Array,
    },
    "trees-state": {"task": TASK, "trees": one("boosted-trees"), "chosen": Settings},
    "quick-trees-state": {"task": TASK, "trees": one("complete-trees"), "chosen": Settings},
    "dated-trees-state": {
        "task": TASK, "trees": one("boosted-trees"), "chosen": Settings, "calendar": one("cycle-phases"),
    },
    "linear-state": {"task": TASK, "encoder": DENSE, "coefficients": Array, "chosen": Settings},
    "network-state": {
        "task": TASK, "encoder": DENSE, "ramps": one("piecewise-linear", None), "layers": list[list[Array]],
    },
    "neural-state": {
        "task": TASK, "inputs": one("network-inputs"), "weights": dict[str, Array], "step": int,
        "planned_steps": int, "checkpoints": Evidence, "design": Added(Literal[1, 2], absent=1),
    },
    "words-state": {
        "task": TASK, "encoder": DENSE, "weights": Array, "baseline": Array,
        "shift": one("label-shift", None), "chosen": Settings,
    },
    "sklearn-state": {"task": TASK, "encoder": DENSE, "copy": one("array-copy")},
    "array-copy": {
        "baseline": Array, "coefficients": Array, "logits": bool, "roots": Array, "column": Array,
        "threshold": Array, "left": Array, "right": Array, "value": Array,
        "link": Added(Literal["exp", "logistic", "ramp"] | None, absent=None),
    },
    "stack-state": {"task": TASK, "readers": one("ensemble"), "learners": one("ensemble"), "outputs": Array},
    "groups-state": {"members": one("ensemble"), "subject": str},
    "mixture-state": {"densities": one("class-densities")},
    "seasonal-state": {"pipeline": one("pipeline"), "cycles": list[Number], "dated": bool},
    "transport-state": {
        "drift": one("drift-pipeline", "warp"), "ensemble": one("ensemble"), "chosen": Settings,
        "findings": list[str], "evidence": Evidence,
    },
    "auto-state": {"ensemble": one("ensemble"), "notes": list[str], "evidence": Evidence},
}
# fmt: on
