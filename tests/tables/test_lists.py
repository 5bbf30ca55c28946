"""The values of `values_from`, without a broker."""

import json
from contextlib import suppress
from types import SimpleNamespace

import pytest

from tests.offline import batch, engine, mistakes
from worker.formats.base import FormatOptions
from worker.formats.catalog import FORMATS
from worker.records.types import BIGINT
from worker.schemas.model import STRING, Field, Record, Scalar
from worker.schemas.registry import ReadOnlyRegistry
from worker.tables import text_set
from worker.tables.layout import BadRow, TableError
from worker.tables.lists import FileList, ListSource, TopicList
from worker.tables.text_set import TextSet


def file_list(folder, data, name="ids.txt", field="id"):
    (file := folder / name).write_bytes(data)
    return FileList(ListSource(name, file, field=field), file)


def reloaded(table, data):
    table.source.file.write_bytes(data)
    table.reload(lambda: None)()
    return set(table)


def test_packed_texts_are_found_whole_and_only_whole(monkeypatch):
    monkeypatch.setattr(text_set, "MOST_UNPACKED", 3)
    monkeypatch.setattr(text_set, "_BUCKETS", 2)
    given = [f"c-{n}" for n in range(10, 50)] + ["a\nb", "ÿ", "\ud800"]
    texts = TextSet(given * 2)
    assert (len(texts), sorted(texts)) == (len(given), sorted(given))
    assert all(each in texts for each in given)
    assert not any(each in texts for each in ("c-1", "-20", "", "a", "c-20c-21", 7))


@pytest.mark.parametrize(
    "data",
    [
        b"c-1\n007\nZo\xc3\xab\n",
        b"\xef\xbb\xbfc-1\r\n007\r\nZo\xc3\xab",
        b"\n  c-1 \t\n\n007\xc2\xa0\nZo\xc3\xab\nc-1\n\n",
        b'"c-1"\r"007"\r"Zo\xc3\xab"\r',
        "c-1\r\n007\r\nZoë\r\n".encode("utf-16"),
    ],
)
def test_a_file_gives_the_same_values_however_it_was_saved(tmp_path, data):
    assert set(file_list(tmp_path, data)) == {"c-1", "007", "Zoë"}


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("ids.txt", b"c-1\nZo\xeb\n", "ids.txt:2: the line is not UTF-8"),
        ("ids.csv", b"customer,asked\nc-1,2027-01-01\n", "column names with 'id' among them"),
        ("ids.csv", b"c-1\nc-2;2027-01-01\n", "ids.csv:2: the line holds more than a value"),
        ("ids.csv", b"id,asked\n,2027-01-01\n", "ids.csv:2: the row has no id"),
        ("ids.csv", b"name,id\nDoe, Jo,c-1\n", "ids.csv:2: the row has more cells"),
        ("ids.csv", b'"c-1\nc-2\n', "a quote is not closed"),
        ("ids.csv", b"1.23457E+11\n", "a spreadsheet has rounded"),
        ("ids.txt", b"c-1\tmoved away\n", "column names with 'id' among them"),
        ("ids.txt", b'customer,asked\n"c-1",today\n', "column names with 'id' among them"),
        ("ids.txt", b"c-1,today\nc-2,today\n", "column names with 'id' among them"),
        ("ids.json", b'["c-1"]', "more than a value"),
        ("ids.jsonl", b'{"id":"c-1"}\n', "more than a value"),
    ],
)
def test_a_file_that_would_match_nothing_is_refused(tmp_path, name, data, cause):
    with pytest.raises(TableError, match=cause):
        file_list(tmp_path, data, name)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("ids.txt", b"c-1,\nc-2 ;\n"),
        ("ids.txt", b"asked\tID\ntoday\tc-1\ntoday\tc-2\n"),
        ("ids.csv", b"c-1,\nc-2,,\n,\n"),
        ("ids.csv", b';"c-1";\n;c-2\n'),
        ("ids.csv", b"id\nc-1\nc-2\n"),
        ("ids.csv", b"id,\nc-1,\nc-2,\n"),
        ("ids.csv", b"id,asked\nc-1,2027-01-01\nid,asked\nc-2\n"),
        ("ids.csv", b'Requests\n\nwhy;Customer ID;id\n"moved;\nasked";c-1;1\n;c-2;2\n'),
    ],
)
def test_of_a_table_the_column_of_the_rule_s_field_counts_or_the_only_one_filled(tmp_path, name, data):
    assert set(file_list(tmp_path, data, name, "customer.id")) == {"c-1", "c-2"}


def test_no_value_is_taken_for_a_title_or_split_at_a_comma(tmp_path):
    assert set(file_list(tmp_path, b"c-1\nid\nc-2\n", "ids.csv")) == {"c-1", "id", "c-2"}
    assert set(file_list(tmp_path, b'Acme, Inc.\n"a,"\n')) == {"Acme, Inc.", "a,"}


@pytest.mark.parametrize(
    ("data", "doubt"),
    [(b"", "has no bytes"), (b"\n", ""), (b"a,b\nc\n", "")],
)
def test_a_file_that_probably_erases_nobody_is_doubted(tmp_path, data, doubt):
    assert [doubt in text for text in file_list(tmp_path, data).doubts()] == [True] * bool(doubt)


def test_a_value_that_leaves_the_file_is_not_forgotten(tmp_path):
    table = file_list(tmp_path, b"")
    assert reloaded(table, b"") == set()
    assert reloaded(table, b"a\nb\n") == {"a", "b"}
    for data in (b"a\nb\nc\n", b"a\nc\n", b"a\n", b"a\n\n", b"\n"):
        assert reloaded(table, data) == {"a", "b", "c"}
    assert reloaded(table, b"d") == {"a", "b", "c", "d"}


@pytest.mark.parametrize("data", [b"", b"b\n\xff\n"])
def test_a_file_that_has_become_empty_or_unreadable_is_refused_and_changes_nothing(tmp_path, data):
    table = file_list(tmp_path, b"a\n")
    with pytest.raises(TableError):
        reloaded(table, data)
    assert set(table) == {"a"}


@pytest.mark.parametrize(
    "key",
    [
        "42",
        "42.0",
        '"42"',
        '{"customer":42}',
        '{"shop":1,"ID":"42"}',
        "Struct{id=42}",
        json.dumps({"schema": {"type": "int32"}, "payload": 42}),
    ],
)
def test_a_key_counts_in_any_wrapping_and_whatever_its_value(key):
    table = TopicList(ListSource("erasures", field="id"), ReadOnlyRegistry())
    table.apply(key.encode(), b"\xff not JSON", None)
    assert "42" in table


@pytest.mark.parametrize("key", [None, b"\0\0\0\0\x01\x04ab", b'{"a":1,"b":2}'])
def test_a_topic_is_unreadable_until_one_of_its_keys_is_readable(key):
    table = TopicList(ListSource("erasures", field="id"), ReadOnlyRegistry())
    with pytest.raises(BadRow):
        table.apply(key, b"{}", None)
    assert "no key of topic erasures is readable" in table.why_unreadable
    table.apply(b"c-1", b"", None)
    assert (table.why_unreadable, set(table)) == (None, {"c-1"})


UNREADABLE = b'{"a":1,"b":2}'


@pytest.mark.parametrize(
    ("messages", "faults"),
    [
        ([(b"c-1", None)], {"NULL_VALUE": 1}),
        ([(b"c-1", b"{}"), (b"c-1", None)], {"NULL_VALUE": 1}),
        ([(b"c-1", None), (b"c-1", b"{}")], {}),
        ([(b"c-1", b"{}"), (None, b"c-2"), (None, None)], {"NO_KEY": 2}),
        ([(b"c-1", b"{}"), (b"", b"c-2"), (UNREADABLE, b"{}")], {"UNREADABLE_KEY": 2}),
        ([(b"c-1", b"{}"), (b"", b"c-2"), (b"", None), (UNREADABLE, b"{}"), (UNREADABLE, None)], {}),
        ([(b"c-1", b"{}"), (UNREADABLE, None)], {}),
    ],
)
def test_a_request_that_could_be_forgotten_is_a_problem_until_it_is_put_right(messages, faults):
    table = TopicList(ListSource("erasures", field="id"), ReadOnlyRegistry())
    for key, value in messages:
        with suppress(BadRow):
            table.apply(key, value, None)
    assert {fault.name: count for fault, count in table.faulty.counts().items()} == faults
    assert (len([*table.problems()]), set(table)) == (len(faults), {"c-1"})


@pytest.mark.parametrize("format", [name for name, each in FORMATS.items() if each.has_schema])
@pytest.mark.parametrize("is_bytes", [False, True])
def test_a_key_in_any_format_deletes_records_in_any_format(format, is_bytes):
    registry, key_format = ReadOnlyRegistry(), "bytes" if is_bytes else format
    schema = Record("Customer", [Field("shop", STRING), Field("id", Scalar(BIGINT))])

    def written(part, topic, id):
        writer = FORMATS[format].writer(FormatOptions(part, (topic,), registry), schema, None)
        return writer.write({"shop": "a", "id": id})

    table = TopicList(ListSource("erasures", None, key_format, "id"), registry)
    table.apply(b"42" if is_bytes else written("key", "erasures", 42), b"{}", None)
    rule = {"field": "id", "values_from": {"topic": "erasures", "key_format": key_format}}
    pipeline = {"input": {"topic": "in", "format": format}, "steps": [{"delete_record": rule}]}
    built = engine(pipeline, registry=registry, tables=SimpleNamespace(table=lambda source: table))
    outcome = built.process(batch([written("value", "in", id) for id in (41, 42)]))
    assert (outcome.deleted_rows, outcome.failures) == ([1], [])


def test_a_dotted_request_erases_that_text_and_that_number_but_no_other_text():
    table = TopicList(ListSource("erasures"), ReadOnlyRegistry())
    table.apply(b"1.10", b"{}", None)
    rule = "steps: [delete_record: {field: id, values_from: {topic: erasures}}]"
    built = engine(rule, tables=SimpleNamespace(table=lambda source: table))
    records = [f'{{"id":{id}}}' for id in ('"1.10"', "1.10", "1.1", '"1.1"')]
    assert built.process(batch(records)).deleted_rows == [0, 1, 2]


@pytest.mark.parametrize("topic", ["in", "out"])
def test_requests_need_a_topic_of_their_own(topic):
    [mistake] = mistakes(f"steps: [delete_record: {{field: id, values_from: {{topic: {topic}}}}}]")
    assert "give the requests a topic of their own" in mistake
