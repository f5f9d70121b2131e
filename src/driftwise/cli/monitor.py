"""`driftwise monitor`."""

import sys
from pathlib import Path

from driftwise.cli.files import Files
from driftwise.cli.inspect import load_with_plugins
from driftwise.cli.new_rows import NewRowOptions
from driftwise.cli.options import DataPaths, check_writable, guard_output
from driftwise.cli.source_options import SourceOptions

NEEDS_ATTENTION = 3


def monitor(
    model: Path,
    data: DataPaths,
    /,
    *,
    options: NewRowOptions | None = None,
    sources: SourceOptions | None = None,
    segment: str | None = None,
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
    segment
        A column for each of whose values the results are also given.
    report
        An HTML file to write the page with charts to.
    json
        Print the result as JSON.
    """
    options, sources = options or NewRowOptions(), sources or SourceOptions()
    files = Files(data, sources.query)
    check_writable(report)
    guard_output(report, "report", model, *sources.inputs(files), *(options.plugin or []))
    fitted = load_with_plugins(model, options.plugin).model_
    fitted.reference_for("monitor")
    arguments = options.read(fitted, files, sources)
    with files.naming():
        result = fitted.monitor(**arguments, segment=segment)
    print(result.to_json() if json else result, flush=True)
    if report is not None:
        result.to_html(report)
        print(f"Wrote {report}.", file=sys.stderr)
    return NEEDS_ATTENTION if result.alerts else 0
