"""Format 4 of the model file: every record that it may hold, with its fields and their types.

Those of a method's state are in `methods/stored.py`, since a method writes its own.
"""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from driftwise.features.past.event_rule import Zone
from driftwise.methods.records import (
    Added,
    Array,
    Evidence,
    Number,
    Record,
    Records,
    Renamed,
    Settings,
    many,
    one,
)
from driftwise.methods.stored import DENSE, METHOD, METHOD_RECORDS, TARGET_MODEL, TASK
from driftwise.plan.findings import Certainty, Kind
from driftwise.plan.roles import Role

FORMAT_VERSION = 4
Names = tuple[str, ...]
Range = tuple[float, float]
Colour = tuple[Number, Number, Number]
Width = Annotated[int, Meta(ge=1, le=50_000)]

# fmt: off
_NONE_SEEN = {
    "record": "seen-groups", "groups": np.zeros((0, 5), np.int64), "sums": np.zeros(0, np.uint64),
    "prints": np.zeros(0, np.uint64),
}
RECORDS = Records(METHOD_RECORDS | {
    "model": Record(None, {
        "settings": Settings, "schema": one("schema"), "task": TASK, "training": one("training"),
        "method": METHOD, "uncertainty": one("uncertainty", None),
        "upkeep": Renamed(Added(one("upkeep", None), absent=None), "reference"),
        "decision": Added(one("decision", None), absent=None),
        "series": one("method", None),
    }),
    "training": Record("model:TrainingFacts", {
        "n_rows": int, "n_periods": int, "class_rows": tuple[int, ...], "horizon": int,
        "driftwise_version": str,
    }),
    # How input is read.
    "schema": Record("features.schema:Schema", {
        "plan": one("plan"), "rules": Renamed(many(one("number-column", "category-column")), "encoders"),
        "expanders": many(one("date-column", "text-column")), "histories": many(one("history-column")),
        "sizes": one("series-sizes", None), "image": one("image-column", None),
        "encoder": Renamed(one("image-encoder", None), "image_encoder"),
        "sentences": one("text-encoder", None), "events": one("event-columns"),
        "holidays": Added(one("holidays", None), absent=None),
        "past_only": Added(many(one("number-column")), absent=[]),
        "special_days": tuple[Annotated[int, Meta(ge=1, le=11_246)], ...],
    }),
    "plan": Record("plan.table_plan:TablePlan", {
        "inputs": Names, "named": bool, "separator": str | None, "missing": Names, "time": Names,
        "clock": one("clock"), "target": one("class-labels", "numeric-target"), "target_name": str | None,
        "timing": one("label-timing"), "id_name": str | None, "weight_name": str | None,
        "roles": dict[str, Role], "keys": Names, "entities": many(one("key")), "sized_by": one("key", None),
        "series": one("series-index", None), "findings": many(one("finding")),
        "directions": dict[str, Literal[-1, 1]], "constants": dict[str, str],
        "sampled_until": Added(Number | None, absent=None),
    }),
    "holidays": Record("features.holidays:Holidays", {"calendar": str, "span": Number, "names": Names}),
    "key": Record("plan.keys:Key", {"names": Names, "exact": bool}),
    "finding": Record("plan.findings:Finding", {
        "kind": Kind, "column": str, "evidence": str, "certainty": Certainty, "option": str,
    }),
    "event-columns": Record("features.schema:EventColumns", {
        "encoders": many(one("event-log")), "names": Names,
    }),
    "event-log": Record("features.past.events:EventEncoder", {
        "source": str, "name": str, "row_key": Names, "key": Names, "exact": bool, "time": str,
        "spelling": one("time-spelling"), "rule": one("event-rule", "event-rule-3"), "order": str | None,
        "windows": tuple[Number, ...], "numbers": many(one("number-column")),
        "categories": many(one("category-column")), "common": tuple[tuple[str, float], ...], "varied": Names,
        "start": Number, "n_entities": int, "matched": Number, "tied": bool,
    }),
    "event-rule": Record("features.past.event_rule:EventRule", {
        "inclusive": bool, "lead": Annotated[int, Meta(ge=0, le=20_000)], "zone_stated": bool,
        "events_zone": Zone, "bare_dates": Number, "rows_by_day": bool,
    }),
    "event-rule-3": Record("store.format_3:EventRuleOfFormat3", {"lag": Number}),
    "label-timing": Record("plan.label_timing:LabelTiming", {
        "delay": str | Number | None, "known_at": str | None, "maturity": Number, "now": Number | None,
        "unlabelled": Number,
    }),
    "series-sizes": Record("features.past.scale:SeriesSizes", {
        "key": one("key"), "keys": Array, "logs": Array, "encoder": DENSE, "coefficients": Array,
    }),
    "clock": Record("data.periods:Clock", {
        "spelling": one("time-spelling", None), "unit": str, "width": Number, "origin": Number, "last": int,
        "slack": Number, "utc_offset": Number | None,
        "anchor": Added(tuple[int, int, int] | None, absent=None),
    }),
    "time-spelling": Record("data.parsing.times:TimeSpelling", {
        "dated": bool, "date_format": str | None, "decimal": str, "zone": str | None,
        "offsets": tuple[Number, ...],
    }),
    "number-column": Record("features.cells.number:NumberEncoder", {
        "name": str, "decimal": str, "percent": bool, "typical": Number, "offset": Number, "scale": Number,
        "duration": bool, "mixed": bool, "plausible": Added(Range, absent=(-np.inf, np.inf)),
        "words": Added(Names, absent=()), "spelled": Added(bool, absent=False),
    }),
    "category-column": Record("features.cells.category:CategoryEncoder", {
        "name": str, "categories": Names, "partial": Added(bool, absent=False),
        "exact": Added(bool, absent=False),
    }),
    "date-column": Record("features.cells.date:DateEncoder", {
        "name": str, "spelling": one("time-spelling"), "later": bool,
    }),
    "history-column": Record("features.past.history:HistoryEncoder", {
        "key": one("key"), "keys": Array, "tracked": Array, "n_classes": int, "horizon": int,
        "ledger": Renamed(one("ledger"), "history"),
    }),
    "ledger": Record("features.past.history:EntityHistory", {
        "half_life": Number, "counts": Array, "sums": Array, "last": Array, "latest": Array, "level": Array,
    }),
    "text-column": Record("features.cells.text:TextEncoder", {
        "name": str, "vocabulary": one("vocabulary"), "common": Array, "axes": Array,
    }),
    "vocabulary": Record("features.cells.text:Vocabulary", {"terms": Array, "runs": Array, "rarity": Array}),
    "network": Record("nn.pretrained:FrozenNetwork", {"config": str, "weights": dict[str, Array]}),
    "text-encoder": Record("nn.sentences:PretrainedSentences", {
        "network": one("network"), "tokenizer": str, "width": Width, "pooling": Literal["mean", "cls", "max"],
    }),
    "image-column": Record("features.image_column:ImageColumn", {
        "name": str, "channels": int, "height": int, "width": int, "white": Number,
        "deep_whites": dict[str, Number], "turns_objects": bool, "crop": Number | None, "interpolation": str,
    }),
    "image-encoder": Record("nn.photographs:PretrainedImages", {
        "network": one("network"), "name": str, "side": int, "width": Width, "mean": Colour,
        "deviation": Colour, "blocks": tuple[int, ...],
    }),
    "class-labels": Record("tasks.labels:ClassLabels", {"labels": tuple[Any, ...], "dtype": str}),
    "numeric-target": Record("tasks.numeric_target:NumericTarget", {
        "name": str | None, "low": Number, "high": Number, "bounds": Added(Range | None, absent=None),
    }),
    # The uncertainty of numbers.
    "uncertainty": Record("model.uncertainty:Uncertainty", {
        "drift": TARGET_MODEL, "spread": one("spread"), "intervals": one("intervals"),
        "bounds": one("bounds"), "newest": int, "widening": Added(Number, absent=1.0),
        "zeros": Added(one("zeros", None), absent=None),
    }),
    "zeros": Record("model.uncertainty:Zeros", {
        "chance": one("pipeline"), "negative": Number, "least": Number, "most": Number,
    }),
    "spread": Record("model.uncertainty:Spread", {
        "power": Number, "floor": Number, "size": TARGET_MODEL, "sides": many(one("pipeline")),
        "most": Added(float, absent=np.inf),
    }),
    "intervals": Record("model.intervals:Intervals", {
        "scores": Array, "excess": Number, "steps": Number, "margin": Added(Number, absent=1.0),
    }),
    "bounds": Record("model.intervals:Bounds", {"low": float, "high": float}),
    # Series.
    "series-index": Record("plan.series:SeriesIndex", {
        "key": one("key"), "grid": one("grid"), "seasons": tuple[int, ...], "keys": Array,
        "cells": dict[str, list[str | int | float | bool | None]],
        "offsets": Added(Array, absent=np.zeros(0)),
    }),
    "grid": Record("data.grid:Grid", {
        "unit": Literal["day", "month", "period"], "origin": Number, "width": Number, "day": int,
        "idle": tuple[int, ...], "later_days": Added(tuple[int, ...], absent=()),
        "weekdays": Added(tuple[int, ...], absent=()), "earlier": Added(bool, absent=False),
    }),
    # Decisions, and the reference data.
    "decision": Record("model.decisions:Decision", {
        "positive": int, "threshold": Number, "goal": one("goal"),
    }),
    "goal": Record("model.decisions:Goal", {
        "cost": tuple[Number, Number] | None, "recall": Number | None, "precision": Number | None,
    }),
    "upkeep": Record("model.reference:ReferenceData", {
        "background": one("background"), "importances": one("importances"), "profile": one("profile"),
        "seen": Renamed(one("seen-rows", None), "labelled_prints"), "backtested": one("out-of-time", None),
        "newest": int, "n_updated": int, "memory": one("memory", None), "adaptation": one("adaptation", None),
        "groups": Renamed(Added(one("seen-groups"), absent=_NONE_SEEN), "seen"),
        "scores": Added(one("profile", None), absent=None), "now": Added(Number | None, absent=None),
        "previous": Added(one("adaptation", None), absent=None),
        "population": Added(one("population", None), absent=None),
        "later": Added(one("later-scores", None), absent=None), "undersampled": Added(bool, absent=False),
    }),
    "later-scores": Record("model.later_scores:LaterScores", {
        "scores": dict[str, Array], "calibration": dict[str, Array], "flagging": dict[str, Array],
    }),
    "population": Record("model.monitor.population:Population", {
        "quantiles": Array, "counts": Array, "score_quantiles": Array, "score_counts": Array,
        "past_counts": Array, "past_times": Array, "cut_offs": Array, "ranges": Array, "score_means": Array,
    }),
    "background": Record("model.explain.attribution:Background", {
        "x": Array, "days": Array | None, "image": Array | None,
    }),
    "importances": Record("model.explain:Importances", {"sizes": Array, "starts": Array, "shares": Array}),
    "profile": Record("model.monitor.profile:Profile", {
        "usual_deviation": Array, "time": Array, "counts": Array, "means": Array, "variance": Array,
        "skew": Array, "wobble": Renamed(Array, "variability"), "block_length": Number, "tick": Number,
        "novelty": Array, "partners": Renamed(one("partners"), "correlated"),
        "peaks": Added(Array | None, absent=None), "calendar": Added(dict[str, str], absent={}),
    }),
    "partners": Record("model.monitor.profile:CorrelatedColumns", {"pairs": Array, "correlation": Array}),
    "seen-groups": Record("model.update.seen:SeenRows", {"groups": Array, "sums": Array, "prints": Array}),
    "seen-rows": Record("model.update.seen:LabelledPrints", {
        "prints": Array, "times": Array, "before": float, "timed": bool,
    }),
    "memory": Record("model.update.memory:Memory", {
        "x": Array, "time": Array, "days": Array | None, "y": Array, "weight": Array, "members": Array,
        "matrices": list[list[Array]], "prints": Added(Array | None, absent=None),
    }),
    "adaptation": Record("model.update:Adaptation", {
        "weights": Array, "steps": many(one("step")), "trust": Number, "newest": int, "span": int,
        "evidence": Evidence, "tested": one("out-of-time", None),
    }),
    "step": Record("model.update:Step", {
        "correction": one("level-change", "recalibration", "linear-correction", "forest-correction"),
        "share": Number,
    }),
    "level-change": Record("model.update.corrections:LevelChange", {
        "moving": bool, "weights": Array, "middle": Number, "reach": Number,
    }),
    "recalibration": Record("model.update.corrections:Recalibration", {
        "centre": Array, "stretch": Renamed(Number, "gain"),
    }),
    "linear-correction": Record("model.update.corrections:LinearCorrection", {
        "curved": bool, "encoder": one("dense-encoder", None), "kernel": one("kernel-features", None),
        "weights": Array,
    }),
    "forest-correction": Record("model.update.corrections:ForestCorrection", {
        "calendar": one("cycle-phases"), "forest": one("array-copy"),
    }),
})
# fmt: on
