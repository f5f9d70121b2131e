"""`driftwise predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from driftwise.cli.files import Files
from driftwise.cli.inspect import load_with_plugins
from driftwise.cli.options import DataPath, check_writable, guard_output
from driftwise.cli.source_options import SourceOptions
from driftwise.errors import DriftwiseError


def predict(
    model: Path,
    data: DataPath,
    /,
    *,
    out: Path | None = None,
    sources: SourceOptions | None = None,
    coverage: float | None = None,
    quantiles: str | None = None,
    threshold: float | None = None,
    reasons: int = 0,
    reasons_for: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    plugin: list[str] | None = None,
) -> None:
    """Score each row of a file for its own date.

    Parameters
    ----------
    model
        A file that `driftwise fit` wrote.
    data
        A table, a database, a folder of Parquet files or of images (period/ or period/class/), or - for
        standard input.
    out
        A .csv, .tsv, .csv.gz, .parquet, .xlsx or .jsonl file. Left out, CSV goes to standard output.
    coverage
        For numbers, the share of targets that should fall between lower and upper. Left out, 0.9.
        For classes it adds the column set: the classes, joined by |, that hold the true one so often.
    quantiles
        For numbers, such as 0.5,0.95, which adds the columns q0.5 and q0.95.
    threshold
        The probability of the positive class at which to predict it, in place of the model's own.
    reasons
        How many of the largest parts of each prediction to put in words. Each row then takes far longer.
    reasons_for
        A class. Gives only reasons that raise its chance, each with its column; four unless --reasons
        is given. For a number, higher or lower.
    date_format
        As for fit, when the dates are spelled otherwise than in training and could be misread.
    decimal
        The decimal mark, likewise.
    encoding
        That of a text file, such as windows-1250 or shift_jis. UTF-8, UTF-16 and UTF-32 need none.
    sheet
        The sheet of a workbook, by name or by number from 1.
    plugin
        The Python file of your own method, if the model uses one. It is run.
    """
    from driftwise.data.notices import tallied
    from driftwise.data.parsing.spellings import Spellings
    from driftwise.io.readers import Reading
    from driftwise.io.writers import write_batches
    from driftwise.model.outputs import Outputs
    from driftwise.model.scoring import scored_batches

    out = None if str(out) == "-" else out
    check_writable(out, streamed=True)
    sources = sources or SourceOptions()
    files = Files([data], sources.query)
    if len(files.paths) > 1:
        raise DriftwiseError(f"{data} matches {len(files.paths)} files, and predict scores one. Name it.")
    guard_output(out, "table of predictions", model, *sources.inputs(files), *(plugin or []))
    fitted = load_with_plugins(model, plugin).model_.with_threshold(threshold)
    asked = Outputs(coverage, quantiles, reasons, reasons_for)
    asked.of_none(fitted)
    reading = Reading(
        encoding=encoding, sheet=sheet, time=fitted.schema.plan.time, needed=fitted.schema.needed
    )

    def batches() -> Iterator[Any]:
        with files.naming():
            yield from scored_batches(
                fitted,
                files.paths[0],
                reading,
                Spellings(date_format, decimal),
                asked,
                sources.logs(files),
            )

    with tallied():
        write_batches(batches(), out)
