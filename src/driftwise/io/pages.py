"""Writes a page of HTML."""

import os

from driftwise.io.atomic import atomic_write
from driftwise.io.outputs import refuse_foreign


def written_to(page: str, path: str | os.PathLike[str] | None) -> str:
    """The page, once it has been written to `path`, if that is given."""
    if path is not None:
        refuse_foreign(path, "report")
        with atomic_write(path) as file:
            file.write(page.encode("utf-8", "replace"))
    return page
