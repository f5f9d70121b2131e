"""Errors that a user can mend. The command line prints them without a traceback and exits with 2."""

import errno
import re
from collections.abc import Iterable
from difflib import get_close_matches

from driftwise.wording import without_passwords

# Any other flag is an argument of its own name.
_FLAGS_ALONE = "events-until help json out plugin reasons report set target"
_ARGUMENTS = dict.fromkeys(f"--{flag}" for flag in _FLAGS_ALONE.split()) | {
    "--events-inclusive": "Events' inclusive",
    "--increasing": "monotonic_cst",
    "--decreasing": "monotonic_cst",
    "--seed": "random_state",
    "--weight": "sample_weight",
}


class DriftwiseError(ValueError):
    """A mistake in the data or the options. It gives the cause and the fix, and never a password."""

    def __init__(self, message: object = "") -> None:
        super().__init__(without_passwords(str(message)))

    @property
    def message(self) -> str:
        """As the command line prints it, where options are flags."""
        return super().__str__()

    def __str__(self) -> str:
        flags = dict.fromkeys(re.findall(r"--[a-z][a-z-]*[a-z]", self.message))
        names = {flag: _ARGUMENTS.get(flag, flag[2:].replace("-", "_")) for flag in flags}
        arguments = [f"{flag} is {name}=" for flag, name in names.items() if name]
        return self.message + (f" (In Python, {', '.join(arguments)})" if arguments else "")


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
