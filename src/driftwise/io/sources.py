"""A file's bytes, whether it is plain, compressed or a pipe, and what kind of table they hold."""

import bz2
import gzip
import lzma
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from driftwise.data import capacity
from driftwise.errors import DriftwiseError, suggest

BLOCK_BYTES = 4 << 20
_OPENERS: dict[bytes, Callable[[Path], Any]] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open}
_OPENERS |= {b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)}
_KINDS = {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".ods", ".jsonl", ".ndjson", ".arff"}
_UNPACKING_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)


@dataclass(frozen=True)
class Source:
    """Bytes that can be read any number of times. `unpack` opens them if the file is compressed."""

    path: Path
    unpack: Callable[[Path], Any] | None = None

    def blocks(self) -> Iterator[bytes]:
        size = 0
        try:
            packed_size = self.path.stat().st_size
            with self.unpack(self.path) if self.unpack else self.path.open("rb") as file:
                while block := file.read(BLOCK_BYTES):
                    size += len(block)
                    if self.unpack:
                        check_unpacked_size(size, packed_size)
                    yield block
        except _UNPACKING_ERRORS as error:
            raise _unreadable(error) from error

    def kind(self) -> str:
        """Whether the bytes are `parquet`, a `workbook` or `text`, whatever the file's name says."""
        return _KINDS.get(next(self.blocks(), b"")[:4], "text")

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        """A plain file with these bytes, for readers that need to seek."""
        if self.unpack is None:
            yield self.path
            return
        with _scratch_file() as (path, file):
            try:
                file.writelines(self.blocks())
                file.close()
            except OSError as error:
                raise _no_room(error) from error
            yield path


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    """The source at `path`, which is `-` for standard input. Nothing is ever unpacked under its own name."""
    with ExitStack() as stack:
        try:
            if str(path) != "-" and not path.exists():
                neighbours = [file.name for file in path.parent.glob("*") if file.name[0] != "."][:1000]
                hint = suggest(path.name, neighbours)
                raise DriftwiseError(
                    f"There is no such file. {hint if hint[:3] == 'Did' else 'Check the path.'}"
                )
            if str(path) == "-" or not path.is_file():
                stream = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
                path, copy = stack.enter_context(_scratch_file())
                shutil.copyfileobj(stream, copy)
                copy.close()
            source = Source(path, _unpacker(path))
        except (*_UNPACKING_ERRORS, UnicodeDecodeError) as error:
            raise _unreadable(error) from error
        yield source


def check_unpacked_size(size: int, packed_size: int) -> None:
    allowed = max(capacity.FREELY_UNPACKED_BYTES, capacity.MOST_UNPACKING_RATIO * packed_size)
    allowed = min(allowed, capacity.MOST_UNPACKED_BYTES)
    if size > allowed:
        raise DriftwiseError(
            f"The file unpacks to more than {allowed >> 20:,} MiB, the limit for one of its size. "
            "If it is sound, unpack it yourself and give the table as plain CSV."
        )


def _unpacker(path: Path) -> Callable[[Path], Any] | None:
    with path.open("rb") as file:
        start = file.read(10)
    if not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
    with zipfile.ZipFile(path) as archive:
        if _WORKBOOK_PARTS & set(archive.namelist()):
            return None
        member = _only_table(archive)
    check_unpacked_size(member.file_size, path.stat().st_size)

    @contextmanager
    def open_member(path: Path) -> Iterator[IO[bytes]]:
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            yield file

    return open_member


def _only_table(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    files = [
        member
        for member in archive.infolist()
        if not member.filename.endswith("/") and not PurePosixPath(member.filename).name.startswith(".")
    ]
    tables = [
        file for file in files if PurePosixPath(file.filename).suffix.lower() in _TABLE_SUFFIXES
    ] or files
    if len(tables) != 1:
        names = ", ".join(repr(file.filename) for file in tables[:5])
        raise DriftwiseError(
            f"The archive holds {len(tables)} files ({names or 'it is empty'}), not one table. "
            "Unpack it and name the table or the folder of images."
        )
    return tables[0]


@contextmanager
def _scratch_file() -> Iterator[tuple[Path, IO[bytes]]]:
    with tempfile.TemporaryDirectory(prefix="driftwise-") as folder, open(Path(folder, "data"), "wb") as file:
        yield Path(folder, "data"), file


def _unreadable(error: Exception) -> DriftwiseError:
    if isinstance(error, OSError) and error.strerror:
        return DriftwiseError(f"Cannot read the file: {error.strerror}. Check the path and its permissions.")
    return DriftwiseError(f"Cannot unpack the file: {error}. It is damaged or cut short; get a fresh copy.")


def _no_room(error: OSError) -> DriftwiseError:
    return DriftwiseError(
        f"Cannot unpack the file in {tempfile.gettempdir()}: {error.strerror}. "
        "Free some space, or set TMPDIR to another folder."
    )
