"""The tables of records, which decide what a model file holds."""

from driftwise.methods.records import Added, Nested, Renamed
from driftwise.methods.stored import METHOD_RECORDS


def kinds_held(field):
    while isinstance(field, Added | Renamed):
        field = field.declared
    return field.kinds if isinstance(field, Nested) else ()


def test_each_part_of_a_method_has_a_field_that_can_hold_it():
    fields = [field for record in METHOD_RECORDS.values() for field in record.fields.values()]
    held = {kind for field in fields for kind in kinds_held(field)}
    assert [kind for kind, record in METHOD_RECORDS.items() if record.home and kind not in held] == []
