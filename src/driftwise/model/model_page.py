"""The model's report: one page for a reviewer, made from the model alone."""

from typing import Any

import numpy as np
import pandas as pd

from driftwise.io.pages import Page
from driftwise.model import Model
from driftwise.model.description import deployed_cut_offs, describe
from driftwise.model.explain.effects import effect_of
from driftwise.model.later_scores import LaterScores
from driftwise.model.summary import COLUMN_FACTS, facts_of
from driftwise.report import charts, render_template
from driftwise.report.drawing import SOLID, SvgChart, to_svg
from driftwise.tasks import METRICS
from driftwise.tasks.review import cut_off_table
from driftwise.text_tables import TextTable, amount_cell, share_cell
from driftwise.wording import listed, shown

_MOST_EFFECTS, _MOST_PERIODS, _LEAST_IMPORTANCE = 6, 12, 0.01
_ROLES = {"numeric": "number", "categorical": "category", "date": "date", "entity": "entity", "text": "text"}


def model_page(model: Model) -> Page:
    about, later = describe(model), model.reference and model.reference.later
    output = (
        model.positive if model.positive is not None else int(np.argmin(model.training.class_rows or [0]))
    )
    label = None if model.uncertainty else shown(about["classes"][output])
    cuts = deployed_cut_offs(model)
    page = render_template(
        "model.html",
        about=about,
        target=about["target"] or "the target",
        subject="the prediction" if label is None else f"the chance of {label}",
        facts={name: fact for name, fact in facts_of(about).items() if name not in COLUMN_FACTS},
        columns=_columns(model, about),
        scores=_scores(model, later) if later else None,
        calibration=_calibration(model, later) if later else None,
        effects=_effects(model, about["importances"], output),
        cut_offs=cut_off_table(cuts, f"Cut-offs for {label}") if len(cuts) else None,
        limits=_limits(model, about),
    )
    return Page("Model", page)


def _columns(model: Model, about: dict[str, Any]) -> list[tuple[str, str, float | None]]:
    """Each one's name, role and importance."""
    plan = model.schema.plan
    roles: dict[str, list[str]] = {name: [] for name in (*plan.time, *model.schema.used, *plan.inputs)}
    for kind, role in _ROLES.items():
        for name in about[f"{kind}_columns"]:
            roles[name].append(role + (f" ({note})" if (note := about["column_notes"].get(name)) else ""))
    for names, role in (
        (plan.time, "the time"),
        (about["series_columns"] or (), "names a series"),
        (about["event_columns"], "made from events"),
        (model.schema.events.keys, "key of the events"),
        ([about["image"]["name"]] if about["image"] else (), "image"),
    ):
        for name in names:
            roles.setdefault(name, []).append(role)
    for name, why in plan.left_out.items():
        roles[name] = roles.get(name) or [f"not an input: {why}"]
    found = [(name, ", ".join(own), about["importances"].get(name)) for name, own in roles.items() if own]
    return sorted(found, key=lambda row: -(row[2] or 0))


def _scores(model: Model, later: LaterScores) -> TextTable:
    label, overall = model.schema.plan.clock.label, later.overall
    rows = [
        [
            " to ".join(dict.fromkeys(label(int(row[end])) for end in ("first", "last"))),
            f"{row['n_rows']:,}",
            *(METRICS[name].written(row[name], overall.get("rmse") or 1.0) for name in overall),
        ]
        for row in pd.DataFrame(later.scores).to_dict("records")
    ]
    return TextTable("", ["periods", "rows", *(METRICS[name].title for name in overall)], rows)


def _calibration(model: Model, later: LaterScores) -> SvgChart:
    axes = charts.reliability(pd.DataFrame(later.calibration).assign(method=""), {"": SOLID[0]})
    if model.uncertainty:
        axes.set(xlabel="mean prediction", ylabel="mean target")
    return SvgChart(to_svg(axes, "calibration"), {})


def _effects(model: Model, importances: dict[str, float], output: int) -> list[tuple[str, Any]]:
    """A chart for a number, and for categories each one's name, share of the largest effect, and effect."""
    places = {one.name: at for at, one in enumerate(model.schema.encoders)}
    naming = model.schema.plan.series.cells if model.series and model.schema.plan.series else ()
    main = [name for name, share in importances.items() if share >= _LEAST_IMPORTANCE and name in places]
    found: list[tuple[str, Any]] = []
    for name in [name for name in main if name not in naming][:_MOST_EFFECTS]:
        effect = effect_of(model, places[name], output)
        if len(effect) < 2:
            continue
        if pd.api.types.is_float_dtype(effect.index):
            axes = charts.effect(effect, of_chances=not model.uncertainty)
            found.append((name, SvgChart(to_svg(axes, f"effect{len(found)}"), {})))
        else:
            size = effect.abs().max() or 1.0
            cells = effect.map(
                lambda value, size=size: amount_cell(value, size) if model.uncertainty else share_cell(value)
            )
            found.append((name, sorted(zip(effect.index, effect.abs() / size, cells, strict=True))))
    return found


def _limits(model: Model, about: dict[str, Any]) -> list[str]:
    clock = model.schema.plan.clock
    found = [
        f"For times after {clock.label(model.last_period_covered)}, until it is updated or fitted again.",
        "For rows unlike those that it learned from, such as a new market, or cases that were turned away "
        "and so never got a label. Monitor each batch.",
        "To tell what a change in a column would cause. It has learned only what went together.",
        "After an abrupt change of rules or prices. It carries on regular drift, and foresees no jump.",
        "As proof of fair treatment. It has not been tested for that, and a column may stand in for a "
        "protected one. Compare the scores by segment.",
    ]
    if constants := [
        shown(name) for name in model.schema.plan.left_out if model.schema.plan.left_out[name] == "constant"
    ]:
        found.append(
            f"For rows with another value of {listed(constants, 8)}, which never changed in training."
        )
    if not about["scores"]:
        found.append("For any decision, until a backtest has scored it. It holds no test on later periods.")
    return found
