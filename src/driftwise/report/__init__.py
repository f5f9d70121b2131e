"""Fills the templates of the pages, which need no network and run no script."""

from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from driftwise.text_tables import score_cell
from driftwise.version import __version__
from driftwise.wording import counted, listed


def render_template(name: str, filters: Mapping[str, Callable[..., Any]] | None = None, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("driftwise.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": score_cell, "counted": counted, "listed": listed, **(filters or {})}
    return environment.get_template(name).render(version=__version__, **values)
