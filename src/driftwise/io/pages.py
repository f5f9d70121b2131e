"""A page of HTML, to write to a file or to show in a notebook."""

import html
import os
from dataclasses import dataclass, field

from driftwise.io.outputs import atomic_write, refuse_foreign


@dataclass(frozen=True)
class Page:
    """It needs no network and runs no script. A notebook shows it."""

    title: str
    text: str = field(repr=False)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Its text, which is also written to `path`, if that is given."""
        if path is not None:
            refuse_foreign(path, "report")
            with atomic_write(path) as file:
                file.write(self.text.encode("utf-8", "replace"))
        return self.text

    def _repr_html_(self) -> str:
        """In a frame of its own, so that its styles and the notebook's stay apart."""
        return (
            f'<iframe title="{self.title}" sandbox srcdoc="{html.escape(self.text)}" '
            'style="width:100%;height:720px;border:1px solid #d9dde3;resize:vertical"></iframe>'
        )
