"""A file's bytes, whether it is plain, compressed or a pipe, and what kind of table they hold."""

import bz2
import codecs
import gzip
import lzma
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

import chardet

from driftwise.data import capacity
from driftwise.errors import DriftwiseError, suggest

BLOCK_BYTES = 4 << 20
_OPENERS: dict[bytes, Callable[[Path], Any]] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open}
_OPENERS |= {b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)}
_KINDS = {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".ods", ".jsonl", ".ndjson", ".arff"}
_UNPACKING_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1252"
_THROUGH_FIRST_ACCENT = re.compile(rb"[\0-\x7f]*+[^\r\n]*+[\r\n]?")
# Zero bytes at the end of a cell, as fixed-width exports leave them.
_PADDING = re.compile(rb'(?<!\0)\0++(?=[,;|"\t\r\n]|\Z)')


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

    def unpacked(self) -> AbstractContextManager[Path]:
        """A plain file with these bytes, for readers that need to seek."""
        return _scratch_copy(self.blocks()) if self.unpack else nullcontext(self.path)

    def encoding(self) -> str:
        """Going by the first line that is not ASCII, so that a later one in another encoding is refused."""
        block = next((block for block in self.blocks() if not block.isascii()), next(self.blocks(), b""))
        sample = block if b"\0" in block else _THROUGH_FIRST_ACCENT.findall(block)[0]
        # In lower case, a header such as BMI does not pass for the signature of an image.
        found = chardet.detect(sample.lower(), max_bytes=BLOCK_BYTES, include_encodings=_ENCODINGS.split())
        # Among digits, and with no byte-order mark, chardet misses UTF-16 or swaps its bytes.
        if found["encoding"] in (None, "utf-16-le", "utf-16-be") and sample.count(0) > len(sample) / 4:
            return "utf-16-be" if sample[::2].count(0) > sample[1::2].count(0) else "utf-16-le"
        return found["encoding"] or "utf-8"

    def lines(self, encoding: str) -> Iterator[bytes]:
        """The text as UTF-8, in blocks of whole lines."""
        rest, line = b"", 1
        try:
            for text in codecs.iterdecode(self.blocks(), encoding):
                block = rest + text.encode()
                block = block.removeprefix(codecs.BOM_UTF8) if line == 1 else block
                end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
                rest, line = block[end:], line + count_lines(block[:end])
                if len(rest) > capacity.MOST_LINE_BYTES:
                    raise DriftwiseError(
                        f"A line is longer than {capacity.MOST_LINE_BYTES >> 20} MiB, the limit. "
                        "Check that this is a table."
                    )
                yield _without_padding(block[:end])
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                _without_padding(error.object if encoding == "utf-8" else b"")
                line += count_lines(error.object[: error.start])
            raise DriftwiseError(
                f"Line {line} is not {encoding.upper()}. Name the file's encoding with --encoding (such as "
                "windows-1250 or shift_jis), or save the whole file as UTF-8."
            ) from error
        yield _without_padding(rest).rstrip(b"\x1a")  # the end-of-file mark of DOS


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
                path = stack.enter_context(_scratch_copy(iter(lambda: stream.read(BLOCK_BYTES), b"")))
            source = Source(path, _unpacker(path))
        except (*_UNPACKING_ERRORS, UnicodeDecodeError) as error:
            raise _unreadable(error) from error
        yield source


def count_lines(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def numbered_lines(blocks: Iterator[bytes]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    for number, line in enumerate(chain.from_iterable(map(bytes.splitlines, blocks)), start=1):
        if text := line.decode().strip():
            yield number, text


def _without_padding(block: bytes) -> bytes:
    if b"\0" in block and b"\0" in (block := _PADDING.sub(b"", block)):
        raise DriftwiseError(
            "This is not text, or it is damaged: it has zero bytes. "
            "Give a CSV, TSV, Parquet, Excel, JSON Lines or ARFF file."
        )
    return block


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
    return lambda path: zipfile.Path(path, member.filename).open("rb")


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
def _scratch_copy(blocks: Iterator[bytes]) -> Iterator[Path]:
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="driftwise-"))
            with Path(folder, "data").open("wb") as file:
                file.writelines(blocks)
        except OSError as error:
            raise DriftwiseError(
                f"Cannot copy the data to a temporary file: {error.strerror}. "
                "Free some space, or set TMPDIR to another folder."
            ) from error
        yield Path(folder, "data")


def _unreadable(error: Exception) -> DriftwiseError:
    if isinstance(error, OSError) and error.strerror:
        return DriftwiseError(f"Cannot read the file: {error.strerror}. Check the path and its permissions.")
    return DriftwiseError(f"Cannot unpack the file: {error}. It is damaged or cut short; get a fresh copy.")
