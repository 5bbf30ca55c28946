"""Which new versions of a file replace its table."""

import json

import pytest

from worker.records.paths import FieldPath
from worker.tables.file import FileSource
from worker.tables.layout import Layout, TableError

ROWS = [{"id": 1, "city": "Lyon"}, {"id": 2, "city": "Metz"}, {"id": 30, "city": "Nice"}]


def saved(name, rows):
    if name.endswith(".csv"):
        return "id,city\n" + "".join(f"{row['id']},{row['city']}\n" for row in rows)
    return json.dumps(rows) if name.endswith(".json") else "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def reloaded(tmp_path):
    def reload(name, old, new):
        """Each key's city afterwards."""
        (file := tmp_path / name).write_text(old)
        table = FileSource(file, Layout((FieldPath(("id",)),))).open({})
        file.write_text(new)
        table.reload(lambda: None)()
        return {key: row["city"] for key, row in table.get_many(range(200)).items()}

    return reload


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json"])
@pytest.mark.parametrize("length", [0, -7])
def test_a_file_that_is_empty_or_unreadable_is_refused(reloaded, name, length):
    with pytest.raises(TableError):
        reloaded(name, saved(name, ROWS), saved(name, ROWS)[:length])


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json"])
def test_a_file_without_rows_is_refused(reloaded, name):
    with pytest.raises(TableError, match="has no rows"):
        reloaded(name, saved(name, ROWS), saved(name, []) + "\n")


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json"])
@pytest.mark.parametrize("form", [str, str.rstrip])
@pytest.mark.parametrize(
    "rows",
    [
        ROWS[1:],
        ROWS[:1],
        ROWS[::2],
        ROWS[::-1],
        [{"id": 1, "city": "Brest"}],
        [ROWS[0], {"id": 9, "city": "Brest"}],
    ],
)
def test_any_other_file_replaces_the_table(reloaded, name, form, rows):
    cities = reloaded(name, saved(name, ROWS), form(saved(name, rows)))
    assert cities == {row["id"]: row["city"] for row in rows}
