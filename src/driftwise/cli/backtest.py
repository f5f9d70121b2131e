"""`driftwise backtest`."""

import sys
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
from driftwise.errors import DriftwiseError, suggest


def backtest(
    data: DataPaths,
    /,
    *,
    options: DataOptions | None = None,
    sources: SourceOptions | None = None,
    methods: str = "auto",
    origins: int | None = None,
    gap: int = 0,
    metric: str | None = None,
    coverage: float = 0.9,
    quantiles: str | None = None,
    segment: str | None = None,
    retraining: int | None = None,
    fitting: FittingOptions | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    report: Path | None = None,
    json: bool = False,
) -> None:
    """Replay the past to see whether a method beats retraining.

    Trees trained once, retrained trees and recency-weighted trees always take part, and always finish:
    --time-budget is for each fit of a challenger. --set reaches each challenger that has the setting.

    Parameters
    ----------
    data
        A table, a database, a folder of images laid out period/class/, or - for standard input.
        Several files, or a pattern such as '2024-*.csv', are read as one table.
    methods
        The challengers, with commas between: names from `driftwise methods`, or file.py:Class.
    origins
        How many times to stop the clock and fit. Left out, five to eight, where there is room.
    gap
        Periods to skip between training and testing.
    metric
        The one that decides: log_loss (the default), accuracy, balanced_accuracy, brier, roc_auc,
        average_precision, gini or ks. For numbers, rmse (the default), mae or pinball; for series also
        mase or wape.
    coverage
        For numbers, the share of targets that the intervals are meant to hold.
    quantiles
        For numbers, those whose pinball loss is given, such as 0.5,0.95.
    segment
        A column for each of whose values the results are also given. It may be one that is dropped.
    retraining
        Also replay this many of the last periods with the recommended model frozen, updated each period,
        and fitted again each period.
    jobs
        Processes to fit in, with one thread each; -1 for every core.
    scheduler
        The address of a Dask scheduler to fit on instead.
    report
        An HTML file to write the full report to.
    json
        Print every result as JSON instead of the table.
    """
    from driftwise import backtesting
    from driftwise.backtesting.scoring import check_metric
    from driftwise.model.events import read_logs

    options, fitting = options or DataOptions(), fitting or FittingOptions()
    names = list(dict.fromkeys(filter(None, map(str.strip, methods.split(",")))))
    check_writable(report)
    sources = sources or SourceOptions()
    files = Files(data, sources.query)
    guard_output(
        report,
        "report",
        *sources.inputs(files),
        *options.encoder,
        *(name.rsplit(":", 1)[0] for name in names),
    )
    challengers, metric = (
        _configure(names, parse_settings(fitting.settings)),
        check_metric(metric),
    )
    X, y, keywords = options.read(files, segment)
    with files.naming():
        result = backtesting.backtest(
            X,
            y,
            **keywords,
            **fitting.keywords,
            events=read_logs(sources.logs(files), options.missing, options.encoding) or None,
            methods=challengers,
            origins=origins,
            gap=gap,
            metric=metric,
            coverage=coverage,
            quantiles=quantiles,
            retraining=retraining,
            jobs=jobs,
            scheduler=scheduler,
        )
    assert result.recipe is not None
    task = options.task or (keywords["task"] if keywords["task"] == "regression" else None)
    given = str(data[0]) if len(data) == 1 else list(map(str, data))
    fit = replace(
        result.recipe,
        data=given,
        file_options=vars(sources) | vars(options) | {"task": task, "time": keywords["time"]},
    )
    result = replace(result, recipe=fit)
    if options.period is None:
        print(f"Chose --period {fit.keywords['period']}.", file=sys.stderr)
    # Printed first, so that a report that cannot be written does not cost the results.
    print(result.to_json() if json else result, flush=True)
    if report is not None:
        result.to_html(report)
        print(f"Wrote {report}.", file=sys.stderr)


def _configure(names: list[str], settings: dict[str, Any]) -> list[Any]:
    """Each method with those of the settings that it has."""
    from driftwise.methods import make_method

    known = {name: make_method(name).get_params() for name in names}
    offered = {key for keys in known.values() for key in keys}
    for key in settings.keys() - offered:
        raise DriftwiseError(f"None of --methods has the setting {key!r}. {suggest(key, sorted(offered))}")
    given = {name: {key: value for key, value in settings.items() if key in known[name]} for name in names}
    return [configured(name, given[name]) if given[name] else name for name in names]
