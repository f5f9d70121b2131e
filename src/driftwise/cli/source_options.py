"""The options of every command that reads rows: a database's query, and logs of events."""

import os
from dataclasses import dataclass, field, replace
from glob import glob
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from driftwise.cli.files import Files
from driftwise.errors import DriftwiseError

if TYPE_CHECKING:
    from driftwise.model.events import Events


@Parameter(name="*")
@dataclass(kw_only=True)
class SourceOptions:
    """Where rows and their events come from.

    Parameters
    ----------
    query
        If DATA is a database's file or URL: a SELECT, or the name of a table.
    events
        FILE KEY TIME: a dated table about the rows' entities, with the columns that name the entity and the
        time. May be repeated. FILE may be a table or a SELECT of DATA's database, or DATABASE#TABLE. A fitted
        model needs only FILE.
    events_until
        The time up to which the logs are complete, if they stop before the rows do.
    events_inclusive
        Count the events at a row's very time, or on its day where either has only dates. Left out, only
        earlier ones count.
    """

    query: str | None = None
    events: Annotated[list[tuple[str, str, str]], Parameter(show_default=False)] = field(default_factory=list)
    events_until: str | None = None
    events_inclusive: bool = False

    def logs(self, files: Files | None) -> list["Events"]:
        from driftwise.io.databases import Database
        from driftwise.model.events import Events

        if (self.events_until or self.events_inclusive) and not self.events:
            option = "--events-until" if self.events_until else "--events-inclusive"
            raise DriftwiseError(f"{option} is about the logs of --events. Give those too.")
        found = []
        for file, key, time in self.events:
            source: str | Database = file
            if isinstance(first := files and files.paths[0], Database) and not (
                Database.at(file) or glob(file)
            ):
                source = replace(first, query=file)
            found.append(Events(source, key, time, until=self.events_until, inclusive=self.events_inclusive))
        return found

    def inputs(self, files: Files | None) -> list[os.PathLike[str]]:
        """All that is read, so that no output replaces it."""
        from driftwise.io.several import expanded

        return [
            *(files.paths if files else ()),
            *(path for log in self.logs(files) for path in expanded(log.source)),
        ]
