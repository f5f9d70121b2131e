"""`driftwise forecast`."""

import sys
from pathlib import Path

from driftwise.cli.data_options import ColumnNames
from driftwise.cli.files import Files
from driftwise.cli.inspect import load_with_plugins
from driftwise.cli.new_rows import NewRowOptions
from driftwise.cli.options import DataPath, check_writable, guard_output
from driftwise.cli.source_options import SourceOptions
from driftwise.errors import DriftwiseError


def forecast(
    model: Path,
    data: DataPath | None = None,
    /,
    *,
    out: Path | None = None,
    sources: SourceOptions | None = None,
    coverage: float = 0.9,
    quantiles: str | None = None,
    by: ColumnNames | None = None,
    total: bool = False,
    cumulative: bool = False,
    report: Path | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> None:
    """Carry every series forward over the horizon.

    Parameters
    ----------
    model
        A file that `driftwise fit` or `update` wrote.
    data
        The rows to forecast. They are needed only if the model uses columns that are known ahead.
    out
        A .csv, .tsv, .csv.gz, .parquet, .xlsx or .jsonl file. Left out, CSV goes to standard output.
    coverage
        The share of targets that should fall between lower and upper.
    quantiles
        Such as 0.5,0.95, which adds the columns q0.5 and q0.95.
    by
        Give the sum for each value of this column, with its own interval. May be repeated.
    total
        Give the sum of all the series.
    cumulative
        Give the sums from the first step on, as over a lead time.
    report
        An HTML file to write a page to, with charts of the total and of the largest and least sure series.
    date_format
        As for fit, when the dates are spelled otherwise than in training and could be misread.
    decimal
        The decimal mark, likewise.
    encoding
        That of a text file, such as windows-1250 or shift_jis. UTF-8, UTF-16 and UTF-32 need none.
    sheet
        The sheet of a workbook, by name or by number from 1.
    """
    import pandas as pd
    import pyarrow as pa

    from driftwise.data.parsing.spellings import Spellings
    from driftwise.io.writers import write_batches
    from driftwise.model.forecast import Forecast
    from driftwise.model.outputs import Outputs

    out, sources = None if str(out) == "-" else out, sources or SourceOptions()
    files = Files([data], sources.query) if data else None
    if out and report and out.resolve() == report.resolve():
        raise DriftwiseError("--out and --report name one file. Give each its own.")
    if by and total:
        raise DriftwiseError("--total adds up all the series, and --by each group of them. Give one.")
    check_writable(out, streamed=True)
    check_writable(report)
    for path, kind in ((out, "table of predictions"), (report, "report")):
        guard_output(path, kind, model, *sources.inputs(files))
    fitted, asked = load_with_plugins(model, None).model_, Outputs(coverage, quantiles)
    if files is None:
        made = Forecast.of(fitted, None, sources.logs(None))
    else:
        options = NewRowOptions(date_format=date_format, decimal=decimal, encoding=encoding, sheet=sheet)
        given, spellings = options.read(fitted, files, sources), Spellings(date_format, decimal)
        with files.naming():
            made = Forecast.of(fitted, given["X"], given["events"], spellings)
    frame = made.frame(asked, [] if total else by or None, cumulative)
    time = frame.iloc[:, 0]
    if pd.api.types.is_datetime64_dtype(time) and time.equals(time.dt.normalize()):
        frame = frame.assign(**{frame.columns[0]: time.dt.date})
    write_batches([pa.Table.from_pandas(frame, preserve_index=False)], out)
    if report is not None:
        from driftwise.model.forecast_page import forecast_page

        forecast_page(made, coverage).to_html(report)
        print(f"Wrote {report}.", file=sys.stderr)
