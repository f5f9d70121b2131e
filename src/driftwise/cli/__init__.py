"""Runs a command, and turns what goes wrong into a message and an exit status.

Each command is the function of its name in the module of its name.
"""

import io
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from contextvars import copy_context
from itertools import takewhile
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from driftwise.errors import DriftwiseError, DriftwiseWarning, output_error
from driftwise.progress import show_progress
from driftwise.version import __version__
from driftwise.wording import printable, without_passwords

COMMANDS = {
    "demo": "Make drifting classes and prices, and compare methods on their future.",
    "fit": "Learn from a dated table or dated images, and save the model.",
    "predict": "Score each row of a file for its own date.",
    "forecast": "Carry every series forward over the horizon.",
    "monitor": "Compare new rows with what the model forecast for them.",
    "update": "Learn from newly labelled rows, without the old ones.",
    "export": "Save a model for MLflow to serve.",
    "backtest": "Replay the past to see whether a method beats retraining.",
    "inspect": "Show what a model learned from, and what it found.",
    "bench": "Run methods on the field's benchmarks.",
    "study": "Run one of the papers' studies.",
    "methods": "List the methods, or one method's settings.",
    "datasets": "List the benchmark data sets.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 0, 2 for a mistake, 3 for an alert, 130 for Ctrl-C."""
    with forgiving_streams() as check_output:
        try:
            with _plain_warnings(), _orderly_termination(), show_progress():
                status = copy_context().run(_app(), _completed(sys.argv[1:] if argv is None else argv))
            check_output()
        except (DriftwiseError, CycloptsError) as error:
            _say("error", error.message if isinstance(error, DriftwiseError) else error)
            return 2
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            return 130
        except BrokenPipeError:  # as under `| head`
            return 141
        except MemoryError:
            _say("error", "Out of memory. Use fewer rows or columns, or a larger machine.")
            return 2
    return status if isinstance(status, int) else 0


def _completed(words: Sequence[str]) -> list[str]:
    # A query that starts with a comment is no option.
    whole = [f" {word}" if re.match(r"--[^=\n]*\n|--\s", word) else word for word in words]
    # A model remembers each log's KEY and TIME, so they may be left out after its FILE.
    for at in reversed([at for at, word in enumerate(whole) if word == "--events"]):
        if len([*takewhile(lambda word: not word.startswith("--"), whole[at + 1 :])]) == 1:
            whole[at + 2 : at + 2] = ["", ""]
    return whole


def _say(kind: str, message: object) -> None:
    """Messages quote names and cells from files, which must reach the terminal as text."""
    lines = str(message).splitlines() if isinstance(message, CycloptsError) else [str(message)]
    print(f"{kind}:", "\n".join(printable(without_passwords(line)) for line in lines), file=sys.stderr)


def _app() -> App:
    app = App(
        name="driftwise",
        help="Predict classes or numbers with models that learn how data drifts and train ahead of it.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"driftwise.cli.{name}:{name}", name=name, help=summary, sort_key=order)
    return app


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Each warning once, as one line on standard error."""
    seen = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            _say("warning", re.sub(r"\x1b\[[\d;]*m", "", str(message)))  # some libraries colour theirs

    with warnings.catch_warnings():
        warnings.simplefilter("always", DriftwiseWarning)
        warnings.showwarning = show
        yield


@contextmanager
def _orderly_termination() -> Iterator[None]:
    """Let `kill` unwind like Ctrl-C, so that half-written files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


class _Forgiving:
    """A text stream that keeps its first failure for later, so that files are still written."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream or io.StringIO()  # None under pythonw
        self.failure: OSError | None = None
        if hasattr(stream, "reconfigure"):  # a pipe on Windows takes few letters
            stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        self._attempt(self.stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self.stream.flush)

    def _attempt(self, action: Callable[..., Any], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            self.failure = self.failure or error
            # Python flushes again at exit, and would complain.
            with suppress(OSError, AttributeError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self.stream.fileno())


@contextmanager
def forgiving_streams() -> Iterator[Callable[[], None]]:
    """Yields a function that flushes standard output, and raises if any of it was lost."""
    out = _Forgiving(sys.stdout)

    def check() -> None:
        out.flush()
        if out.failure:
            raise output_error(out.failure)

    with redirect_stdout(out), redirect_stderr(_Forgiving(sys.stderr)):
        try:
            yield check
        finally:
            out.flush()
