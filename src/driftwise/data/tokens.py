"""Texts cut into words, word pairs and runs of characters, each of which is known by a hash."""

import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self
from zlib import crc32

import numpy as np
from scipy import sparse

MOST_CHARACTERS = 5_000
# Scripts without spaces are read a character at a time, so that their pairs stand in for words.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# The vowel signs of Indic scripts are part of a word, though `\w` leaves them out.
_TOKEN = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0900-\u0dff])+|\S")
_RUNS = (3, 4, 5)
_LONGEST_SPELLED = 40
_START = ""


def split_words(text: str) -> list[str]:
    """Words and single marks, in lower case."""
    return _TOKEN.findall(unicodedata.normalize("NFKC", text[:MOST_CHARACTERS]).casefold())


@dataclass(frozen=True)
class Tokens:
    """Some texts, as the places in `words` of their words. Each text begins with a mark of its start."""

    words: list[str]
    places: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        known, places, starts = {_START: 0}, array("i"), array("q", [0])
        for text in texts:
            if words := split_words(text):
                places.extend([0, *(known.setdefault(word, len(known)) for word in words)])
            starts.append(len(places))
        return cls(list(known), np.array(places, np.int32), np.array(starts, np.int64))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def text_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    @cached_property
    def terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Each word and each pair of neighbours: the text that it is in, and its hash."""
        hashes, inner = _hashed(self.words)[self.places], np.flatnonzero(self.places)
        pairs = (hashes[inner - 1] + np.uint64(1)) << np.uint64(32) ^ hashes[inner]
        return np.tile(self.text_of[inner], 2), np.concatenate([hashes[inner], pairs])

    @cached_property
    def runs(self) -> tuple[np.ndarray, np.ndarray]:
        """Each run of characters in `words`: the word that it is in, and its hash."""
        sizes = array("i")

        def each() -> Iterator[str]:
            for word in self.words:
                edged = f" {word[:_LONGEST_SPELLED]} "
                runs = [edged[at : at + size] for size in _RUNS for at in range(len(edged) - size + 1)]
                sizes.append(len(runs))
                yield from runs

        hashes = _hashed(each())
        return np.repeat(np.arange(len(self.words), dtype=np.int32), sizes), hashes

    @cached_property
    def presence(self) -> sparse.csr_array:
        """(text, word): 1 where the text has the word."""
        return counted(self.text_of, self.places, (len(self), len(self.words))).sign()


def counted(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """How often each pair of a row and a column comes."""
    places = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), np.float32), places), shape)


def _hashed(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter((crc32(text.encode(errors="replace")) for text in texts), np.uint64)
