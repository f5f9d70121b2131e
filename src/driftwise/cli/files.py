"""The files that a command was given, read as one table."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftwise.cli.options import naming
from driftwise.errors import DriftwiseError

if TYPE_CHECKING:
    import pyarrow as pa

    from driftwise.io.databases import Location
    from driftwise.io.readers import Reading


class Files:
    """`paths` are the files that the user's paths and patterns name."""

    def __init__(self, given: list[str], query: str | None = None) -> None:
        from driftwise.io.several import expanded

        if flags := [path for path in given if re.match(r"--?[a-z]", str(path)) and not Path(path).exists()]:
            raise DriftwiseError(f"Unknown option: {flags[0]}. --help lists the options.")
        self.paths = expanded(given, query)
        self._sizes: dict[Location, int] = {}
        self._kept: Any = ()  # where files overlap, each row's place among all their rows

    def read(
        self,
        reading: "Reading",
        verbatim: Collection[str],
        image: str | None,
        optional: Collection[str] = (),
        keep: Any = None,
    ) -> tuple["pa.Table", Any]:
        """The table, with whole paths in its `image` column, and its weights if its files declare any.

        Some of the files may lack the `optional` columns, whose cells are then empty. `keep` is a filter
        of the batches, which may have the `places` of the rows that it kept.
        """
        import numpy as np
        import pyarrow as pa

        from driftwise.data.table import Table
        from driftwise.io import folders
        from driftwise.io.readers import read_whole, split_weights
        from driftwise.io.several import stacked

        self._sizes, self._kept = dict.fromkeys(self.paths, 0), ()

        def read_one(path: "Location") -> pa.Table:
            def counted(batch: pa.Table) -> pa.Table:
                self._sizes[path] += len(batch)
                return keep(batch)

            with naming(path):
                whole = read_whole(path, reading, verbatim, keep and counted)
                table, self._sizes[path] = Table.of(whole), self._sizes[path] or whole.num_rows
                if image is not None and (at := table.position(image)) is not None:
                    whole = whole.set_column(
                        at, whole.column_names[at], folders.located(table.column(at), path)
                    )
            for name in optional if len(self.paths) > 1 else ():
                for part in [name] if table.position(name) is not None else name.split(","):
                    if table.position(part) is None:
                        whole = whole.add_column(0, part, pa.nulls(whole.num_rows))
            return whole

        whole = stacked({str(path): read_one(path) for path in self.paths}, reading.time, reading.target)
        if len(self.paths) > 1 and (kept := (whole.schema.metadata or {}).get(b"kept")):
            self._kept = np.frombuffer(kept, np.int64)
        if places := getattr(keep, "places", None):
            self._kept = np.concatenate(places)[self._kept if len(self._kept) else slice(None)]
        return split_weights(whole)

    @contextmanager
    def naming(self) -> Iterator[None]:
        """Name the file in any complaint. Of several, that is the one with the row that is complained of."""
        with naming(self.paths[0]) if len(self.paths) == 1 else nullcontext():
            try:
                yield
            except DriftwiseError as error:
                if error.message.startswith(tuple(f"{path}: " for path in self.paths)):
                    raise  # it has been placed
                raise type(error)(
                    re.sub(r"\brow (\d+)\b(?! of (?!the ))", self._located, error.message)
                ) from error

    def _located(self, match: re.Match[str]) -> str:
        row = int(match[1])
        row = self._kept[row - 1] + 1 if 0 < row <= len(self._kept) else row
        for path, size in self._sizes.items():
            if row <= size:
                return f"row {row}" + f" of {path}" * (len(self.paths) > 1)
            row -= size
        return match[0]
