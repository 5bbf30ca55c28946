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
    def reload(name, old, new, encoding="utf-8"):
        """Each key's city afterwards."""
        (file := tmp_path / name).write_text(old, encoding)
        table = FileSource(file, Layout((FieldPath(("id",)),))).open({})
        file.write_text(new, encoding)
        table.reload(lambda: None)()
        return {key: row["city"] for key, row in table.get_many(range(200)).items()}

    return reload


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json"])
@pytest.mark.parametrize("form", [str, str.rstrip, lambda text: text.replace("\n", "\r\n")])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_that_is_cut_anywhere_is_refused(reloaded, name, form, encoding):
    whole = form(saved(name, ROWS))
    for length in range(len(whole.rstrip())):
        with pytest.raises(TableError):
            reloaded(name, whole, whole[:length], encoding)


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_a_new_export_that_is_cut_at_the_end_of_a_row_is_refused(reloaded, name):
    old, new = ([{"id": n, "city": city} for n in range(100)] for city in ("Lyon", "Nice"))
    with pytest.raises(TableError, match="lacks the last 40 of its 100 rows"):
        reloaded(name, saved(name, old), saved(name, new[:60]))


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json"])
def test_a_file_without_rows_is_refused(reloaded, name):
    with pytest.raises(TableError, match="has no rows"):
        reloaded(name, saved(name, ROWS), saved(name, []) + "\n")


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json"])
@pytest.mark.parametrize(
    ("rows", "ending"),
    [
        (ROWS[1:], ""),
        (ROWS[::2], ""),
        (ROWS[::-1], ""),
        ([{"id": 1, "city": "Brest"}], ""),
        ([ROWS[0], {"id": 9, "city": "Brest"}], ""),
        (ROWS[:1], "\n"),
    ],
)
def test_an_edited_file_replaces_the_table(reloaded, name, rows, ending):
    cities = reloaded(name, saved(name, ROWS), saved(name, rows) + ending)
    assert cities == {row["id"]: row["city"] for row in rows}


def test_a_file_that_never_ends_its_last_line_can_be_edited(reloaded):
    assert reloaded("t.csv", "id,city\n1,Lyon", "id,city\n1,Nice") == {1: "Nice"}
