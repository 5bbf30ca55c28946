import json
import sys

import pytest

from tests.formats.avro.support import Run, record
from tests.offline import batch, engine, mistakes, result, sent, step
from worker.authoring.cases import CaseTables, differences, load_cases
from worker.tables.layout import TableError
from worker.tables.table import Table, Tables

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


@pytest.mark.parametrize(
    ("cell", "key", "found"),
    [
        *[("4.0", key, True) for key in ("4", "4.00", '"4"', '"4.0"')],
        *[("1.50", key, True) for key in ("1.5", "1.500", '"1.50"')],
        *[(cell, "true", True) for cell in ("TRUE", "True", "true")],
        *[(cell, "1009", True) for cell in ('"1,009"', "1 009")],
        ('"1,50"', "1.5", True),
        ("1.10", '"1.1"', False),
        ("1e3", "1000", False),
        ("04.0", "4", False),
        ("FALSE", "0", False),
    ],
)
def test_a_key_matches_however_a_spreadsheet_spells_it(look, cell, key, found):
    assert (look(f"id,n\n{cell},x\n", key) != "no row") == found


def test_codes_that_are_equal_as_numbers_keep_their_own_rows(look):
    table = "id,n\n1.1,a\n1.10,b\n"
    assert [look(table, key)["n"] for key in ('"1.1"', '"1.10"')] == ["a", "b"]
    table = "id,n\n250,a\n250.0,b\n"
    assert [look(table, key, "types: {id: string}")["n"] for key in ('"250"', '"250.0"')] == ["a", "b"]


def test_cells_are_text_and_a_row_may_be_repeated(look):
    assert look("id,zip\n1,01000\n1,01000\n", "1") == {"id": "1", "zip": "01000"}
    assert look('{"id":1,"a":2}\n{"a":2,"id":1}\n', "1", name="sites.jsonl") == {"id": 1, "a": 2}


@pytest.mark.parametrize(
    ("name", "table", "lines"),
    [
        ("sites.csv", b"id,n\n1,a\n2,b\n1,CANARY\n", (2, 4)),
        ("sites.csv", b"id,n\n4,a\n4.0,CANARY\n", (2, 3)),
        ("sites.jsonl", b'{"id":1,"n":1}\n\n{"id":"1","n":"CANARY"}\n', (1, 3)),
        ("sites.json", b'[\n{"id":1,\n"n":1},\n{"id":2},{"id":1,"n":"CANARY"}]', (2, 4)),
    ],
)
def test_one_key_in_two_unlike_rows_is_refused_with_both_lines(name, table, lines):
    [mistake] = mistakes(
        f"steps: [lookup: {{file: {name}, by: id, match: k, into: row}}]", files={name: table}
    )
    assert f"{name}:{lines[1]}: the row has the same key as the one on line {lines[0]}," in mistake
    assert "CANARY" not in mistake


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_table_may_be_one_array(look, indent):
    table = json.dumps([{"id": 3}, {"id": 4, **LYON}], indent=indent).encode("utf-8-sig")
    assert look(table, "4", "fields: [city, height, opened]", "sites.json") == LYON


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        (b'[{"id":1},\n{"id":"CANARY"', "sites.json:2: the array has no end"),
        (b'[{"id":1},\n{"id":CANARY}]', "sites.json:2: the array is not valid JSON"),
        (b'[{"id":1},\n"CANARY"]', "sites.json:2: the row is JSON, but not an object"),
        (b'{"id":1}\n{"id":"CANARY', "sites.json:2: the row is not valid JSON"),
        (b'{"rows":[{"id":"CANARY"}]}', "sites.json:1: the row has no field 'id'"),
    ],
)
def test_a_bad_json_table_is_refused_with_its_cause(table, problem):
    [mistake] = mistakes(
        "steps: [lookup: {file: sites.json, by: id, match: k, into: row}]", files={"sites.json": table}
    )
    assert problem in mistake
    assert "CANARY" not in mistake


@pytest.mark.parametrize("name", ["sites.csv", "sites.jsonl"])
@pytest.mark.parametrize(
    ("cell", "kind", "value"),
    [
        *[
            (cell, "date", "2020-03-14")
            for cell in ("14 Mar 2020", "14-MAR-2020", "Saturday, March 14th, 2020", "14/03/2020")
        ],
        ("03/04/2020", "date", "2020-04-03"),
        ("Mar 14, 2020 3:04 PM", "timestamp", "2020-03-14T15:04:00.000Z"),
        ("14/03/2020 12:30:00 am", "timestamp", "2020-03-14T00:30:00.000Z"),
    ],
)
def test_dates_as_people_write_them(look, name, cell, kind, value):
    table = f'id,day\n1,"{cell}"\n2,31/12/2020\n'
    if name == "sites.jsonl":
        table = f'{{"id":1,"day":"{cell}"}}\n{{"id":2,"day":"31/12/2020"}}\n'
    assert look(table, "1", f"fields: [day], types: {{day: {kind}}}", name) == {"day": value}


def test_a_timestamp_keeps_its_microseconds(tmp_path):
    (table := tmp_path / "t.csv").write_text("id,at\n1,1970-01-01 00:00:01.234567\n")
    steps = f"""steps:
- lookup: {{file: {table}, by: id, match: k, into: row, types: {{at: timestamp}}}}
- field_replacer: {{field: row, expression: unix_micros(row.at)}}"""
    assert result(steps, {"k": 1}) == '{"k":1,"row":1234567}'


def test_a_match_through_an_array_fails_and_says_how_to_look_up_each_element(tmp_path):
    (table := tmp_path / "t.csv").write_text("sku\na\n")
    pipeline = engine(f"steps: [lookup: {{file: {table}, by: sku, match: lines.sku, into: lines.item}}]")
    [failure] = pipeline.process(batch([{"lines": [{"sku": "a"}]}, {"lines": {"sku": "a"}}])).failures
    assert (failure.row, failure.error) == (0, "LOOKUP_KEY")
    assert "_parent.sku" in failure.message


def test_a_batch_asks_once_for_its_distinct_keys():
    asked = []

    class Recording(Table):
        def get_many(self, keys):
            asked.append(sorted(keys))
            return {1: {"n": len(asked)}}

    tables = Tables()
    tables.table = lambda source: Recording(source.name, source.layout)
    pipeline = engine("steps: [lookup: {topic: t, match: k, into: row}]", tables=tables)
    for count in (1, 2):
        outputs = sent(pipeline.process(batch([{"k": 1}, {"k": 2}, {"k": None}, {"k": 1}])))["out"]
        assert [json.loads(value).get("row") for _, value in outputs] == [
            {"n": count},
            None,
            None,
            {"n": count},
        ]
    assert asked == [[1, 2], [1, 2]]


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


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("t.csv", "sku,region,n\na,1.0,x\na,2,y\n1.50,TRUE,z\n,1,w\n"),
        (
            "t.jsonl",
            '{"sku":"a","region":1.0,"n":"x"}\n{"sku":"a","region":"2","n":"y"}\n{"sku":1.50,"region":true,"n":"z"}\n',
        ),
    ],
)
def test_a_key_of_several_columns(tmp_path, name, table):
    (tmp_path / name).write_text(table)
    lookup = f"lookup: {{file: {tmp_path / name}, by: [sku, region], match: [s, r], into: row, fields: n}}"
    keys = [("a", 1), ("a", "1"), ("a", 2.0), (1.5, True), ("a", 3), ("a", None), (1, "a")]
    rows = [json.loads(step(lookup, {"s": sku, "r": region})).get("row") for sku, region in keys]
    assert [row and row["n"] for row in rows] == ["x", "x", "y", "z", None, None, None]


@pytest.fixture
def each_line(tmp_path):
    (tmp_path / "items.csv").write_text("sku,name\na,Anvil\nb,Bolt\n")
    return {
        "file": str(tmp_path / "items.csv"),
        "by": "sku",
        "match": "_parent.sku",
        "into": "lines.item",
        "fields": "name",
    }


def test_each_element_of_an_array_gets_its_own_row(each_line):
    lines = [{"sku": "a"}, {"sku": "x"}, None, [{"sku": "b"}]]
    assert json.loads(result({"steps": [{"lookup": each_line}]}, {"lines": lines}))["lines"] == [
        *[{"sku": "a", "item": {"name": "Anvil"}}, {"sku": "x"}, None],
        [{"sku": "b", "item": {"name": "Bolt"}}],
    ]


@pytest.mark.parametrize(("missing", "outcome"), [("drop", None), ("fail", "LOOKUP_MISSING")])
def test_one_element_without_a_row_counts_for_its_record(each_line, missing, outcome):
    pipeline = {"steps": [{"lookup": each_line | {"missing": missing}}]}
    assert result(pipeline, {"lines": [{"sku": "a"}, {"sku": "x"}]}) == outcome
    assert [result(pipeline, each) for each in ('{"lines":[]}', "{}")] == ['{"lines":[]}', "{}"]


def test_a_row_can_take_the_place_of_its_key(each_line):
    pipeline = {"steps": [{"lookup": each_line | {"match": "_value", "into": "lines.sku"}}]}
    assert result(pipeline, {"lines": [{"sku": "a"}]}) == '{"lines":[{"sku":{"name":"Anvil"}}]}'


def test_the_elements_rows_join_a_derived_schema(each_line):
    order = record("Order", lines={"type": "array", "items": record("Line", sku="string")})
    run = Run(order, [{"lookup": each_line}])
    assert run.value({"lines": [{"sku": "a"}, {"sku": "x"}]})["lines"] == [
        {"sku": "a", "item": {"name": "Anvil"}},
        {"sku": "x", "item": None},
    ]
    [problem] = Run(order, [{"lookup": each_line | {"match": "lines.sku"}}]).binding.problems
    assert "_parent" in str(problem.error)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (
            "connection: 'postgresql://a:CANARY@db', table: t, by: id",
            "put its URL in TAILRACE_CONNECTIONS__CRM",
        ),
        ("connection: db", "'table' or 'key' or 'path' is missing"),
        ("connection: db, table: t", "'by' is missing"),
        ("connection: db, key: site", "put {key} in it"),
        ("connection: db, path: '@other/{key}'", "start it with /"),
        ("connection: db, key: '{key}', match_as: network", "a file or a topic"),
        ("connection: db, key: '{key}', concurrency: 2", "'concurrency' is for a lookup with 'path'"),
        ("topic: t, cache_seconds: 1", "'cache_seconds' is for a lookup with 'connection'"),
        ("connection: db, table: t, by: [a, b]", "give an expression for each column"),
    ],
)
def test_a_mistake_in_the_options_names_the_fix(options, problem):
    [mistake] = mistakes(f"steps: [lookup: {{{options}, match: k, into: row}}]")
    assert problem in mistake
    assert "CANARY" not in mistake


@pytest.mark.parametrize(
    ("options", "library", "extra"),
    [
        ("connection: db, table: t, by: id", "psycopg", "postgres"),
        ("connection: db, key: '{key}'", "redis", "redis"),
        ("connection: db, path: '/{key}'", "aiohttp", "http"),
        ("file: city.mmdb", "maxminddb", "maxmind"),
    ],
)
def test_a_missing_extra_is_named_at_load(monkeypatch, options, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    [mistake] = mistakes(f"steps: [lookup: {{{options}, match: k, into: row}}]")
    assert f"pip install 'tailrace[{extra}]'" in mistake


def test_test_cases_take_a_servers_rows_from_their_own_file(tmp_path):
    (tmp_path / "p.test.yaml").write_text("""
tables: {prices: [{key: [a, 1], value: {n: 2, other: 3}}], cache: [{key: a, value: {n: 4}}]}
cases: [{name: both, input: {value: {s: a}}, outputs: [{topic: out, value: {s: a, p: {n: 2}, c: {n: 4}}}]}]
""")
    cases = load_cases(tmp_path / "p.test.yaml")
    steps = """steps:
- lookup: {connection: crm, table: prices, by: [sku, region], match: [s, 1], into: p, fields: n}
- lookup: {connection: cache, key: "x:{key}", match: s, into: c}"""
    assert differences(engine(steps, tables=CaseTables(cases)), cases.cases[0]) == []


def test_records_that_share_a_row_do_not_see_each_others_changes_to_it(each_line):
    change = {"field_replacer": {"field": "item.name", "expression": "concat(_value, n)"}}
    pipeline = engine({"steps": [{"lookup": each_line | {"match": "sku", "into": "item"}}, change]})
    outputs = sent(pipeline.process(batch([{"sku": "a", "n": n} for n in "12"])))["out"]
    assert [json.loads(value)["item"]["name"] for _, value in outputs] == ["Anvil1", "Anvil2"]
