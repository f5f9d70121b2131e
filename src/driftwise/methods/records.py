"""Fitted objects as the records of a model file, and back.

A table of records, and no class, decides what is stored. A released field never changes: code that is
reshaped maps its own names onto it, and a change of meaning takes a new record, or a format and a migration.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from driftwise.errors import require
from driftwise.methods.base import Method, State
from driftwise.methods.registry import name_of, stored_class

Array = np.ndarray
Number = Annotated[float, msgspec.Meta(ge=-1.79e308, le=1.79e308)]
Settings = dict[str, Any]
Evidence = list[dict[str, Any]]


class Record(NamedTuple):
    """`home` is the class that stands for it, as `module:Class`. It takes the `fields` as arguments."""

    home: str | None
    fields: dict[str, Any]


@dataclass(frozen=True)
class Nested:
    """A field that holds a record of one of these kinds, or `many` of them. The kind None is null."""

    kinds: tuple[str | None, ...]
    many: bool = False


@dataclass(frozen=True)
class Added:
    """A field that older files lack. `absent` is what is read in its place, and means what they meant."""

    declared: Any
    absent: Any


@dataclass(frozen=True)
class Renamed:
    """A field that the code calls `attribute`."""

    declared: Any
    attribute: str


def one(*kinds: str | None) -> Nested:
    return Nested(kinds)


def many(nested: Nested) -> Nested:
    return replace(nested, many=True)


class Records(dict[str, Record]):
    """A table of records by their kinds, which writes and reads them."""

    def attributes(self, kind: str) -> dict[str, str]:
        """The code's name for each field."""
        fields = self[kind].fields.items()
        return {name: field.attribute if isinstance(field, Renamed) else name for name, field in fields}

    def write(self, kind: str, values: Mapping[str, Any]) -> State:
        fields = self[kind].fields
        return {name: self._written(values[own], fields[name]) for name, own in self.attributes(kind).items()}

    def read(self, kind: str, record: State) -> dict[str, Any]:
        """The record's fields as objects, by the code's names. Raises if it is not as it is declared."""
        found = {}
        for name, own in self.attributes(kind).items():
            declared = self[kind].fields[name]
            declared = declared.declared if isinstance(declared, Renamed) else declared
            if isinstance(declared, Added):
                found[own] = self._read(record.get(name, declared.absent), declared.declared)
            else:
                found[own] = self._read(record[name], declared)
        return found

    def _written(self, value: Any, declared: Any) -> Any:
        if isinstance(declared, Added | Renamed):
            return self._written(value, declared.declared)
        if value is None or not isinstance(declared, Nested):
            return value
        if declared.many:
            return [self._written(item, replace(declared, many=False)) for item in value]
        if isinstance(value, Method):
            return {"record": "method", **pack(value)}
        home = f"{type(value).__module__.removeprefix('driftwise.')}:{type(value).__name__}"
        [kind] = (kind for kind in declared.kinds if kind and self[kind].home == home)
        values = {own: getattr(value, own) for own in self.attributes(kind).values()}
        return {"record": kind, **self.write(kind, values)}

    def _read(self, value: Any, declared: Any) -> Any:
        if not isinstance(declared, Nested):
            return msgspec.convert(value, declared)
        if declared.many:
            items = msgspec.convert(value, list)
            return tuple(self._read(item, replace(declared, many=False)) for item in items)
        kind = None if value is None else value["record"]
        require(kind in declared.kinds, f"a record of the kind {kind!r}")
        if kind is None:
            return None
        fields = self.read(kind, value)
        return unpack(fields) if kind == "method" else resolve_name(f"driftwise.{self[kind].home}")(**fields)


def pack(method: Method) -> State:
    return {"name": name_of(type(method)), "settings": plain_settings(method), "state": method.get_state()}


def unpack(packed: State) -> Method:
    method = stored_class(packed["name"])(**packed["settings"])
    method.set_state(packed["state"])
    return method


def plain_settings(method: Method) -> dict[str, Any]:
    """A method's settings, with any estimator of the user's among them as the text that shows it."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(plain, value))
        return " ".join(repr(value).split()) if hasattr(value, "fit") else value

    return {key: plain(value) for key, value in method.get_params(deep=False).items()}
