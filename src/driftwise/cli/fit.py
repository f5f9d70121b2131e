"""`driftwise fit`."""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from driftwise.cli.data_options import DataOptions
from driftwise.cli.files import Files
from driftwise.cli.options import (
    DataPaths,
    FittingOptions,
    check_writable,
    configured,
    guard_output,
    parse_settings,
)
from driftwise.cli.source_options import SourceOptions


def fit(
    data: DataPaths,
    /,
    *,
    out: Path,
    options: DataOptions | None = None,
    sources: SourceOptions | None = None,
    method: str = "auto",
    fitting: FittingOptions | None = None,
    lean: bool = False,
) -> None:
    """Learn from a dated table or dated images, and save the model.

    Parameters
    ----------
    data
        A table, a database, a folder of Parquet files or of images laid out period/class/, or - for standard
        input.
        Several files, or a pattern such as '2024-*.csv', are read as one table.
    out
        The model file to write.
    method
        A name from `driftwise methods`, or file.py:Class for your own.
    lean
        Fit only what predict needs. It spares any method but auto a second fit, and gives up monitor,
        update, --reasons and sets of classes.
    """
    started = time.monotonic()
    import pyarrow as pa

    from driftwise.data.table import Table
    from driftwise.estimators import as_estimator
    from driftwise.io.folders import holds_images
    from driftwise.io.readers import can_be_read_again, read_batches
    from driftwise.model.events import read_logs
    from driftwise.model.fitting import encode, fit_model
    from driftwise.model.sampling import Given, LargeTable, encode_large
    from driftwise.model.settings import FitSettings
    from driftwise.model.summary import summary

    options, fitting = options or DataOptions(), fitting or FittingOptions()
    check_writable(out)
    sources = sources or SourceOptions()
    files = Files(data, sources.query)
    guard_output(out, "model", *sources.inputs(files), *options.encoder, method.rsplit(":", 1)[0])
    chosen = configured(method, parse_settings(fitting.settings))
    # What is wrong whatever the task is refused before a large file has been read.
    FitSettings(
        chosen, task=options.task or chosen.tasks[0], horizon=options.horizon, **fitting.keywords
    ).new_method()

    def read(keep: Any) -> Given:
        nonlocal options
        assert options is not None and fitting is not None
        X, y, keywords = options.read(files, keep=keep)
        options = replace(options, time=keywords["time"], task=keywords["task"])  # for a second reading
        weights = keywords.pop("sample_weight", None)
        return Given(FitSettings(chosen, **keywords, **fitting.keywords, lean=lean), X, y, weights)

    def batches() -> Iterator[pa.Table]:
        return (batch for path in files.paths for batch in read_batches(path, reading))

    def drawn_by(table: Table) -> list[str]:
        """A row that comes again, as a correction or in files that overlap, must be seen both times."""
        if key := options and options.id:
            return [key]
        return sorted(table.names, key=str.casefold) if len(files.paths) > 1 else []

    reading, logs = options.reading(), sources.logs(files)
    with files.naming():
        if options.target and all(map(can_be_read_again, files.paths)) and not holds_images(files.paths[0]):
            table = LargeTable(batches, read, options.target, drawn_by)
            settings, schema, domains = encode_large(table, logs, options.encoding)
        else:
            given = read(None)
            settings = given.settings
            schema, domains = encode(*given, events=read_logs(logs, options.missing, options.encoding))
            del given
        pa.default_memory_pool().release_unused()  # training may need what the table took
        if options.period is None:
            print(f"Chose --period {str(schema.plan.clock.period).removesuffix('.0')}.", file=sys.stderr)
        model = as_estimator(fit_model(settings, schema, domains, started))
    model.save(out)
    print("\n".join(summary(model.describe())))
    print(f"Saved {out} after {time.monotonic() - started:.1f} s.")
