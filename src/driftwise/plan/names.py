"""The few hints that are taken from a column's name. Each settles only what would otherwise be refused."""

import re

from driftwise.wording import words_of

_AHEAD = {
    *("due", "deadline", "expected", "estimated", "eta", "planned", "plan", "scheduled", "sched", "promised"),
    *("requested", "target", "arrival", "departure", "checkin", "checkout", "check", "travel", "appointment"),
    *("expiry", "expires", "expiration", "maturity", "renewal", "event", "start", "valid", "until"),
}
_CLASSES = {"class", "label", "category", "type", "kind", "code", "id", "group", "cluster", "digit"}
_COUNTS = {"count", "counts", "cnt", "n", "num", "qty", "quantity", "units", "sales", "amount", "total"}
# A few ages or scores may well be classes, so these never speak against the cells.
_AMOUNTS = {
    *("age", "price", "cost", "income", "revenue", "profit", "salary", "wage", "spend", "value", "score"),
    *("demand", "volume", "size", "weight", "height", "length", "distance", "duration", "delay", "load"),
    *("temp", "temperature", "pressure", "speed", "rate", "percent", "balance", "stock", "population"),
}
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|key|index|row|uuid)|unnamed: \d+|__index_level_\d+__)|.*[a-z]I[dD]"
)


def says_planned(name: str) -> bool:
    """Of dates that are set ahead of time."""
    words = set(words_of(name))
    return bool(words & _AHEAD) and "actual" not in words


def says_identifier(name: str) -> bool:
    return _IDENTIFIER.fullmatch(name) is not None


def target_kind(name: str) -> str | None:
    """What a target is called: "classes", "counts" or "amounts"."""
    words = words_of(name)
    head = words[-1] if words else ""
    if {*words} & _CLASSES and head not in _COUNTS | _AMOUNTS:  # a group_size is no group
        return "classes"
    if {*words} & _COUNTS:
        return "counts"
    plural = len(head) > 3 and head.endswith("s") and head[:-1] not in _CLASSES  # as calls or deaths
    plural &= not head.endswith(("ss", "us", "is", "species", "classes", "categories", "targets"))
    return "amounts" if plural or {*words} & _AMOUNTS else None
