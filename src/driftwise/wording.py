"""Counts, lists and users' text, as messages write them."""

import re
from collections.abc import Sequence

# Control codes, line separators, overrides of the writing direction, and halves of surrogate pairs.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Each gives what stays, and then the password.
_PASSWORDS = (
    # In a URL, which may lack its colon, and as a path a slash. What starts like a port may hold no space.
    re.compile(
        r"((?:\w\w:|postgres[\w+]{0,20}(?!/[^:/\s]*: ))/+[^:/\s]*)"
        r":((?!\d+(?:[/?#]|[,:.] |,[^\s@]*/)).*|\S*)(?=@)"
    ),
    re.compile(r"((?<![\w.-])[\w.-]+):(?![/\\])(\S+)(?=@)"),  # in one whose scheme is lost or mistyped
    re.compile(r"(?i)([?&])\w*(?:password|pwd|token)=((?:(?![:.,] )[^&#\n])*)&?"),
    re.compile(r"(?i)(; *(?:password|pwd) *=)(\{[^}]*\}|[^;\n]*)"),  # among the keywords of ODBC
    re.compile(r"(?i)((?:password|pwd)\s*=\s*)('(?:\\'|[^'])*'|\"[^\"]*\"|(?:\\.|\S)*)"),  # and of libpq
)


def printable(text: str) -> str:
    """Text with control characters spelled out, so that a name in a file cannot drive the terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def shown(cell: object) -> str:
    """A cell as a message quotes it."""
    text = without_passwords(str(cell)[:1000])
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def the_target(name: object) -> str:
    return f"The target {name!r}" if name else "The target"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Sequence[str], at_most: int = 3, last: str = " and ") -> str:
    """Words joined as in a sentence.

    >>> listed(["a", "b", "c", "d", "e"])
    'a, b, c and 2 more'
    """
    if len(words) > at_most:
        return f"{', '.join(words[:at_most])} and {len(words) - at_most:,} more"
    return last.join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def words_of(name: str) -> list[str]:
    """A column's name as lower-case words.

    >>> words_of("closedAt_2")
    ['closed', 'at']
    """
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def passwords_in(text: str) -> list[str]:
    """Those of the addresses in a text, as they are written."""
    return [match[2] for pattern in _PASSWORDS for match in pattern.finditer(text)]


def without_passwords(text: str) -> str:
    """
    >>> without_passwords("postgresql://ann:s3cr@t@db/shop?password=x&sslmode=require")
    'postgresql://ann@db/shop?sslmode=require'
    >>> without_passwords("host=db password='my secret' user=ann")
    'host=db password= user=ann'
    """
    for pattern in _PASSWORDS:
        text = pattern.sub(r"\1", text)
    return text
