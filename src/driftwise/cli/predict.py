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
    jobs: int = 1,
    scheduler: str | None = None,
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
        For a folder of Parquet files, a path without a suffix is a folder, which gets a file for each.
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
    jobs
        From a folder into a folder: how many files to score at once; -1 for every core.
    scheduler
        The address of a Dask scheduler to score them on instead. Its workers must see both folders.
    """
    from driftwise.data.notices import tallied
    from driftwise.data.parsing.spellings import Spellings
    from driftwise.io.folders import parquet_parts
    from driftwise.io.readers import Reading, read_batches
    from driftwise.io.writers import write_batches
    from driftwise.model.outputs import Outputs
    from driftwise.model.scoring import Scorer
    from driftwise.model.scoring_parts import score_parts

    out = None if str(out) == "-" else out
    sources = sources or SourceOptions()
    files = Files([data], sources.query)
    if len(files.paths) > 1:
        raise DriftwiseError(f"{data} matches {len(files.paths)} files, and predict scores one. Name it.")
    [source] = files.paths
    to_folder = out is not None and (out.is_dir() or not (out.suffix or out.exists()))
    in_parts = to_folder and isinstance(source, Path) and bool(parquet_parts(source))
    if not in_parts and (jobs != 1 or scheduler):
        raise DriftwiseError(
            "--jobs and --scheduler score a folder of Parquet files into a folder. Name both, or "
            "leave them out."
        )
    check_writable(out / "_SUCCESS" if out and in_parts else out, streamed=True)
    guard_output(
        None if in_parts else out, "table of predictions", model, *sources.inputs(files), *(plugin or [])
    )
    fitted = load_with_plugins(model, plugin).model_.with_threshold(threshold)
    asked = Outputs(coverage, quantiles, reasons, reasons_for)
    asked.of_none(fitted)
    scorer, schema = Scorer(fitted, asked, Spellings(date_format, decimal)), fitted.schema
    reading = Reading(encoding=encoding, sheet=sheet, time=schema.plan.time, needed=schema.needed)

    def batches() -> Iterator[Any]:
        with files.naming():
            logs = scorer.logs_of(source, reading, sources.logs(files))
            yield from scorer.scored(read_batches(source, reading), logs, source)

    if out and in_parts:
        with files.naming():
            score_parts(scorer, Path(source), out, sources.logs(files), encoding, jobs, scheduler)
    else:
        with tallied():
            write_batches(batches(), out)
