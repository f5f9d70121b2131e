"""JSON Lines: one object a line."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from driftwise.data.table import refuse_too_many_columns
from driftwise.errors import DriftwiseError
from driftwise.io.sources import numbered_lines
from driftwise.io.values import column_of, field_for, kind_of
from driftwise.wording import shown

_CELLS_IN_A_BATCH = 500_000


def read_json_lines(open_blocks: Callable[[], Iterator[bytes]]) -> Iterator[pa.Table]:
    """Two passes, since any line may bring a new key or another type."""
    kinds: dict[str, set[type]] = defaultdict(set)
    n_rows = 0
    for record in _records(open_blocks()):
        n_rows += 1
        for key, value in record.items():
            kinds[key].add(kind_of(value))
        refuse_too_many_columns(len(kinds))
    if not kinds:
        raise DriftwiseError("The JSON objects are empty. Give each row's cells as keys and values.")
    fields = {key: field_for(key, found) for key, found in kinds.items()}
    schema = pa.schema(fields.values(), {"rows": str(n_rows)})
    records = _records(open_blocks())
    while batch := list(islice(records, max(1, _CELLS_IN_A_BATCH // len(fields)))):
        columns = [column_of(field, [record.get(key) for record in batch]) for key, field in fields.items()]
        yield pa.Table.from_arrays(columns, schema=schema)


def _records(blocks: Iterator[bytes]) -> Iterator[dict[str, Any]]:
    for number, line in numbered_lines(blocks):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise DriftwiseError(
                f"Line {number} is not one JSON object: {shown(line)}. JSON Lines has an object on each "
                "line, as pandas writes with to_json(orient='records', lines=True)."
            )
        yield record
