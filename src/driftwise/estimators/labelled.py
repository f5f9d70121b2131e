"""New rows that come with labels, some of which may be missing or of classes that the model lacks."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from driftwise.data.domains import Domains, Rows
from driftwise.data.pairing import as_column
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.features.columns import DecimalClues
from driftwise.features.schema import Schema
from driftwise.features.usable_rows import read_weights
from driftwise.wording import counted, listed, shown


@dataclass(frozen=True)
class Labelled:
    """`data` are the rows that have a known label and some weight, in time order, from the places `rows`.

    Attributes:
        strangers: the label of each row whose class the model lacks.
    """

    data: Domains
    rows: np.ndarray
    strangers: list[Any]

    @classmethod
    def of(
        cls, schema: Schema, table: Table, rows: Rows, y: Any, sample_weight: Any, decimal: str | None
    ) -> Self:
        roles = (*schema.time, schema.image.name if schema.image else None)
        values, index = schema.target.read(as_column(y), DecimalClues(table, decimal, roles))
        if len(index) != len(rows):
            raise DriftwiseError(
                f"X has {len(rows):,} rows and y has {len(index):,}. Give one label for each row."
            )
        weight, (targets, known) = read_weights(sample_weight, len(rows)), schema.target.encode_new(values)
        labelled = np.flatnonzero((index >= 0) & (weight > 0))
        kept = labelled[known[index[labelled]]]
        kept = kept[np.argsort(rows.time[kept], kind="stable")]
        classes = tuple(map(str, schema.target.classes))
        data = Domains(**vars(rows.take(kept)), y=targets[index[kept]], weight=weight[kept], classes=classes)
        return cls(data, kept, values[index[np.setdiff1d(labelled, kept)]].tolist())

    @property
    def about_strangers(self) -> str:
        classes = listed([shown(label) for label in dict.fromkeys(self.strangers)])
        return (
            f"The model has no class {classes}, which is the label of {counted(len(self.strangers), 'row')}."
        )
