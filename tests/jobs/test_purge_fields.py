"""Where a purge looks for a rule's field in the input, to tell a rare field from a misspelt one."""

import pytest

from tests.offline import engine
from worker.jobs.purge.fields import has_field
from worker.planning.field_flow import input_paths
from worker.records.paths import FieldPath


@pytest.mark.parametrize(
    ("renames", "field", "record", "is_there"),
    [
        ({"legs.a": "legs.b"}, "legs[0].b", {"legs": [{"a": 1}]}, True),
        ({"legs.a": "legs.b"}, "legs[0].b.c", {"legs": [{"a": {"c": 1}}]}, True),
        ({"legs.a": "legs.b"}, "legs[0].b.c", {"legs": [{"a": {"b": {"c": 1}}}]}, False),
        ({"trip": "legs"}, "legs[0].b", {"trip": [{"b": 1}]}, True),
    ],
)
def test_a_renamed_field_is_found_under_its_old_name_in_an_array(renames, field, record, is_there):
    [branch] = engine({"steps": [{"field_renamer": renames}]}).plan.branches
    paths = input_paths(FieldPath.parse(field), branch.chain)
    assert any(has_field(record, path.names, False) for path in paths) == is_there
