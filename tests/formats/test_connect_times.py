"""Debezium's dates and decimals in every format. Only Connect's JSON is recorded: the other schemas are
written here, as Confluent's converters spell them."""

import json
from base64 import b64encode
from pathlib import Path

import pytest

from tests.formats.avro.support import add, body, logical, record, replace
from tests.offline import SECRET, batch, load, sent
from worker.encryption.keys import ThrowawayKeys
from worker.engine.engine import Engine
from worker.engine.schema_checks import check_schemas
from worker.formats.json import encode_value
from worker.planning.output_delete_rules import listed_digests
from worker.planning.services import Services
from worker.planning.subjects import erased_subjects
from worker.records.errors import SetupError
from worker.schemas.registry import ReadOnlyRegistry, SchemaText
from worker.sql.digest import keyed_digest
from worker.tables.table import Tables

NAMES = {"day": "Date", "millis": "Timestamp", "micros": "MicroTimestamp", "nanos": "NanoTimestamp"}
COLUMNS = [(field, 32 if field == "day" else 64, f"io.debezium.time.{name}") for field, name in NAMES.items()]
ROW = {"day": 19783, "millis": 1709287200123, "micros": 1709287200123456, "nanos": 1709287200123456789}
AS_TEXT = {
    "day": "2024-03-01",
    "millis": "2024-03-01T10:00:00.123",
    "micros": "2024-03-01T10:00:00.123456",
    "nanos": "2024-03-01T10:00:00.123456",
}
AVRO = record(
    "Row",
    **{
        field: ["null", {"type": "int" if bits == 32 else "long", "connect.version": 1, "connect.name": name}]
        for field, bits, name in COLUMNS
    },
)
PROTO_FIELDS = [
    f"int{bits} {field} = {number} "
    f'[(confluent.field_meta) = {{params: [{{key: "connect.name", value: "{name}"}}]}}];'
    for number, (field, bits, name) in enumerate(COLUMNS, 1)
]
PROPERTIES = {
    field: {"oneOf": [{"type": "null"}, {"type": "integer", "title": name, "connect.type": f"int{bits}"}]}
    for field, bits, name in COLUMNS
}
CONNECT_FIELDS = [{"field": field, "type": f"int{bits}", "name": name} for field, bits, name in COLUMNS]
SCHEMAS = {
    "avro": json.dumps(AVRO),
    "protobuf": f'syntax = "proto3"; import "confluent/meta.proto"; message Row {{{" ".join(PROTO_FIELDS)}}}',
    "json-schema": json.dumps({"type": "object", "properties": PROPERTIES, "additionalProperties": False}),
    "connect-json": json.dumps({"type": "struct", "fields": CONNECT_FIELDS}),
}
every_format = pytest.mark.parametrize("format", SCHEMAS)


def engine_for(format, steps, output="json", schema=None, output_schema=None, timezone="UTC", **options):
    schema, registry = schema or SCHEMAS[format], ReadOnlyRegistry()
    spec = {"input": {"topic": "in", "format": format}, "steps": steps, "timezone": timezone}
    if format == "connect-json":
        spec["input"]["schema"] = "row"
    else:
        registry.add("in-value", SchemaText("JSON" if format == "json-schema" else format.upper(), schema))
    options |= {"schema": "result"} if output_schema else {}
    spec["outputs"] = [{"topic": "out", "format": output, **options}]
    files = {"row": schema, "result": output_schema or ""}
    pipeline = load(spec, files={name: text.encode() for name, text in files.items()})
    keys = ThrowawayKeys(repeatable=True).source
    return Engine(pipeline, Services(SECRET, registry=registry, tables=Tables(), keys=keys))


def run(format, steps, output="json", row=ROW, **options):
    """The message that went in, and those that came out."""
    engine = engine_for(format, steps, output, **options)
    message = engine.codecs.values.sample(json.dumps(row, separators=(",", ":")).encode())
    outcome = engine.process(batch([message]))
    assert not outcome.failures
    return message, sent(outcome).get("out", [])


def as_json(format, steps, **options):
    [(_, value)] = run(format, steps, **options)[1]
    return json.loads(value)


def bare(format, message):
    return json.loads(message)["payload"] if format == "connect-json" else message[5:]


@every_format
def test_they_are_dates_and_timestamps(format):
    steps = [add(f"{field}_date", f"date(timestamp({field}))") for field in ROW]
    assert as_json(format, steps) == AS_TEXT | {f"{field}_date": "2024-03-01" for field in ROW}


@every_format
@pytest.mark.parametrize("steps", [[], [{"filter": " AND ".join(f"year({field}) = 2024" for field in ROW)}]])
def test_their_bytes_are_untouched(format, steps):
    given, [(_, written)] = run(format, steps, format)
    assert bare(format, written) == bare(format, given)


@every_format
def test_a_computed_time_has_the_right_unit(format):
    steps = [replace(field, "_value + interval 1 day") for field in ("millis", "nanos")] + [
        add("copy", "millis")
    ]
    engine = engine_for(format, [replace("day", "date_add(_value, 1)"), *steps], format)
    [(_, written)] = sent(engine.process(batch([engine.codecs.values.sample(json.dumps(ROW).encode())])))[
        "out"
    ]
    found = json.loads(encode_value(engine.codecs.read_output("out", written, None)))
    moved = {field: AS_TEXT[field].replace("-01", "-02") for field in ("day", "millis", "nanos")}
    assert found == moved | {"copy": moved["millis"], "micros": found["micros"]}


@every_format
@pytest.mark.parametrize(("listed", "left"), [("2024-03-01", 0), ("2024-03-02", 1)])
def test_a_delete_compares_the_date(format, listed, left):
    assert len(run(format, [{"delete_record": {"field": "day", "value": listed}}])[1]) == left


def test_a_schema_file_without_the_names_takes_the_integers():
    plain = record("Row", **{field: ["null", "int" if bits == 32 else "long"] for field, bits, _ in COLUMNS})
    _, [(_, written)] = run("avro", [], "avro", output_schema=json.dumps(plain))
    assert written[5:] == body(plain, ROW)


DIGESTS = [
    "pseudonym({0})",
    "pseudonym({0}, 'x')",
    "pseudonym(coalesce({0}, null))",
    "pseudonym(named_struct('a', {0}))",
    "sha2(string({0}), 256)",
    "md5(concat('salt', {0}))",
    "md5(to_json(array({0})))",
    "tokenize(concat('0', {0}))",
    "shift_date('2024-01-01', {0}, 300)",
    "transform(array({0}), time -> pseudonym(time))",
]


def stored_values(format, field, expressions=DIGESTS, **options):
    """All that a pipeline can store of one field."""
    steps = [add(f"digest{number}", text.format(field)) for number, text in enumerate(expressions)]
    steps += [add("keyed", field), add("plain", field), add("sealed", field), add("secret", "'s'")]
    steps += [
        {"field_encryptor": {"fields": ["secret"], "subject": field, "keys": "keys"}},
        {"field_mapper": {"fields": ["keyed"], "into": "keyed", "hash": "keyed"}},
        {"field_mapper": {"fields": ["plain"], "into": "plain", "hash": "md5"}},
        {"field_encryptor": {"fields": [field], "subject": "plain", "keys": "keys"}},
    ]
    [(key, value)] = run(format, steps, key={"expression": "sealed"}, tombstones="none", **options)[1]
    kept = {
        name: stored for name, stored in json.loads(value).items() if name not in {*ROW, "sealed"} - {field}
    }
    return kept | {"key": b64encode(key).decode()}


WIDE = json.dumps(record("Row", id=logical("bytes", "decimal", precision=64, scale=127)))
WIDE_DIGESTS = ["pseudonym(id)", "sha2(id, 256)", "md5(id)"]


def test_no_digest_ciphertext_or_key_differs_from_when_they_were_integers_and_bytes():
    """The file holds what the first release gave. Its keys are repeatable, and follow from the subject."""
    found = {f"{format} {field}": stored_values(format, field) for format in SCHEMAS for field in ROW}
    by_hand = ["pseudonym(timestamp_millis(millis))", "pseudonym(date_from_unix_date(day))"]
    found["avro, converted by hand"] = stored_values("avro", "millis", by_hand)
    found["avro decimal(64,127)"] = stored_values("avro", "id", WIDE_DIGESTS, schema=WIDE, row={"id": 1004})
    assert found == json.loads(Path(__file__).with_name("stored_digests.json").read_text())


DECIMALS = {
    "avro": (WIDE, 1004),
    "protobuf": (
        'syntax = "proto3"; import "confluent/types/decimal.proto"; message Row {confluent.type.Decimal id = 1;}',
        {"value": "AYgw", "precision": 6, "scale": 2},
    ),
}


@pytest.mark.parametrize("format", DECIMALS)
def test_a_decimal_is_deleted_and_looked_up_as_a_number_and_keeps_its_bytes(format, tmp_path):
    given = {"schema": DECIMALS[format][0], "row": {"id": DECIMALS[format][1]}}
    assert not run(format, [{"delete_record": {"field": "id", "value": 1004}}], **given)[1]
    message, [(_, written)] = run(
        format, [{"delete_record": {"field": "id", "value": 1005}}], format, **given
    )
    assert written[5:] == message[5:]
    (table := tmp_path / "plans.csv").write_text("id,plan\n1004,gold\n")
    lookup = {"lookup": {"file": str(table), "by": "id", "match": "id", "into": "account"}}
    assert as_json(format, [lookup], **given)["account"]["plan"] == "gold"


@pytest.mark.parametrize("format", DECIMALS)
def test_an_expression_computes_with_a_decimal(format):
    steps = [{"filter": "id = 1004"}, add("next", "bigint(id) + 1")]
    assert as_json(format, steps, schema=DECIMALS[format][0], row={"id": DECIMALS[format][1]})["next"] == 1005


@pytest.mark.parametrize("format", DECIMALS)
@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        ("id = 1005", False),
        ("id in (7, 1004.5)", False),
        ("id between 1003.9 and 1004.1", True),
        ("id > 1000", True),
        ("double(coalesce(id, 0))", 1004),
        ("double(greatest(id, 7))", 1004),
        ("double(id + 0.5)", 1004.5),
        ("double(id * 2)", 2008),
        ("double(id / 8)", 125.5),
        ("double(id % 1000)", 4),
        ("double(-id)", -1004),
        ("double(round(id, 1))", 1004),
        ("double(floor(id))", 1004),
        ("double(bucket(id, 100))", 1000),
    ],
)
def test_a_decimal_wider_than_sparks_loses_no_digit(format, expression, answer):
    schema, number = DECIMALS[format]
    assert as_json(format, [add("found", expression)], schema=schema, row={"id": number})["found"] == answer


@pytest.mark.parametrize("digest", ["pseudonym(_value)", "sha2(_value, 256)"])
def test_a_purge_knows_the_digest_and_the_key_of_a_number_that_came_as_bytes(digest):
    encrypt = {"field_encryptor": {"fields": ["name"], "subject": "id", "keys": "keys"}}
    steps = [encrypt, {"field_replacer": {"field": "id", "expression": digest}}]
    published = as_json("avro", steps, schema=WIDE, row={"id": 1004})
    plan = engine_for("avro", [{"delete_record": {"field": "id", "value": 1004}}, *steps], schema=WIDE).plan
    rule, *_, hashing = plan.branches[0].chain
    assert (
        listed_digests(rule.effects.listed, hashing.effects.digest.of, plan.pipeline)[published["id"]]
        == "1004"
    )
    assert erased_subjects(plan, "keys").texts[b64encode((1004 * 10**127).to_bytes(55)).decode()] == "1004"


def test_a_conversion_by_hand_is_refused_with_what_to_write():
    engine = engine_for("avro", [add("at", "timestamp_millis(millis)")])
    with pytest.raises(SetupError, match=r"write timestamp\(x\)"):
        check_schemas(engine.plan.pipeline, engine.codecs)


def test_text_for_a_protobuf_time_is_read_in_the_pipelines_time_zone():
    field = PROTO_FIELDS[1].replace("io.debezium.time", "org.apache.kafka.connect.data")
    schema = f'syntax = "proto3"; import "confluent/meta.proto"; message Row {{{field}}}'
    steps = [{"field_remover": {"keep": {"names": ["millis"]}}}, replace("millis", "'2024-03-01 11:00:00'")]
    engine = engine_for("avro", steps, "protobuf", output_schema=schema, timezone="Europe/Berlin")
    outcome = engine.process(batch([engine.codecs.values.sample(json.dumps(ROW).encode())]))
    [(_, written)] = sent(outcome)["out"]
    assert engine.codecs.read_output("out", written, None)["millis"].value == 1709287200_000_000


@every_format
@pytest.mark.parametrize("field", ["day", "millis", "micros"])
def test_a_purge_knows_the_digest_and_the_key_of_a_listed_time(format, field):
    encrypt = {"field_encryptor": {"fields": ["nanos"], "subject": field, "keys": "keys"}}
    steps = [encrypt, replace(field, "pseudonym(_value)")]
    published = as_json(format, steps)
    steps.insert(0, {"delete_record": {"field": field, "value": AS_TEXT[field]}})
    assert not run(format, steps)[1]
    plan = engine_for(format, steps).plan
    rule, *_, hashing = plan.branches[0].chain
    assert published[field] in listed_digests(rule.effects.listed, hashing.effects.digest.of, plan.pipeline)
    assert erased_subjects(plan, "keys").texts[str(ROW[field])] == AS_TEXT[field]


TEXTS = [
    ("string(day)", "19783"),
    ("CAST(day AS STRING)", "19783"),
    ("concat('salt', day)", "salt19783"),
    ("day || '-' || millis", "19783-1709287200123"),
]
HASH_TEXT = [
    [replace("text", "pseudonym(_value)")],
    [{"field_mapper": {"fields": ["text"], "into": "text", "hash": "keyed"}}],
    [{"field_renamer": {"text": "t"}}, add("text", "pseudonym(t)"), {"field_remover": {"remove": {"names": ["t"]}}}],
    [{"field_replacer": {"fields": {"prefixes": ["tex"]}, "expression": "pseudonym(_value)"}}],
]  # fmt: skip


@pytest.mark.parametrize("below", HASH_TEXT)
@pytest.mark.parametrize(("text", "spelled"), TEXTS)
def test_a_text_that_is_only_hashed_spells_them_as_integers(text, spelled, below):
    assert as_json("avro", [add("text", text), *below])["text"] == keyed_digest(SECRET)(spelled)


def test_a_text_that_leaves_or_is_compared_spells_the_date():
    text, hashing = add("text", "string(day)"), replace("text", "pseudonym(_value)")
    assert as_json("avro", [text, add("digest", "pseudonym(text)")])["text"] == "2024-03-01"
    assert as_json("avro", [text, {"filter": "text = '2024-03-01'"}, hashing])
