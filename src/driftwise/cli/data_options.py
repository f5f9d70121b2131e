"""The options that say how to read labelled data, and the reading of it."""

import sys
import warnings
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from driftwise.cli.files import Files
from driftwise.cli.options import naming
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.wording import printable

if TYPE_CHECKING:
    from driftwise.io.readers import Reading

ColumnNames = Annotated[list[str], Parameter(show_default=False)]
_SERIES_WORDS: dict[str, Any] = {"single": [], "none": False}


@Parameter(name="*")
@dataclass(kw_only=True)
class DataOptions:
    """How to read labelled data.

    Parameters
    ----------
    target
        The column to predict.
    task
        Whether to predict classes or a number. Left out, a continuous target or a count means regression.
    time
        The time column, or several: year,month,day. Left out, the only column of dates, or else the order.
    period
        hour, day, week, month, quarter, year or a multiple (2w, 3month); a width for numeric time.
        Left out, it is chosen.
    horizon
        How many periods ahead the model will be used.
    timezone
        The zone of times that have none, and the one in which days and periods are counted: Europe/Berlin.
    holidays
        A country, or one of its parts, whose holidays and the days around them are to be known: DE, US-NY.
    image
        A column of image paths, relative to the table's file.
    drop
        A column to leave out. May be repeated.
    categorical
        A column to read as categories, whatever its cells look like. May be repeated.
    numeric
        A column to read as numbers, likewise.
    text
        A column to read as free text, likewise.
    keep
        A column that is known at the row's time, though it looks as if it were filled in later. May be
        repeated.
    missing
        A code that stands for no value, such as -999; or COLUMN=VALUE for one column. May be repeated.
    bounds
        The range of a numeric target, as LOW,HIGH. Either end may be left out.
    series
        A column that, with the time, names a series. May be repeated. Left out, they are found. The word
        single says that the table is one series, and none that its rows are no series.
    absent
        What it means that a series has no row at some step.
    past_only
        A column of series that is known only up to now, and is used through its lags. May be repeated.
    label_delay
        How long after its row's time a label is final, such as 12month. 0 says that all are final.
    known_at
        A column of the times at which the labels became known.
    id
        A column that names each row, so that update can replace a label that was wrong.
    increasing
        A column with which the prediction, or the positive class's probability, never falls. May be repeated.
    decreasing
        A column with which it never rises, likewise.
    weight
        A column of weights, 0 or more: how much each row counts, in training and in scores.
    date_format
        A format such as %d/%m/%Y, or day-first, month-first, year-first, epoch, excel or number.
    decimal
        The decimal mark, where the file does not show it: a point or a comma.
    encoding
        That of a text file, such as windows-1250 or shift_jis. UTF-8, UTF-16 and UTF-32 need none.
    sheet
        The sheet of a workbook, by name or by number from 1.
    encoder
        A pretrained network that turns text or images into columns: a name on Hugging Face, a folder, or
        minilm. May be given once for each. Photographs get facebook/dinov2-small, unless this is none.
        With chronos-2, that pretrained forecaster joins the blend of series.
    """

    target: str | None = None
    task: Literal["classification", "regression"] | None = None
    time: str | None = None
    period: str | None = None
    horizon: int = 1
    timezone: str | None = None
    holidays: str | None = None
    image: str | None = None
    drop: ColumnNames = field(default_factory=list)
    categorical: ColumnNames = field(default_factory=list)
    numeric: ColumnNames = field(default_factory=list)
    text: ColumnNames = field(default_factory=list)
    keep: ColumnNames = field(default_factory=list)
    missing: Annotated[list[str], Parameter(show_default=False, allow_leading_hyphen=True)] = field(
        default_factory=list
    )
    bounds: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    series: ColumnNames = field(default_factory=list)
    absent: Literal["zero", "unknown"] | None = None
    past_only: ColumnNames = field(default_factory=list)
    label_delay: str | None = None
    known_at: str | None = None
    id: str | None = None
    increasing: ColumnNames = field(default_factory=list)
    decreasing: ColumnNames = field(default_factory=list)
    weight: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    encoder: ColumnNames = field(default_factory=list)

    def reading(self) -> "Reading":
        from driftwise.io.readers import Reading

        times = with_parts([self.time] if self.time else [])
        return Reading(encoding=self.encoding, sheet=self.sheet, time=times, target=self.target)

    def read(
        self, files: Files, segment: str | None = None, keep: Any = None
    ) -> tuple[Any, Any, dict[str, Any]]:
        """A frame, its labels, and the keywords of `FitSettings`, with any `sample_weight` and `segment`."""
        import pandas as pd

        from driftwise.data.parsing.codes import missing_codes
        from driftwise.data.table import Table
        from driftwise.io import folders
        from driftwise.io.frames import as_frame
        from driftwise.plan.options import COLUMN_OPTIONS, OPTION_NAMES, TableOptions, flag, named_by

        options = self
        with naming(files.paths[0]):
            if folders.holds_images(files.paths[0]):
                options = replace(self, target=folders.TARGET, time=folders.TIME, image=folders.IMAGE)
        if options.target is None:
            raise DriftwiseError("Name the column to predict with --target.")
        reading = options.reading()
        verbatim = [options.target, *reading.time, *with_parts([*self.categorical, *self.text])]
        verbatim += filter(None, (self.known_at, self.id))
        whole, weights = files.read(
            reading, verbatim, options.image, [name for name in self.drop if ": " not in name], keep
        )
        table = replace(Table.of(whole), missing=missing_codes(self.missing))
        with files.naming():
            target = table.find(options.target, "target")
            weight = None if self.weight is None else table.find(self.weight, "weight")
            keywords = {
                name: value for name, value in vars(options).items() if name in OPTION_NAMES and value != []
            }
            if len(self.series) == 1 and table.position(word := self.series[0].lower()) is None:
                keywords["series"] = _SERIES_WORDS.get(word, self.series)
            table_options, own = TableOptions(**keywords), {table.names[target]: "--target"}
            named = [
                (name, flag(one))
                for one in COLUMN_OPTIONS
                for name in named_by(table_options, one, table, before_events=True)
            ]
            for name, option in [*([] if weight is None else [(table.names[weight], "--weight")]), *named]:
                if name in own:
                    raise DriftwiseError(
                        f"The column {name!r} is named by two of the options, {own[name]} and {option}. Give "
                        "it one role."
                    )
                own |= {name: option} if option == "--weight" else {}
            weights = row_weights(table, weight, weights, self.decimal)
            y, task = read_target(
                table.column(target),
                table.names[target],
                self.task
                or (
                    "regression"
                    if self.bounds
                    or keywords.get("series", False) is not False
                    or self.absent
                    or self.past_only
                    else None
                ),
                weights,
            )
        columns = {
            name: cells for name, cells in zip(table.names, table.sources, strict=True) if name not in own
        }
        keywords["task"] = task
        keywords["encoder"] = self.encoder if len(self.encoder) > 1 else next(iter(self.encoder), None)
        rising, falling = (
            [name for names in getattr(self, way) for name in _own_or_of_events(table, names, f"--{way}")]
            for way in ("increasing", "decreasing")
        )
        for name in set(rising) & set(falling):
            raise DriftwiseError(
                f"The column {name!r} is named by --increasing and --decreasing. Give it one."
            )
        keywords["monotonic_cst"] = dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1) or None
        if segment is not None:
            at = table.find(segment, "--segment")
            keywords["segment"] = as_frame({table.names[at]: table.sources[at]}, None).iloc[:, 0]
        if weights is not None:
            keywords["sample_weight"] = named_weights = pd.Series(weights)
            named_weights.attrs["column"] = None if weight is None else table.names[weight]
        X = as_frame(columns, table.separator)
        if options.time is None:
            with files.naming():
                keywords["time"] = _chosen_time(X, table_options)
        return X, y, keywords


def _own_or_of_events(table: Any, names: str, role: str) -> list[str]:
    """A feature of events, such as "calls: count, ever", is not in the table yet."""
    return [names] if ": " in names else [table.names[at] for at in table.find_all(names, role)]


def _chosen_time(X: Any, options: Any) -> str | None:
    from driftwise.data.table import Table
    from driftwise.plan.placement import time_of

    if (name := next(iter(time_of(Table.of(X), options)), None)) is None:
        message = "No --time was given and no column holds dates, so the rows are taken to be in time order."
        warnings.warn(message, DriftwiseWarning, stacklevel=2)
    else:
        print(printable(f"Chose --time {name}."), file=sys.stderr)
    return name


def row_weights(table: Any, at: int | None, of_file: Any, decimal: str | None) -> Any:
    """Those in a table's column times those that its file declares; None if there are neither."""
    import numpy as np

    from driftwise.data.notices import warn_about_rows
    from driftwise.plan.numbers import DecimalClues

    weights = of_file
    if at is not None:
        column = table.raw(at)
        numbers, stray = column.numbers.read(DecimalClues(table, decimal).mark_for(column))
        if len(bad := np.union1d(stray, np.flatnonzero(np.isinf(numbers) | (numbers < 0)))):
            raise DriftwiseError(
                f"A weight must be a number, 0 or more, and column {column.name!r} has "
                f"{column.cite(int(bad[0]))}. Correct it; 0 leaves a row out."
            )
        weights = np.nan_to_num(numbers) * (1 if of_file is None else of_file)
    if weights is not None and len(weightless := np.flatnonzero(weights == 0)):
        warn_about_rows(
            "Left out {rows} of weight 0" + " or none" * (at is not None),
            len(weightless),
            f"row {weightless[0] + 1}",
        )
    return weights


def read_target(cells: Any, name: str, task: str | None, weights: Any) -> tuple[Any, str]:
    """A file's target as a series, and the name of its task."""
    import pandas as pd

    from driftwise.tasks import guess_task
    from driftwise.tasks.labels import labels_from_file

    def series(values: Any) -> pd.Series:
        return pd.Series(pd.arrays.ArrowExtensionArray(values), name=name)

    if task != "regression":
        labels = series(labels_from_file(cells))
        if task or guess_task(labels, weights).name == "classification":
            return labels, "classification"
        print("Chose --task regression, since the target is continuous or a count.", file=sys.stderr)
    # Numbers stay as they are spelled, for the rest of the table to settle what 1.234 means.
    return series(cells), "regression"


def with_parts(names: list[str]) -> list[str]:
    """Text with commas may name one column or several."""
    return [part for name in names for part in (name, *name.split(","))]
