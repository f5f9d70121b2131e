"""`driftwise inspect`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

if TYPE_CHECKING:
    from driftwise.estimators.classifier import EvolvingClassifier

_MOST_LISTED = 12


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
        print(json.dumps(_plain(description), indent=2))
        return
    settings = [f"{key}={value}" for key, value in description["settings"].items()]
    written = f"format {description['format_version']}, by driftwise {description['driftwise_version']}"
    print("\n".join(summary(description, {"Settings": ", ".join(settings), "File": written})))
    if evidence := description["evidence"]:
        headings = list(dict.fromkeys(key for row in evidence for key in row))
        print()
        print_table(headings, [[row.get(heading) for heading in headings] for row in evidence])


def load_with_plugins(path: Path, plugins: list[str] | None) -> "EvolvingClassifier":
    from driftwise.estimators.classifier import load
    from driftwise.methods.registry import import_method

    for plugin in plugins or []:
        import_method(plugin)
    return load(path)


def summary(description: dict[str, Any], more: dict[str, str] | None = None) -> list[str]:
    """The main facts of `EvolvingClassifier.describe`, a line each."""
    classes = zip(description["classes"], description["class_rows"], strict=True)
    image = description["image"]
    facts = {
        "Method": description["method"],
        "Rows": f"{description['n_rows']:,}",
        "Period": f"{description['period']} (time: {description['time'] or 'row order'})",
        "Trained on": "{n_periods:,} periods, {first_period} to {last_period}".format(**description),
        "Horizon": description["horizon"],
        "Classes": _listed([f"{label} ({rows:,})" for label, rows in classes]),
        "Numbers": _listed(description["numeric_columns"]),
        "Categories": _listed(description["categorical_columns"]),
        "Images": image and "{name}, as {channels} x {height} x {width}".format(**image),
        "Encoder": description["encoder"],
        "Left out": _listed([f"{name} ({why})" for name, why in description["left_out"].items()]),
    } | (more or {})
    lines = [f"{name:<11} {fact}" for name, fact in facts.items() if fact]
    return [_printable(line) for line in (*lines, *description["findings"])]


def print_table(headings: list[str], rows: list[list[Any]]) -> None:
    """Plain aligned columns, which cut nothing off however narrow the terminal is."""
    cells = [[_printable(_cell(value)) for value in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.4g}"
    return "" if value is None else str(value)


def _listed(items: list[str]) -> str:
    rest = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def _printable(text: str) -> str:
    """Text from a stranger's file must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _plain(value: Any) -> Any:
    """A value as strict JSON has it, with null for NaN and infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
