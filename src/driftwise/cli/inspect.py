"""`driftwise inspect`."""

import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from driftwise.cli.options import check_writable, guard_output
from driftwise.io.strict_json import json_ready
from driftwise.text_tables import aligned

if TYPE_CHECKING:
    from driftwise.estimators import EvolvingEstimator

_MOST_IMPORTANCES = 12


def inspect(
    model: Path,
    /,
    *,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    report: Path | None = None,
    plugin: list[str] | None = None,
) -> None:
    """Show what a model learned from, and what it found.

    Parameters
    ----------
    model
        A file that `driftwise fit` wrote.
    as_json
        Print everything as JSON.
    report
        An HTML file to write the model's report to, for a reviewer.
    plugin
        The Python file of your own method, if the model uses one. It is run.
    """
    import pandas as pd

    from driftwise.model.summary import summary
    from driftwise.tasks.review import cut_off_table

    check_writable(report)
    guard_output(report, "report", model, *(plugin or []))
    fitted = load_with_plugins(model, plugin)
    description = fitted.describe()
    if report is not None:
        fitted.to_html(report)
        print(f"Wrote {report}.", file=sys.stderr)
    if as_json:
        print(json.dumps(json_ready(description), indent=2))
        return
    settings = [f"{key}={value}" for key, value in description["settings"].items()]
    written = f"format {description['format_version']}, by driftwise {description['driftwise_version']}"
    print("\n".join(summary(description, {"Settings": ", ".join(settings), "File": written})))
    if description["importances"]:
        print("", *aligned(_importance_rows(description), n_labels=1), sep="\n")
    if cuts := description["cut_offs"]:
        table = cut_off_table(pd.DataFrame(cuts), "")
        print("", *aligned([table.header, *table.rows], n_labels=1), sep="\n")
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


def _importance_rows(description: dict[str, Any]) -> list[list[str]]:
    """The largest importances, each beside its column's share in the blocks of the past."""
    history = description["importance_history"] if len(description["importance_history"]) > 1 else {}
    rows = [
        [name, f"{share:.0%}", *(f"{then[name]:.0%}" if name in then else "" for then in history.values())]
        for name, share in description["importances"].items()
        if share > 0
    ]
    return [["column", "importance", *(f"from {period}" for period in history)], *rows[:_MOST_IMPORTANCES]]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.4g}"
    return "" if value is None else str(value)
