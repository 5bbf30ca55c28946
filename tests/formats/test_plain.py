"""Text, bytes and binary numbers, and `root` on an output."""

import json
import struct
import subprocess
from pathlib import Path

import pytest

from tests.offline import batch, engine, load, mistakes, result, sent
from tests.servers.java import QUICK_START, classpath, has_java
from tests.servers.kafka import ARTIFACTS
from worker.authoring.explained_fields import explained_fields
from worker.planning.erasability import ways_to_erase

TEXT = {"topic": "in", "format": "text"}


def test_text_is_one_field_and_other_bytes_fail_their_own_record():
    made = engine({"input": TEXT, "format": "json"})
    outcome = made.process(batch([" é ", b"secret\xff", "", None]))
    assert [value for _, value in sent(outcome)["out"]] == ['{"value":" é "}'.encode(), b'{"value":""}', None]
    [failure] = outcome.failures
    assert (failure.row, failure.error) == (1, "INVALID_TEXT")
    assert "secret" not in failure.message


def test_bytes_pass_unchanged_under_the_name_of_the_root():
    pipeline = {"input": {"topic": "in", "format": "bytes", "root": "raw"}, "format": "bytes", "root": "raw"}
    assert sent(engine(pipeline).process(batch([b"\0\xff\n"]))) == {"out": [(None, b"\0\xff\n")]}
    assert result(pipeline | {"format": "text"}, b"\xff") == "INVALID_TEXT"


def test_formats_and_roots_must_be_stated():
    assert "must state its format" in mistakes({"input": TEXT})[0]
    assert "add root: FIELD" in mistakes({"format": "text"})[0]
    removed = [{"field_remover": {"remove": {"names": ["a"]}}}]
    assert "has removed it" in mistakes({"steps": removed, "root": "a"})[0]
    assert "is all in value" in mistakes({"input": TEXT, "format": "json", "steps": removed})[0]


@pytest.mark.parametrize(
    ("format", "value", "written"),
    [
        ("json", '{"x":1.50,"y":null}', '{"x":1.50,"y":null}'),
        ("json", "[1,2]", "[1,2]"),
        ("json", '"hi"', '"hi"'),
        ("json", "null", "NULL_ROOT"),
        ("text", '"a\\"b"', 'a"b'),
        ("text", "1.50", "1.50"),
        ("text", "true", "true"),
        ("text", "{}", "TEXT_TYPE"),
        ("bytes", '"hi"', "hi"),
        ("bytes", "7", "BYTES_TYPE"),
    ],
)
def test_a_root_is_written_alone(format, value, written):
    assert result({"format": format, "root": "a.b"}, f'{{"z":1,"a":{{"y":2,"B":{value},"c":3}}}}') == written


def test_explain_and_check_know_that_only_the_root_leaves():
    pipeline = {"root": "body", "compacted": True, "steps": [{"delete_record": {"field": "id", "value": 7}}]}
    labels = {row.subject: row.label for row in explained_fields(engine(pipeline).plan.branches[0], None)}
    assert (labels["body"], labels["id"]) == ("kept", "removed")
    assert "only while the input lasts" in next(ways_to_erase(load(pipeline)))


NUMBERS = {
    "int": ["0", "-1", "7", "2147483647", "-2147483648"],
    "long": ["0", "-1", "1099511627776", "9223372036854775807", "-9223372036854775808"],
    "double": ["0.0", "-0.0", "1.5", "4.9E-324", "1.7976931348623157E308", "NaN", "-Infinity"],
}


@pytest.mark.skipif(not has_java(), reason="Kafka's serializers need Java")
def test_numbers_have_the_bytes_of_kafkas_serializers():
    cases = [(format, text) for format, texts in NUMBERS.items() for text in texts]
    program = [
        "java",
        *QUICK_START,
        "-cp",
        classpath(*ARTIFACTS),
        Path(__file__).parent / "KafkaNumbers.java",
    ]
    printed = subprocess.run([*program, *map(":".join, cases)], check=True, capture_output=True, text=True)
    for (format, text), key in zip(cases, map(bytes.fromhex, printed.stdout.split()), strict=True):
        made = engine(
            {
                "input": {"topic": "in", "key_format": format},
                "steps": [{"field_adder": {"field": "read", "expression": "cast(_kafka.key AS STRING)"}}],
                "key": {"expression": f"cast(given AS {format})", "format": format},
                "tombstones": "none",
            }
        )
        [(written, value)] = sent(made.process(batch([{"given": text}], [key])))["out"]
        assert (written, json.loads(value)["read"]) == (key, text)


@pytest.mark.parametrize("id", ["2147483648", "1.5", "1e400", '"7"', "true", "[7]"])
def test_a_key_that_does_not_fit_fails(id):
    pipeline = {"key": {"expression": "id", "format": "int"}, "tombstones": "none"}
    assert result(pipeline, f'{{"id":{id}}}') == "INT_TYPE"


def test_text_and_long_keys_through_a_worker(kafka, workers):
    source, lines, records, letters = (kafka.topic() for _ in range(4))
    table, requests = kafka.topic(cleanup_policy="compact"), kafka.topic(cleanup_policy="compact")
    long, int = struct.Struct(">q").pack, struct.Struct(">i").pack
    kafka.write(table, [{"key": int(7), "value": '{"name":"seven"}'}])
    kafka.write(requests, [{"key": long(9), "value": "{}"}])
    messages = [(long(7), b"a b"), (b"short", b"c"), (long(8), b"\xff"), (long(9), b"erased")]
    kafka.write(source, [{"key": key, "value": value} for key, value in messages])
    pipeline = workers.pipeline(
        {"topic": source, "format": "text", "key_format": "long"},
        {"topic": lines, "format": "text", "root": "row.name", "key": "keep"},
        {"topic": records, "format": "json", "key": {"expression": "_kafka.key * 2", "format": "double"}},
        steps=[
            {
                "delete_record": {
                    "field": "_kafka.key",
                    "values_from": {"topic": requests, "key_format": "long"},
                }
            },
            {"lookup": {"topic": table, "key_format": "int", "match": "_kafka.key", "into": "row"}},
        ],
        headers="drop",
        dead_letter={"topic": letters},
    )
    workers.catch_up(pipeline)
    assert [(message.key(), message.value()) for message in kafka.read(lines)] == [(long(7), b"seven")]
    [record] = kafka.read(records)
    assert (record.key(), record.value()) == (
        struct.pack(">d", 14),
        b'{"value":"a b","row":{"name":"seven"}}',
    )
    assert [letter["error"] for letter in kafka.records(letters)] == ["INVALID_LONG", "INVALID_TEXT"]


def test_samples_and_cases_hold_plain_values(workers):
    pipeline = workers.pipeline(
        TEXT | {"key_format": "long"},
        {"topic": "out", "format": "text", "root": "value", "key": {"expression": "7", "format": "int"}},
        steps=[{"field_replacer": {"field": "value", "expression": "upper(_value)"}}],
        headers="drop",
    )
    (samples := workers.folder / "lines.log").write_bytes(b"{\r\n\n a \n\xff\n")
    printed = workers.start("preview", pipeline, samples, "--json").exits(1).stdout.splitlines()
    shown = [(line.get("key"), line.get("value") or line["error"]) for line in map(json.loads, printed)]
    assert shown == [(7, "{"), (7, " A "), (None, "INVALID_TEXT")]
    case = {
        "name": "a",
        "input": {"key": 1, "value": "a"},
        "outputs": [{"topic": "out", "key": 7, "value": "A"}],
    }
    pipeline.with_suffix(".test.yaml").write_text(json.dumps({"cases": [case]}))
    workers.start("test", pipeline).exits(0)


def test_schemas_are_derived_from_text_and_for_a_root(kafka, workers, registry_url):
    source, back = kafka.topic(), kafka.topic()
    kafka.write(source, ["ab"])
    steps = [{"field_adder": {"field": "a", "expression": "named_struct('size', length(value))"}}]
    outputs = [
        {"topic": kafka.topic(), "format": format, "root": root}
        for format in ("avro", "protobuf", "json-schema", "connect-json")
        for root in ("a", "value")[: 1 if format == "protobuf" else 2]
    ]
    pipeline = workers.pipeline({"topic": source, "format": "text"}, *outputs, steps=steps)
    workers.catch_up(pipeline, schema_registry_url=registry_url)
    (samples := workers.folder / "lines.log").write_text("ab\n")
    printed = workers.start("preview", pipeline, samples, "--json").exits(0).stdout.splitlines()
    expected = [{"size": 2} if output["root"] == "a" else "ab" for output in outputs]
    assert [json.loads(line)["value"] for line in printed] == expected
    assert kafka.values(outputs[1]["topic"])[0][5:] == b"\x04ab"
    reading = workers.pipeline(
        {"topic": outputs[0]["topic"], "format": "avro"}, back, format="text", root="size"
    )
    workers.catch_up(reading, schema_registry_url=registry_url)
    assert kafka.values(back) == [b"2"]
