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
from driftwise.wording import counted, listed, printable

if TYPE_CHECKING:
    from driftwise.estimators import EvolvingEstimator

_MOST_IMPORTANCES = 12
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
    if description["importances"]:
        print("", *aligned(_importance_rows(description), n_labels=1), sep="\n")
    if evidence := description["evidence"]:
        headings = list(dict.fromkeys(key for row in evidence for key in row))
        rows = [[_cell(row.get(heading)) for heading in headings] for row in evidence]
        print("", *aligned([headings, *rows]), sep="\n")


def load_with_plugins(path: Path, plugins: list[str] | None) -> "EvolvingEstimator":
    from driftwise.estimators import load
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
        "Time zone": description["timezone"],
        "Trained on": "{n_periods:,} periods, {first_period} to {last_period}".format(**description),
        "Horizon": description["horizon"],
        "Labels": description["labels"],
        "Classes": _listed([f"{label} ({rows:,})" for label, rows in classes]),
        "Threshold": description.get("threshold") is not None and _threshold(description),
        "Updated": description["updates"] and update_line(description["updates"]),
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
        "Events": "; ".join(f"{name} ({how})" for name, how in description["events"].items()),
        "Inclusive": ", ".join(description["inclusive_events"]),
        "Monotone": description["monotone"],
        "Series": description["series"],
        "Known afterwards": ", ".join(description["past_only"]),
        "Holidays": description["holidays"],
        "Calendar": ", ".join(description["special_days"]),
        "Images": image and "{name}, as {channels} x {height} x {width}".format(**image),
        "Encoder": ", ".join(encoder) if isinstance(encoder, list) else encoder,
        "Left out": _with_notes(description["left_out"], description["left_out"]),
        "Private": description["private"] and f"holds {'; '.join(description['private'])}",
    } | (more or {})
    lines = [f"{name:<11} {fact}" for name, fact in facts.items() if fact]
    return [printable(line) for line in (*lines, *description["findings"])]


def update_line(updates: dict[str, Any]) -> str:
    kept = [f"{part} {share:.0%}" for part, share in updates["parts"].items() if share]
    earned = f"kept {', '.join(kept)}" if kept else "no change to the predictions has earned its place yet"
    return (
        f"{counted(updates['n_rows'], 'row')} up to {updates['last_period']}, "
        f"for use up to {updates['covers']}; {earned}"
    )


def _threshold(description: dict[str, Any]) -> str:
    goal = description["threshold_for"]
    return f"{description['positive']} at {description['threshold']:.3g}" + (f", for {goal}" if goal else "")


def _importance_rows(description: dict[str, Any]) -> list[list[str]]:
    """The largest importances, each beside its column's share in the blocks of the past."""
    history = description["importance_history"] if len(description["importance_history"]) > 1 else {}
    rows = [
        [name, f"{share:.0%}", *(f"{then[name]:.0%}" if name in then else "" for then in history.values())]
        for name, share in description["importances"].items()
        if share > 0
    ]
    return [["column", "importance", *(f"from {period}" for period in history)], *rows[:_MOST_IMPORTANCES]]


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
