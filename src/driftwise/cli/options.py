"""Options and checks that several commands share."""

import ast
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from driftwise.errors import DriftwiseError, DriftwiseWarning

if TYPE_CHECKING:
    from driftwise.methods import Method

DataPath = Annotated[Path, Parameter(allow_leading_hyphen=True)]
"""A file, a folder of images or of Parquet files, or `-` for standard input."""
ColumnNames = Annotated[list[str], Parameter(show_default=False)]


@Parameter(name="*")
@dataclass(kw_only=True)
class DataOptions:
    """How to read labelled data.

    Parameters
    ----------
    target
        The column to predict.
    task
        Whether to predict classes or a number. Left out, a continuous target means regression.
    time
        The time column, or several: year,month,day.
    period
        hour, day, week, month, quarter, year or a multiple (2w, 3month); a width for numeric time.
        Left out, it is chosen.
    horizon
        How many periods ahead the model will be used.
    image
        A column of image paths, relative to the table's file.
    drop
        A column to leave out. May be repeated.
    categorical
        A column to read as categories, whatever its cells look like. May be repeated.
    numeric
        A column to read as numbers, likewise.
    date_format
        A format such as %d/%m/%Y, or day-first, month-first, year-first, epoch, excel or number.
    decimal
        The decimal mark, where the file does not show it: a point or a comma.
    encoding
        That of a text file, such as windows-1250 or shift_jis. UTF-8, UTF-16 and UTF-32 need none.
    sheet
        The sheet of a workbook, by name or by number from 1.
    encoder
        timm/resnet18.a1_in1k or a safetensors file: a pretrained network that turns images into columns.
    """

    target: str | None = None
    task: Literal["classification", "regression"] | None = None
    time: str | None = None
    period: str | None = None
    horizon: int = 1
    image: str | None = None
    drop: ColumnNames = field(default_factory=list)
    categorical: ColumnNames = field(default_factory=list)
    numeric: ColumnNames = field(default_factory=list)
    date_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    encoder: str | None = None

    def read(self, path: Path) -> tuple[Any, Any, dict[str, Any]]:
        """A pandas frame, its labels, and the keywords with which `backtest` reads them.

        They are also the estimator's, but for `task`, and `sample_weight` if the file has weights.
        """
        from driftwise.data.notices import warn_about_rows
        from driftwise.data.table import Table
        from driftwise.io import folders
        from driftwise.io.frames import as_frame
        from driftwise.io.readers import Reading, read_whole, split_weights

        options = self
        with naming(path):
            if folders.holds_images(path):
                options = replace(self, target=folders.TARGET, time=folders.TIME, image=folders.IMAGE)
        if options.target is None:
            raise DriftwiseError("Name the column to predict with --target.")
        if options.time is None:
            message = "No --time was given, so the rows are taken to be in time order."
            warnings.warn(message, DriftwiseWarning, stacklevel=2)
        times = _with_parts([options.time] if options.time else [])
        reading = Reading(encoding=self.encoding, sheet=self.sheet, time=times)
        with naming(path):
            verbatim = [options.target, *times, *_with_parts(self.categorical)]
            whole, weights = split_weights(read_whole(path, reading, verbatim))
            table = Table.of(whole)
            target = table.find(options.target, "target")
            image = None if options.image is None else table.find(options.image, "image")
            dropped, categorical, numeric = (
                sorted({at for names in getattr(self, role) for at in table.find_all(names, f"--{role}")})
                for role in ("drop", "categorical", "numeric")
            )
            roles = [target, image, *table.find_all(options.time, "time"), *dropped, *categorical, *numeric]
            if twice := [table.names[at] for at in roles if at is not None and roles.count(at) > 1]:
                raise DriftwiseError(
                    f"The column {twice[0]!r} is named by two of --target, --time, --image, --drop, "
                    "--categorical and --numeric. Give it one role."
                )
        columns = {
            name: folders.located(table.column(at), path) if at == image else table.sources[at]
            for at, name in enumerate(table.names)
            if at != target and at not in dropped
        }
        y, task = _read_target(table.column(target), table.names[target], self.task, weights)
        names = ("time", "period", "horizon", "image", "date_format", "decimal", "encoder")
        keywords = {name: getattr(options, name) for name in names} | {"task": task}
        keywords["categorical"] = [table.names[at] for at in categorical] or None
        keywords["numeric"] = [table.names[at] for at in numeric] or None
        if weights is not None:
            keywords["sample_weight"] = weights
            if len(weightless := (weights == 0).nonzero()[0]):
                warn_about_rows("Left out {rows} of weight 0", len(weightless), f"row {weightless[0] + 1}")
        return as_frame(columns, table.separator), y, keywords


@Parameter(name="*")
@dataclass(kw_only=True)
class FittingOptions:
    """How to fit a method.

    Parameters
    ----------
    settings
        A method's setting, as KEY=VALUE. May be repeated.
    time_budget
        Seconds after which a method's training ends with what it has learned.
    seed
        The same seed gives the same result.
    device
        auto, cpu, cuda, cuda:N or mps, for neural methods.
    """

    settings: Annotated[list[str] | None, Parameter(name="--set")] = None
    time_budget: float | None = None
    seed: int = 0
    device: str = "auto"

    @property
    def keywords(self) -> dict[str, Any]:
        """For an estimator, or for `backtest`."""
        return {"time_budget": self.time_budget, "random_state": self.seed, "device": self.device}


def _read_target(cells: Any, name: str, task: str | None, weights: Any) -> tuple[Any, str]:
    """A file's target as a series, and the name of its task."""
    import pandas as pd

    from driftwise.tasks.choice import guess_task
    from driftwise.tasks.labels import labels_from_file

    def series(values: Any) -> pd.Series:
        return pd.Series(pd.arrays.ArrowExtensionArray(values), name=name)

    if task != "regression":
        labels = series(labels_from_file(cells))
        if task or guess_task(labels, weights).name == "classification":
            return labels, "classification"
        print("Chose --task regression, since the target is continuous.", file=sys.stderr)
    # Numbers stay as they are spelled, for the rest of the table to settle what 1.234 means.
    return series(cells), "regression"


def _with_parts(names: list[str]) -> list[str]:
    """Text with commas may name one column or several."""
    return [part for name in names for part in (name, *name.split(","))]


def configured(method: str, settings: dict[str, Any]) -> "Method":
    """A method with its `--set` values, each of the type that its field has."""
    from driftwise.methods import make_method
    from driftwise.methods.limits import check_settings

    made = make_method(method, **settings)
    defaults = make_method(method).get_params()
    for key, value in settings.items():
        if isinstance(defaults[key], tuple) and not isinstance(value, tuple):
            several = (
                value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
            )
            made.set_params(**{key: tuple(several)})
        elif isinstance(value, float) and value.is_integer() and not isinstance(defaults[key], float):
            made.set_params(**{key: int(value)})  # steps=1e3
    check_settings(made)
    return made


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """`--set KEY=VALUE` options as numbers, booleans, None, tuples or text."""
    parsed = {}
    for setting in settings or []:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not (key and equals and text):
            raise DriftwiseError(
                f"Cannot read --set {setting}. Write it as KEY=VALUE, as in --set steps=500."
            )
        parsed[key.replace("-", "_")] = _parse_value(text)
    return parsed


def _parse_value(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text == "null":
        return None
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


def refuse_overwriting(output: str | os.PathLike[str] | None, *inputs: str | os.PathLike[str] | None) -> None:
    """Refuse an output path that names an input, under any spelling or link."""
    from driftwise.io.folders import IMAGE_SUFFIXES, parquet_parts

    if output is None or not os.path.isfile(output):
        return
    for source in filter(None, inputs):
        if any(_same_file(output, file) for file in parquet_parts(Path(source)) or [Path(source)]):
            raise DriftwiseError(f"The output {output} is also an input. Choose another path for it.")
    if Path(output).suffix.lower() in IMAGE_SUFFIXES:
        raise DriftwiseError(
            f"The output {output} is an image, and may be an input. Choose another path for it."
        )


def _same_file(output: str | os.PathLike[str], source: str | os.PathLike[str]) -> bool:
    try:
        return os.path.samestat(
            os.stat(output), os.fstat(sys.stdin.fileno()) if str(source) == "-" else os.stat(source)
        )
    except (OSError, ValueError):
        return False


def check_writable(output: Path | None, *, streamed: bool = False) -> None:
    """Refuse now a path that could only fail once the work has been done.

    Only output that is `streamed` may go to a device or a pipe.
    """
    if output is None:
        return
    if os.path.isdir(output):
        raise DriftwiseError(f"The output {output} is a folder. Name a file in it.")
    if os.path.exists(output) and not os.path.isfile(output):
        if streamed:
            return
        raise DriftwiseError(f"The output {output} is a device or a pipe. Name a file.")
    folder = next(folder for folder in Path(os.path.realpath(output)).parents if os.path.exists(folder))
    try:
        with tempfile.TemporaryFile(dir=folder), suppress(FileNotFoundError):
            output.stat()  # fails if the name is too long
    except OSError as error:
        cause = error.strerror if folder.is_dir() else f"{folder} is not a folder"
        raise DriftwiseError(f"Cannot write {output}: {cause}. Choose another path.") from error


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before any complaint about its contents."""
    try:
        yield
    except DriftwiseError as error:
        name = "standard input" if str(path) == "-" else str(path)
        if str(error).startswith(f"{name}: "):
            raise
        raise type(error)(f"{name}: {error}") from error
