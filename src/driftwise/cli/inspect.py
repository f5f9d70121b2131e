"""`driftwise inspect`."""

import json
import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from driftwise.io.strict_json import json_ready
from driftwise.text_tables import aligned
from driftwise.wording import listed, printable

if TYPE_CHECKING:
    from driftwise.estimators.base import EvolvingEstimator

_listed = partial(listed, at_most=12, last=", ")


def inspect(
    model: Path,
    /,
    *,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    plugin: list[str] | None = None,
) -> None:
    """Show what a model learned from, and what it found.

    Parameters
    ----------
    model
        A file that `driftwise fit` wrote.
    as_json
        Print everything as JSON.
    plugin
        The Python file of your own method, if the model uses one. It is run.
    """
    description = load_with_plugins(model, plugin).describe()
    if as_json:
        print(json.dumps(json_ready(description), indent=2))
        return
    settings = [f"{key}={value}" for key, value in description["settings"].items()]
    written = f"format {description['format_version']}, by driftwise {description['driftwise_version']}"
    print("\n".join(summary(description, {"Settings": ", ".join(settings), "File": written})))
    if evidence := description["evidence"]:
        headings = list(dict.fromkeys(key for row in evidence for key in row))
        rows = [[_cell(row.get(heading)) for heading in headings] for row in evidence]
        print("", *aligned([headings, *rows]), sep="\n")


def load_with_plugins(path: Path, plugins: list[str] | None) -> "EvolvingEstimator":
    from driftwise.estimators.loading import load
    from driftwise.methods.registry import import_method

    for plugin in plugins or []:
        import_method(plugin)
    return load(path)


def summary(description: dict[str, Any], more: dict[str, str] | None = None) -> list[str]:
    """The main facts of an estimator's `describe`, a line each."""
    classes = zip(description["classes"], description["class_rows"], strict=True)
    image, notes, encoder = description["image"], description["column_notes"], description["encoder"]
    facts = {
        "Task": description["task"],
        "Method": description["method"],
        "Rows": f"{description['n_rows']:,}",
        "Period": f"{description['period']} (time: {description['time'] or 'row order'})",
        "Trained on": "{n_periods:,} periods, {first_period} to {last_period}".format(**description),
        "Horizon": description["horizon"],
        "Classes": _listed([f"{label} ({rows:,})" for label, rows in classes]),
        "Range": "range" in description and _range(*description["range"]),
        "Numbers": _with_notes(description["numeric_columns"], notes),
        "Categories": _with_notes(description["categorical_columns"], notes),
        **{
            heading: _with_notes(description[key], description[key])
            for heading, key in (
                ("Dates", "date_columns"),
                ("Entities", "entity_columns"),
                ("Text", "text_columns"),
            )
        },
        "Images": image and "{name}, as {channels} x {height} x {width}".format(**image),
        "Encoder": ", ".join(encoder) if isinstance(encoder, list) else encoder,
        "Left out": _with_notes(description["left_out"], description["left_out"]),
    } | (more or {})
    lines = [f"{name:<11} {fact}" for name, fact in facts.items() if fact]
    return [printable(line) for line in (*lines, *description["findings"])]


def _range(low: float | None, high: float | None) -> str:
    """That within which predictions are kept."""
    if low is None:
        return "any number" if high is None else f"up to {high:,.10g}"
    return f"{low:,.10g} or more" if high is None else f"{low:,.10g} to {high:,.10g}"


def _with_notes(columns: Iterable[str], notes: dict[str, str]) -> str:
    """All of them, however many: a misread column must not hide behind "and 3 more"."""
    return ", ".join(f"{name} ({notes[name]})" if name in notes else name for name in columns)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.4g}"
    return "" if value is None else str(value)
