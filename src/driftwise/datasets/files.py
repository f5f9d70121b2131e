"""Where benchmark files are kept, and how they are downloaded and unpacked."""

import os
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pooch
from scipy.io.matlab import MatReadError

from driftwise.errors import DriftwiseError
from driftwise.io.outputs import atomic_write

_SECONDS_TO_ANSWER = 30
_MOST_MEMBERS = 500_000


class MissingDataError(DriftwiseError):
    """A benchmark's files are absent. The message says which file to put where."""


def data_path(relative: str) -> Path:
    """A place under `papers/` in DRIFTWISE_DATA, or else in the user's cache."""
    root = os.environ.get("DRIFTWISE_DATA") or pooch.os_cache("driftwise")
    return Path(root).expanduser() / _within_root(relative)


def _within_root(relative: str) -> str:
    return os.path.normpath(f"papers/{relative}")


def require(relative: str, what: str) -> Path:
    path = data_path(relative)
    if not path.exists():
        raise MissingDataError(
            f"{path} is missing. Put {what} there, or set DRIFTWISE_DATA to a folder that holds "
            f"{_within_root(relative)}."
        )
    return path


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with a benchmark's file into one message."""
    try:
        yield
    except DriftwiseError:
        raise
    except (
        OSError,
        EOFError,
        ValueError,
        KeyError,
        IndexError,
        TypeError,
        MatReadError,
        zlib.error,
        zipfile.BadZipFile,
    ) as error:
        raise DriftwiseError(
            f"{path} is damaged or has another layout ({type(error).__name__}: {error}). Fetch it again."
        ) from error


def download(url: str, path: Path, intact: Callable[[Path], bool]) -> None:
    """Fetch a file, from DRIFTWISE_MIRROR if that is set. It appears at `path` only whole and checked."""
    if mirror := os.environ.get("DRIFTWISE_MIRROR"):
        url = f"{mirror.rstrip('/')}/{path.name}"
    advice = f"Fetch it by hand and put it at {path}, or set DRIFTWISE_DATA to a folder that has it."
    with atomic_write(path) as draft:
        print(f"Downloading {url}", file=sys.stderr)
        try:
            pooch.HTTPDownloader(timeout=_SECONDS_TO_ANSWER, chunk_size=2**20)(url, draft, None)
        except (OSError, ValueError) as error:
            reason = getattr(getattr(error, "response", None), "reason", None) or type(error).__name__
            raise MissingDataError(f"Cannot download {url} ({reason}). {advice}") from error
        draft.flush()
        if not intact(Path(draft.name)):
            raise MissingDataError(f"The file at {url} does not have the published checksum. {advice}")


def unpack(archive: Path, folder: Path, most_bytes: int) -> None:
    """Unpack a tar archive's plain files into a new folder, which appears only once it is complete."""
    try:
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".unpacking") as scratch:
            draft = Path(scratch).resolve() / "files"
            draft.mkdir()
            _extract(archive, draft, most_bytes)
            draft.replace(folder)
    except (OSError, EOFError, tarfile.TarError) as error:
        raise DriftwiseError(
            f"Cannot unpack {archive} into {folder}: {error}. Fetch the archive again, or unpack it by hand."
        ) from error


def _extract(archive: Path, folder: Path, most_bytes: int) -> None:
    total = 0
    with tarfile.open(archive) as members:
        for count, member in enumerate(members):
            total += member.size
            if total > most_bytes or count > _MOST_MEMBERS:
                raise tarfile.TarError(f"it holds more than the {most_bytes:,} bytes or the files expected")
            destination = (folder / member.name).resolve()
            if not destination.is_relative_to(folder):
                raise tarfile.TarError(f"{member.name!r} points outside the folder")
            # Links and devices are left out, so nothing can lead a later file elsewhere.
            if member.isfile() and (content := members.extractfile(member)):
                destination.parent.mkdir(parents=True, exist_ok=True)
                destination.write_bytes(content.read())
