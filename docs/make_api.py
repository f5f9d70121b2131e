"""Write docs/reference/api.md from the docstrings: `python docs/make_api.py`."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, get_args, get_origin

PAGE = Path(__file__).parent / "reference" / "api.md"
MODULES = [
    "driftwise",
    "driftwise.datasets",
    "driftwise.methods",
    "driftwise.methods.limits",
    "driftwise.nn",
    "driftwise.nn.period_gradients",
    "driftwise.checks",
]
# Public, but left out of `__all__` because importing it imports torch.
LAZY_NAMES = {"driftwise.methods": ["NeuralMethod"]}
INTRODUCTION = """# Python API

This page is made from the docstrings by `make api`, so edit those and not the page. The [guide](../guide.md)
shows the API in use. Each [built-in method](methods.md) is also a class in `driftwise.methods`, such as
`Auto` or `LSSAE`, and `driftwise methods NAME` lists its settings."""
WIDTH = 110
SECTION = re.compile(r"(?m)^([A-Z][a-z]+(?: [A-Za-z]+)?):\n((?:(?: {4}.*)?(?:\n|\Z))+)")
LIST_SECTIONS = ("Args", "Attributes", "Raises")
EXAMPLE = re.compile(r"(?m)^>>> .*(?:\n.+)*(?:\n\n>>> .*(?:\n.+)*)*")


def is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).split(".")[0] == "driftwise"


def public_names(module: ModuleType) -> list[str]:
    """`__all__`, or else the public classes, functions and annotated types that the module defines."""
    defined = [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and callable(value)
        if get_origin(value) is Annotated or value.__module__ == module.__name__
    ]
    return [*getattr(module, "__all__", defined), *LAZY_NAMES.get(module.__name__, [])]


def public_members(kind: type) -> dict[str, Any]:
    """The methods and properties that a class gets from driftwise, and not from scikit-learn or torch."""
    members = {}
    for name in dir(kind):
        value = inspect.getattr_static(kind, name)
        function = value.fget if isinstance(value, property) else getattr(value, "func", getattr(kind, name))
        if not name.startswith("_") and inspect.isroutine(function) and is_ours(function):
            members[name] = value if isinstance(value, property | cached_property) else function
    return members


def signature(name: str, function: Callable[..., Any]) -> str:
    """The call without its annotations, whose spelling changes with the versions of other libraries."""
    parameters = inspect.signature(function).parameters.values()
    plain = inspect.Signature([one.replace(annotation=one.empty) for one in parameters if one.name != "self"])
    return re.sub(r"<[^<>]*>", "...", f"{name}{plain}")  # such a default may show a memory address


def section(match: re.Match[str]) -> str:
    title, body = match[1], textwrap.dedent(match[2]).strip()
    if title in LIST_SECTIONS:
        body = re.sub(r"(?m)^(\S[^:\n]*):", r"- `\1`:", body).replace("\n    ", "\n  ")
    return f"**{title}**\n\n{body}\n\n"


def prose(value: Any) -> str:
    """A Google-style docstring as Markdown."""
    text = inspect.cleandoc(value.__doc__ or "")
    if inspect.isclass(value) and text.startswith(f"{value.__name__}("):  # written by `dataclass`
        return ""
    return EXAMPLE.sub(r"```pycon\n\g<0>\n```", SECTION.sub(section, text)).strip()


def describe(name: str, value: Any) -> Iterator[str]:
    if get_origin(value) is Annotated:
        kind, limits = get_args(value)
        yield f"The type of a setting: `{kind.__name__}`, with a value {limits}."
    elif isinstance(value, tuple | dict):
        yield f"A `{type(value).__name__}` of {', '.join(f'`{item}`' for item in value)}."
    elif inspect.isclass(value) and issubclass(value, BaseException):
        yield prose(value)
    elif is_ours(value):
        yield f"```text\n{textwrap.fill(signature(name, value), WIDTH, subsequent_indent='    ')}\n```"
        yield prose(value)
    else:
        yield "A type alias."


def describe_members(name: str, kind: type, owners: dict[Any, str]) -> Iterator[str]:
    """A member is only named if it has no docstring, or if `owners` says that another class showed it."""
    only_named: dict[str, list[str]] = {}
    for member, value in public_members(kind).items():
        call = signature(member, value) if callable(value) else member
        if owner := owners.get(value):
            only_named.setdefault(f"As in [`{owner}`](#{owner.lower()})", []).append(member)
        elif text := prose(value):
            owners[value] = name
            yield f"#### `{name}.{call}`\n\n{text}"
        else:
            only_named.setdefault("Other members", []).append(call)
    for title, calls in only_named.items():
        yield f"**{title}:** {', '.join(f'`{call}`' for call in calls)}."


def blocks() -> Iterator[str]:
    yield INTRODUCTION
    yield "\n".join(f"- [`{path}`](#{path.replace('.', '')})" for path in MODULES)
    shown: set[tuple[str, int]] = set()
    owners: dict[Any, str] = {}
    for module in map(import_module, MODULES):
        yield f"## `{module.__name__}`"
        yield prose(module)
        for name in public_names(module):
            value = getattr(module, name)
            if (name, id(value)) not in shown:
                shown.add((name, id(value)))
                yield f"### `{name}`"
                yield from describe(name, value)
                if inspect.isclass(value) and is_ours(value):
                    yield from describe_members(name, value, owners)


def page() -> str:
    return "\n\n".join(filter(None, blocks())) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
