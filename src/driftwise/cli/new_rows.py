"""Reads the files that `monitor` and `update` are given, as a fitted model takes them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from driftwise.cli.data_options import read_target, row_weights, with_parts
from driftwise.cli.files import Files
from driftwise.cli.source_options import SourceOptions
from driftwise.errors import DriftwiseError

if TYPE_CHECKING:
    from driftwise.model import Model


@Parameter(name="*")
@dataclass(kw_only=True)
class NewRowOptions:
    """How to read new rows.

    Parameters
    ----------
    target
        The column of labels, in which a cell may be empty. Left out, the one that the model was fitted on.
    weight
        A column of weights. Left out, the one that the model was fitted with.
    date_format
        As for fit, when the dates are spelled otherwise than in training and could be misread.
    decimal
        The decimal mark, likewise.
    encoding
        That of a text file, such as windows-1250 or shift_jis. UTF-8, UTF-16 and UTF-32 need none.
    sheet
        The sheet of a workbook, by name or by number from 1.
    plugin
        The Python file of your own method, if the model uses one. It is run.
    """

    target: str | None = None
    weight: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    plugin: list[str] | None = None

    def read(
        self, model: "Model", files: Files, sources: SourceOptions, learning: bool = False
    ) -> dict[str, Any]:
        """The arguments of `monitor` and of `update`. `y` is None if the files have no labels."""
        from driftwise.data.table import Table
        from driftwise.io import folders
        from driftwise.io.readers import Reading
        from driftwise.model.events import filter_for, read_logs

        schema, name = model.schema, self.target or model.schema.plan.target_name
        of_images = folders.holds_images(files.paths[0])
        if of_images and (schema.image is None or len(schema.plan.time) > 1):
            raise DriftwiseError("This is a folder, but the model reads a table. Name the table's file.")
        image = folders.IMAGE if of_images else schema.image.name if schema.image else None
        reading = Reading(
            encoding=self.encoding, sheet=self.sheet, time=schema.plan.time, target=name, needed=schema.needed
        )
        labels = [folders.TARGET if of_images else name or ""]
        verbatim = [
            *labels,
            *with_parts(list(schema.plan.time)),
            *(encoder.name for encoder in schema.derived),
        ]
        verbatim += [encoder.name for encoder in schema.encoders if encoder.columns[0].categorical]
        verbatim += filter(None, (*schema.events.keys, schema.plan.id_name, schema.plan.timing.known_at))
        whole, weights = files.read(
            reading,
            verbatim,
            image,
            [
                *filter(None, labels),
                *(name for name in schema.plan.left_out if name not in schema.events.names),
            ],
        )
        table = replace(Table.of(whole), missing=schema.plan.missing)
        with files.naming():
            at = table.find(self.target, "target") if self.target else table.position(labels[0])
            remembered = table.position(schema.plan.weight_name) if schema.plan.weight_name else None
            weight = table.find(self.weight, "weight") if self.weight else remembered
            if learning and schema.plan.weight_name and weight is None:
                raise DriftwiseError(
                    f"The model was fitted with the weights in {schema.plan.weight_name!r}, and that "
                    "column is missing. Add it, or name another with --weight."
                )
            weights = row_weights(table, weight, weights, self.decimal)
            y = (
                None
                if at is None
                else read_target(table.column(at), table.names[at], model.task.name, None)[0]
            )
        if of_images and schema.image:
            renamed = dict(
                zip((folders.IMAGE, folders.TIME), (schema.image.name, *schema.plan.time), strict=False)
            )
            table = replace(table, names=tuple(renamed.get(one, one) for one in table.names))
        # A model of series may add rows, and a key that is missing is for `monitor` to report.
        keyed = not model.series and None not in map(table.position, schema.events.keys)
        keep = filter_for(schema, [table]) if keyed else None
        spellings = {"date_format": self.date_format, "decimal": self.decimal}
        return {
            "X": table,
            "y": y,
            "sample_weight": weights,
            "events": read_logs(sources.logs(files), schema.plan.missing, self.encoding, keep),
            **spellings,
        }
