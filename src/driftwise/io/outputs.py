"""Writes a file whole or not at all, and never over a file of another kind."""

import os
import re
import secrets
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from driftwise.errors import DriftwiseError, DriftwiseWarning

_BYTES_READ = 1 << 16
_ADDED_COLUMNS = re.compile(r"(?s)(^|\0)prediction(\.\d+)?\0(proba_|lower)")
OPEN, OWNER_ONLY = 0o666, 0o600
_most_open: ContextVar[int] = ContextVar("most_open", default=OPEN)


def mode_for_copies(path: str | os.PathLike[str]) -> int:
    """The most open mode for a file that is made from this one: closed to whoever cannot read it."""
    mode = os.stat(path).st_mode if os.path.exists(path) else OPEN
    return OWNER_ONLY | (0o060 if mode & 0o040 else 0) | (0o006 if mode & 0o004 else 0)


def keep_as_private_as(path: str | os.PathLike[str]) -> None:
    """For every file that is written in this context from now on."""
    _most_open.set(_most_open.get() & mode_for_copies(path))


def mode_for_folders() -> int:
    return (mode := _most_open.get()) | (mode & 0o444) >> 2


@contextmanager
def atomic_write(path: str | os.PathLike[str], mode: int = OPEN) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once the block has ended without an error.

    It has no permission that `mode`, the file that it replaces or a command's inputs lack.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise DriftwiseError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        mode &= _most_open.get() & (target.stat().st_mode if target.exists() else OPEN)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(mode)
        draft.replace(target)
    except OSError as error:
        raise DriftwiseError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another path."
        ) from error
    finally:
        if draft.exists():
            draft.unlink()


def refuse_foreign(path: str | os.PathLike[str] | None, kind: str) -> None:
    """Refuse to write a "model", "report", "table of predictions", "figure" or "table" over another file."""
    if path is None or not os.path.isfile(path) or not os.path.getsize(path):
        return
    with suppress(OSError, DriftwiseError):
        if _KINDS[kind](Path(path)):
            return
    raise DriftwiseError(
        f"The output {path} exists, and is not a {kind} that driftwise wrote. Choose another path, or delete "
        "the file first."
    )


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_BYTES_READ)


def _is_model(path: Path) -> bool:
    """A damaged one too: nothing else is named .dw."""
    return path.suffix == ".dw" or _start(path)[8:].startswith(b'{"__metadata__":{"driftwise"')


def _is_report(path: Path) -> bool:
    return re.match(rb"(?s)\s*<!doctype html>.*?driftwise</title>", _start(path)) is not None


def _holds_predictions(path: Path) -> bool:
    from driftwise.io.readers import read_batches

    with warnings.catch_warnings(action="ignore", category=DriftwiseWarning):
        names = next(read_batches(path)).column_names
    return _ADDED_COLUMNS.search("\0".join(names)) is not None


_KINDS: dict[str, Callable[[Path], bool]] = {
    "model": _is_model,
    "report": _is_report,
    "table of predictions": _holds_predictions,
    "figure": lambda path: b"Software\0Matplotlib" in _start(path),
    "table": lambda path: re.fullmatch(rb".*\n\n(\|.*\|\n)+", _start(path)) is not None,
}
