"""Errors that a user can mend. The command line prints them without a traceback and exits with 2."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class DriftwiseError(ValueError):
    """A mistake in the data or the options. The message gives the cause and the fix."""


class UnavailableError(DriftwiseError, AttributeError):
    """A model lacks what one of its attributes is made from."""


class ModelFileError(DriftwiseError):
    """A model file that is damaged, hostile or from a newer release."""


class TrainingError(DriftwiseError):
    """Training broke down, as with a loss that is not finite."""


class DriftwiseWarning(UserWarning):
    """The work went on, but the user should know something about it."""


def output_error(error: OSError) -> Exception:
    """What a failed write to a stream means. Windows calls a closed pipe an invalid argument."""
    if isinstance(error, BrokenPipeError) or error.errno == errno.EINVAL:
        return BrokenPipeError(errno.EPIPE, "The reader has closed the pipe")
    return DriftwiseError(
        f"Cannot write the output: {error.strerror}. Free some space, or send it elsewhere."
    )


def require(condition: object, what: str) -> None:
    """For a value that may come from a stranger's file. `load` names the file."""
    if not condition:
        raise ValueError(f"{what} cannot be right")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists the choices."""
    by_folded = {str(choice).casefold(): str(choice) for choice in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    choices = list(by_folded.values())
    return f"Choose from: {', '.join(choices[:30])}{', ...' if len(choices) > 30 else ''}."
