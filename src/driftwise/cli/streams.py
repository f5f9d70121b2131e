"""Standard output and error that cannot cost a command its work."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any

from driftwise.errors import output_error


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
