import json

import pytest

from tests.offline import mistakes, step
from worker.tables.layout import TableError

CLEAN = "id,city,height,opened\n4,Lyon,173.5,2020-04-28\n007,Besançon,,2021-01-02\n"
LYON = {"city": "Lyon", "height": 173.5, "opened": "2020-04-28"}


@pytest.fixture
def look(tmp_path):
    def look_up(table, key, options="", name="sites.csv"):
        (tmp_path / name).write_bytes(table if isinstance(table, bytes) else table.encode())
        output = step(
            f"lookup: {{file: {tmp_path / name}, by: id, match: k, into: row, {options}}}", f'{{"k":{key}}}'
        )
        return json.loads(output).get("row", "no row") if output and output[0] == "{" else output

    return look_up


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("173.5", "173,5").replace("2020-04-28", "28.04.2020"),
        CLEAN.replace("2020-04-28", "4/28/2020").replace("id,city", "ID, City"),
        "Our sites\n\n" + CLEAN.replace("\n", "\n\n") + ",,,\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_a_table_as_people_save_it_reads_as_a_clean_one(look, table):
    options = "fields: [city, height, opened], types: {height: double, opened: date}"
    assert look(table, "4", options) == LYON
    assert look(table, '"007"', options) == {"city": "Besançon", "height": None, "opened": "2021-01-02"}


@pytest.mark.parametrize(
    ("key", "found"), [("4", True), ("4.0", True), ('"4"', True), ("7", False), ("null", False)]
)
def test_keys_match_as_a_deletes_values_do(look, key, found):
    assert (look(CLEAN, key) != "no row") == found


def test_cells_are_text_and_the_last_duplicate_wins(look):
    assert look("id,zip\n1,01000\n1,02000\n", "1") == {"id": "1", "zip": "02000"}


@pytest.mark.parametrize("cell", ["1730", "1730.0", "1.73E+03", "1 730"])
def test_a_whole_number_in_any_spelling(look, cell):
    assert look(f"id,n\n1,{cell}\n", "1", "fields: [n], types: {n: int}") == {"n": 1730}


def test_json_lines_keep_their_types(look):
    table = '{"id":1,"a":{"b":1.50,"c":2}}\n\n{"id":2}\n'
    assert look(table, '"1"', "fields: [a.b]", "sites.jsonl") == {"a": {"b": 1.5}}


@pytest.mark.parametrize(
    ("missing", "outcome"), [("keep", "no row"), ("drop", None), ("fail", "LOOKUP_MISSING")]
)
def test_a_record_without_a_row(look, missing, outcome):
    assert look(CLEAN, "5", f"missing: {missing}") == outcome


@pytest.mark.parametrize(
    ("table", "options", "problem"),
    [
        (b"code,city\n1,Lyon\n", "", "'id'"),
        (b"id,city\n1,Lyon,FR\n", "", "sites.csv:2: the row has 3 cells"),
        (b'id,city\n1,"Lyon\n', "", "a quote is not closed"),
        (b"id,n\n1,CANARY\n", "types: {n: int}", "sites.csv:2"),
        (b"id,day\n1,03/04/2020\n", "types: {day: date}", "sites.csv:2"),
        (b"id,n\n1.23E+11,1\n", "", "a spreadsheet has rounded the key"),
        ("id,city\n1,Besançon\n".encode("latin-1"), "", "UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, options, problem):
    text = f"steps: [lookup: {{file: sites.csv, by: id, match: k, into: row, {options}}}]"
    [mistake] = mistakes(text, files={"sites.csv": table})
    assert problem in mistake
    assert "CANARY" not in mistake


def test_a_topic_needs_a_broker():
    with pytest.raises(TableError, match="needs a broker"):
        step("lookup: {topic: sites, match: k, into: row}", {"k": 1})
