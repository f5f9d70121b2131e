"""Text in the encodings that programs and spreadsheets write, as UTF-8."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from driftwise.data import capacity
from driftwise.errors import DriftwiseError

# Zero bytes at the end of a cell, as fixed-width exports leave them.
_PADDING = re.compile(rb'(?<!\0)\0++(?=[,;|"\t\r\n]|\Z)')
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def as_utf8(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Blocks of whole lines, without a byte-order mark."""
    first = next(blocks, b"")
    blocks = chain([first], blocks)
    if wide := _wide_encoding(first):
        blocks = _transcoded(blocks, wide)
    encoding, line = None, 1
    for number, block in enumerate(_whole_lines(blocks)):
        if b"\0" in block and b"\0" in (block := _PADDING.sub(b"", block)):
            raise DriftwiseError(
                "This is not text, or it is damaged: it has zero bytes. "
                "Give a CSV, TSV, Parquet, Excel, JSON Lines or ARFF file."
            )
        block = block.rstrip(b"\x1a")  # the end-of-file mark of DOS
        if number == 0:
            block = block.removeprefix(codecs.BOM_UTF8)
        if not block.isascii():
            # Until now all was ASCII, which both encodings share, so the choice can wait until here.
            encoding = encoding or _narrow_encoding(block)
            block = (
                _checked(block, line) if encoding == "utf-8" else block.decode(encoding, "replace").encode()
            )
        line += count_lines(block)
        yield block


def count_lines(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[:400:2].count(0), start[1:400:2].count(0)
    if max(even, odd) > 0.25 * len(start[:400]) and min(even, odd) < 0.1 * max(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _transcoded(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    try:
        yield from (text.encode() for text in codecs.iterdecode(blocks, encoding))
    except UnicodeError as error:
        raise DriftwiseError(
            f"The {encoding.upper()} text is damaged or cut short. Save it again."
        ) from error


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        block = rest + block
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        rest = block[end:]
        if len(rest) > capacity.MOST_LINE_BYTES:
            raise DriftwiseError(
                f"A line is longer than {capacity.MOST_LINE_BYTES >> 20} MiB, the limit. "
                "Check that this is a table."
            )
        if end:
            yield block[:end]
    if rest:
        yield rest


def _narrow_encoding(block: bytes) -> str:
    """Windows-1252 text is hardly ever valid UTF-8, so most of the non-ASCII letters decide."""
    text = block.decode("utf-8", "replace")
    invalid = text.count("\ufffd") - block.count("\ufffd".encode())
    non_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return "cp1252" if 2 * invalid > non_ascii else "utf-8"


def _checked(block: bytes, line: int) -> bytes:
    try:
        block.decode()
    except UnicodeDecodeError as error:
        raise DriftwiseError(
            f"Line {line + count_lines(block[: error.start])} is not UTF-8, though other lines are. "
            "Save the whole file as UTF-8."
        ) from error
    return block
