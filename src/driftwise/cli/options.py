"""Options and checks that several commands share."""

import ast
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from driftwise.errors import DriftwiseError
from driftwise.io.outputs import keep_as_private_as, refuse_foreign
from driftwise.wording import passwords_in

if TYPE_CHECKING:
    from driftwise.methods import Method

_LEARNERS = ("classifier", "candidates")

DataPath = Annotated[str, Parameter(allow_leading_hyphen=True)]
"""A file, a folder of images or of Parquet files, a database, or `-` for standard input."""
DataPaths = Annotated[list[str], Parameter(allow_leading_hyphen=True)]
"""One or more of them, or patterns such as `2024-*.csv`."""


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
    positive
        The class that a threshold is for. Left out, the rarer of two.
    cost
        Choose the threshold for these costs of a false positive and of a false negative, as in 1,5.
    recall
        Or choose it to find this share of the positive rows.
    precision
        Or choose it so that this share of the flagged rows is positive.
    """

    settings: Annotated[list[str] | None, Parameter(name="--set")] = None
    time_budget: float | None = None
    seed: int = 0
    device: str = "auto"
    positive: str | None = None
    cost: str | None = None
    recall: float | None = None
    precision: float | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        """For `FitSettings`."""
        names = ("time_budget", "device", "positive", "cost", "recall", "precision")
        return {name: getattr(self, name) for name in names} | {"random_state": self.seed}


def configured(method: str, settings: dict[str, Any]) -> "Method":
    """A method with its `--set` values, each of the type that its field has."""
    from driftwise.methods import make_method
    from driftwise.methods.limits import check_settings

    settings = {
        key: _with_estimators(value) if key in _LEARNERS else value for key, value in settings.items()
    }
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


def _with_estimators(value: Any) -> Any:
    """Each `package.module:Class` among a setting's names, as that estimator with its default settings."""
    if not (isinstance(value, str) and ":" in value):
        return value
    try:
        found = [resolve_name(name.strip())() if ":" in name else name for name in value.split(",")]
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise DriftwiseError(
            f"Cannot make an estimator of {value}: {error}. Name it as in sklearn.linear_model:Ridge."
        ) from error
    return found if len(found) > 1 else found[0]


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


def guard_output(output: Path | None, kind: str, *inputs: str | os.PathLike[str] | None) -> None:
    """Refuse an output path that names an input, under any spelling or link, or a file of another `kind`.

    The command's outputs will be no more open than these inputs.
    """
    from driftwise.io.folders import parquet_parts

    for source in filter(None, inputs):
        if os.path.isfile(source) or os.path.isdir(source):
            keep_as_private_as(source)
    if output is None or not os.path.isfile(output):
        return
    for source in filter(None, inputs):
        if any(_same_file(output, file) for file in parquet_parts(Path(source)) or [Path(source)]):
            raise DriftwiseError(f"The output {output} is also an input. Choose another path for it.")
    refuse_foreign(output, kind)


def _same_file(output: str | os.PathLike[str], source: str | os.PathLike[str]) -> bool:
    try:
        return os.path.samestat(
            os.stat(output), os.fstat(sys.stdin.fileno()) if str(source) == "-" else os.stat(source)
        )
    except (OSError, ValueError):
        return False


def refuse_address(output: Path) -> None:
    """It would become the name of a folder, with its password."""
    if re.match(r"[\w+]{2,}:/", output.as_posix()) or passwords_in(str(output)):
        raise DriftwiseError(f"The output {output} is an address, and only files are written. Name a file.")


def check_writable(output: Path | None, *, streamed: bool = False) -> None:
    """Refuse now a path that could only fail once the work has been done.

    Only output that is `streamed` may go to a device or a pipe.
    """
    if output is None:
        return
    refuse_address(output)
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
def naming(path: os.PathLike[str]) -> Iterator[None]:
    """Put the file's name before any complaint about its contents."""
    try:
        yield
    except DriftwiseError as error:
        name = "standard input" if str(path) == "-" else str(path)
        if error.message.startswith(f"{name}: "):
            raise
        raise type(error)(f"{name}: {error.message}") from error
