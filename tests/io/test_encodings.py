"""Text is read in its own encoding, or the user is told how to name it."""

import warnings

import pytest

from driftwise import DriftwiseError, DriftwiseWarning, read_table
from driftwise.io import sources

pytestmark = pytest.mark.filterwarnings("error")

WORDS = {
    "shift_jis": ["小", "成", "大"],
    "windows-1250": ["Plzeň", "Łódź"],
    "windows-1251": ["Казань", "Омск"],
    "gb18030": ["高", "低"],
    "windows-1252": ["Köln", "café"],
}


def table_of(words):
    return "x,word\n" + "".join(f"1,{word}\n" for word in words)


@pytest.mark.parametrize("encoding", WORDS)
def test_a_named_encoding_is_used_and_a_guess_is_never_silent(encoding, saved):
    path = saved(table_of(WORDS[encoding]).encode(encoding))
    assert list(read_table(path, encoding=encoding).word) == WORDS[encoding]
    with pytest.raises((DriftwiseError, DriftwiseWarning), match="--encoding"):
        read_table(path)


def test_a_late_accent_decides_the_encoding_and_is_shown(saved, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 64)
    with pytest.warns(DriftwiseWarning, match="Windows-1252: 'café€'"):
        assert read_table(saved(table_of(["x"] * 99 + ["café€"]).encode("cp1252"))).word[99] == "café€"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("cell", ["0.123", "98765"])
def test_digits_in_utf16_without_a_mark(cell, encoding, saved):
    assert list(read_table(saved(table_of([cell] * 99).encode(encoding))).word) == [cell] * 99


@pytest.mark.parametrize(("mark", "encoding"), [("", "cp1252"), ("", "utf-16-le"), ("\ufeff", "utf-32-be")])
def test_a_short_file_that_starts_like_an_image_is_text(mark, encoding, saved):
    warnings.filterwarnings("ignore", "The file is not UTF-8")
    frame = read_table(saved(f"{mark}BMI,é\n1,é\n".encode(encoding)))
    assert frame.to_dict("list") == {"BMI": ["1"], "é": ["é"]}


def test_a_mark_is_dropped_under_a_named_encoding(saved):
    assert list(read_table(saved('\ufeff{"a": 1}\n'), encoding="utf-8").a) == [1]


@pytest.mark.parametrize("name", ["klingon", "base64", ""])
def test_an_unknown_encoding(name, saved):
    with pytest.raises(DriftwiseError, match="There is no encoding"):
        read_table(saved("a,b\n1,2\n"), encoding=name)
