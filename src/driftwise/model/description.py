"""What a model is, what it learned from and what it found, as plain data."""

import re
from dataclasses import asdict, astuple
from typing import Any

import numpy as np
import pandas as pd

from driftwise.data.calendar import day_name
from driftwise.drift.target.findings import Names, describe_spread, describe_target
from driftwise.features.schema import Schema
from driftwise.methods.records import plain_settings
from driftwise.methods.transport.findings import NO_DRIFT
from driftwise.model import Model, named_method
from driftwise.model.explain import importance_history, importance_series
from driftwise.tasks.review import SHARES_FLAGGED
from driftwise.wording import listed

_UNNAMED = "the target"
_SERIES_MEMBERS = (
    "exponential smoothing",
    "trees on their lags",
    "the table's model",
    "their last season",
    "Chronos-2",
)


def describe(model: Model) -> dict[str, Any]:
    schema, clock, method = model.schema, model.schema.plan.clock, named_method(model)
    return {
        "task": model.task.name,
        "target": schema.plan.target_name,
        "method": method.name,
        "settings": plain_settings(method),
        "classes": schema.plan.target.classes.tolist(),
        "time": ",".join(schema.plan.time) or None,
        "date_format": clock.settings()["date_format"],
        "timezone": model.settings.timezone and clock.spelling and clock.spelling.zone,
        "period": clock.describe(),
        "first_period": clock.label(0),
        "last_period": clock.label(clock.last),
        **asdict(model.training),
        **_columns(schema),
        "encoder": model.settings.plain()["encoder"] or (schema.image_encoder and schema.image_encoder.name),
        "findings": method.findings(),
        "evidence": method.evidence(),
        "sampled": schema.plan.sampled_until is not None,
        "labels": schema.plan.timing.describe(clock),
        "monotone": _monotone(model),
        "private": model.private_parts,
        **_reference_data(model),
        **(_of_numbers if model.uncertainty else _of_classes)(model),
    }


def _columns(schema: Schema) -> dict[str, Any]:
    own = [one for one in schema.encoders if one.name not in schema.events.names]
    return {
        "numeric_columns": [one.name for one in own if not one.columns[0].categorical],
        "categorical_columns": [one.name for one in own if one.columns[0].categorical],
        "column_notes": {one.name: one.describe() for one in own if one.describe()},
        "events": {one.name: one.describe() for one in schema.events.encoders},
        "inclusive_events": [one.name for one in schema.events.encoders if one.rule.inclusive],
        "event_columns": [name for name in schema.used if name in schema.events.names],
        **{
            f"{kind}_columns": {one.name: one.describe() for one in schema.derived if one.kind == kind}
            for kind in ("date", "entity", "text")
        },
        "series": (series := schema.plan.series or schema.sizes) and series.describe(),
        "series_columns": series and list(series.key.names),
        "past_only": [one.name for one in schema.past_only],
        "holidays": schema.holidays and schema.holidays.calendar,
        "special_days": [*map(day_name, schema.special_days)],
        "left_out": {
            name: schema.plan.left_out[name]
            for name in schema.given
            if name in schema.plan.left_out and name not in schema.events.keys
        },
        "image": schema.image and schema.image.describe(),
    }


def _monotone(model: Model) -> str | None:
    positive, schema = model.positive, model.schema
    subject = (
        "the prediction" if positive is None else f"the chance of {schema.plan.target.classes[positive]}"
    )
    ways = {"falls": 1 if positive != 0 else -1, "rises": -1 if positive != 0 else 1}
    named = {
        way: [name for name, own in schema.plan.directions.items() if own == sign]
        for way, sign in ways.items()
    }
    said = [f"never {way} with {listed(names, 50)}" for way, names in named.items() if names]
    return f"{subject} {', and '.join(said)}" if said else None


def _reference_data(model: Model) -> dict[str, Any]:
    if (reference := model.reference) is None:
        return {"importances": {}, "importance_history": {}, "updates": None, "scores": {}, "cut_offs": []}
    label, evidence = (
        model.schema.plan.clock.label,
        reference.adaptation.evidence if reference.adaptation else [],
    )
    updates = {
        "n_rows": reference.n_updated,
        "last_period": label(reference.newest),
        "covers": label(model.last_period_covered),
        "parts": {str(row["part"]): float(row["share"]) for row in evidence},
    }
    return {
        "importances": importance_series(model.schema, reference.importances).to_dict(),
        "importance_history": importance_history(model.schema, reference.importances).to_dict("index"),
        "scores": reference.later.overall if reference.later else {},
        "cut_offs": deployed_cut_offs(model).to_dict("records"),
        "updates": updates if reference.n_updated else None,
    }


def deployed_cut_offs(model: Model) -> pd.DataFrame:
    """The cut-offs are this model's own. What flagging so many would do comes from later periods."""
    reference, positive = model.reference, model.positive
    if (
        not (reference and reference.population and reference.later and reference.later.flagging)
        or positive is None
    ):
        return pd.DataFrame()
    found = pd.DataFrame(reference.later.flagging)
    found.insert(
        0, "cut_off", np.interp(found["flagged"], SHARES_FLAGGED, reference.population.cut_offs[:, positive])
    )
    return found


def _of_classes(model: Model) -> dict[str, Any]:
    decision = model.decision
    return {
        "positive": decision and model.schema.plan.target.classes.tolist()[decision.positive],
        "threshold": model.threshold,
        "threshold_for": decision.goal.describe() if decision and decision.goal.given else None,
    }


def _of_numbers(model: Model) -> dict[str, Any]:
    uncertainty = model.uncertainty
    assert uncertainty is not None
    names = names_of(model.schema, getattr(model.schema.plan.target, "name", None))
    drift = describe_target(uncertainty.drift, names)
    if drift and not (model.method.forecasts_level or model.series):
        drift.append(f"{model.method.name} does not forecast this drift; auto and transport do.")
    drift += describe_spread(uncertainty.spread.size, names)
    drift = ["T" + line[1:] if line.startswith(_UNNAMED) else line for line in drift]
    ends = model.stated_bounds.clip(np.array(astuple(uncertainty.bounds))).tolist()
    own = [line for line in model.method.findings() if line != NO_DRIFT]
    if model.series:
        shares = zip(_SERIES_MEMBERS, model.series.weights_, strict=True)
        members = listed([f"{name} {share:.0%}" for name, share in shares if share >= 0.005], 5)
        own = [re.sub("^Blends", "The table's model blends", line) for line in own]
        own.insert(0, f"Forecasts the series by {members}.")
    return {
        "range": [end if np.isfinite(end) else None for end in ends],
        "findings": [*(drift or [f"Found no drift in the level of {names.target}."]), *own],
    }


def names_of(schema: Schema, target: object) -> Names:
    return Names(
        target=_UNNAMED if target in (None, "") else str(target),
        columns=[column.name for column in schema.trial_rows().as_table().columns],  # images as pixels
        categories={one.name: getattr(one, "categories", ()) for one in schema.encoders},
        clock=schema.plan.clock,
        relative=schema.sizes is not None,
    )
