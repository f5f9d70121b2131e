"""`driftwise monitor`."""

import sys
from pathlib import Path

from driftwise.cli.files import Files
from driftwise.cli.inspect import load_with_plugins
from driftwise.cli.new_rows import NewRowOptions
from driftwise.cli.options import DataPaths, check_writable, guard_output

NEEDS_ATTENTION = 3


def monitor(
    model: Path,
    data: DataPaths,
    /,
    *,
    options: NewRowOptions | None = None,
    report: Path | None = None,
    json: bool = False,
) -> int:
    """Compare new rows with what the model forecast for them.

    It exits with 0 if nothing needs attention, and with 3 if something does.

    Parameters
    ----------
    model
        A file that `driftwise fit` or `update` wrote.
    data
        One or more tables, or a pattern. If they have labels, the score is checked too.
    report
        An HTML file to write the page with charts to.
    json
        Print the result as JSON.
    """
    options, files = options or NewRowOptions(), Files(data)
    check_writable(report)
    guard_output(report, "report", model, *files.paths, *(options.plugin or []))
    fitted = load_with_plugins(model, options.plugin).model_
    fitted.reference_for("monitor")
    arguments = options.read(fitted, files)
    with files.naming():
        result = fitted.monitor(**arguments)
    print(result.to_json() if json else result, flush=True)
    if report is not None:
        result.to_html(report)
        print(f"Wrote {report}.", file=sys.stderr)
    return NEEDS_ATTENTION if result.alerts else 0
