"""Rules reach into an Any whose message the schema imports."""

import io
import json

import fastavro
import pytest
from google.protobuf import text_format

from tests.formats.protobuf.support import PROTO3, WELL_KNOWN, Trial, add, classes, one_line, remove, replace

CARDS = (("card.proto", 'syntax = "proto3"; package pay; message Card { int32 id = 1; string pin = 2; }'),)
ORDER = f"""{PROTO3}{WELL_KNOWN} import "card.proto";
message Order {{ string id = 1; google.protobuf.Any detail = 2; repeated google.protobuf.Any more = 3; }}"""
BY_PATTERN = remove(suffixes=["pin"])


def packed(name, text):
    message = text_format.Parse(text, classes(ORDER, CARDS)(name)())
    data = "".join(f"\\{byte:03o}" for byte in message.SerializeToString())
    return f'{{ type_url: "type.googleapis.com/{name}" value: "{data}" }}'


CARD, WITHOUT_PIN = packed("pay.Card", 'id: 7 pin: "CANARY"'), packed("pay.Card", "id: 7")


def trial(*steps, **keys):
    return Trial(ORDER, *steps, imports=CARDS, **keys)


def shown(text):
    return one_line(text_format.Parse(text, classes(ORDER, CARDS)()()))


@pytest.mark.parametrize(
    ("step", "left"),
    [
        (BY_PATTERN, "id: 7"),
        (remove("detail.value.pin"), "id: 7"),
        (replace("detail.value.pin", "lower(left(_value, 1))"), 'id: 7 pin: "c"'),
        ({"field_remover": {"keep": {"names": ["detail.type_url", "detail.value.id"]}}}, "id: 7"),
    ],
)
def test_a_message_is_changed_and_packed_again_as_its_own_type(step, left):
    run = trial(step)
    assert run(f"detail {CARD}") == shown(f"detail {packed('pay.Card', left)}")
    assert ".google.protobuf.Any detail = 2;" in run.schema
    assert "pin" not in run.schema


def test_a_pattern_reaches_through_arrays_an_any_in_an_any_and_a_struct():
    def given(card, fields):
        inner, struct = packed("shop.Order", f"detail {card}"), packed("google.protobuf.Struct", fields)
        return f"more {inner} more {struct} more {packed('google.protobuf.Timestamp', 'seconds: 1')}"

    secret = 'fields { key: "pin" value { string_value: "CANARY" } }'
    assert trial(BY_PATTERN)(given(CARD, secret)) == shown(given(WITHOUT_PIN, ""))


def test_expressions_and_delete_rules_read_the_message():
    assert trial(add("n", "detail.value.id + 1"), format="json").json(f"detail {CARD}")["n"] == 8
    outcome = trial({"delete_record": {"field": "detail.value.id", "value": 7}}).outcome(f"detail {CARD}")
    assert not outcome.failures
    assert not any(value for output in outcome.emitted for value in output.values)


def test_other_formats_get_the_fields_and_a_sample_may_give_them():
    detail = {"type_url": "type.googleapis.com/pay.Card", "value": {"id": 7}}
    run = trial(BY_PATTERN, format="json")
    assert run.json(f"detail {CARD}")["detail"] == detail
    assert run.engine.codecs.values.sample(json.dumps({"detail": detail}).encode())[6:] == run.body(
        f"detail {WITHOUT_PIN}"
    )
    without_struct = ORDER.replace('import "google/protobuf/struct.proto";', "")
    run = Trial(without_struct, BY_PATTERN, imports=CARDS, format="avro")
    written = run.written(f"detail {CARD}")
    schema = json.loads(run.registry.schema(int.from_bytes(written[1:5])).text)
    assert fastavro.schemaless_reader(io.BytesIO(written[5:]), schema)["detail"] == detail


def test_it_stays_bytes_where_no_rule_looks_inside():
    assert trial(remove("id"), format="json").json(f"detail {WITHOUT_PIN}")["detail"]["value"] == "CAc="


@pytest.mark.parametrize(
    ("steps", "text", "problem"),
    [
        ([remove("detail.pin")], CARD, "a path through its `value`"),
        ([remove("detail.pin"), remove(suffixes=["zip"])], CARD, "write detail.value.pin"),
        ([add("detail.value.note", "'x'")], CARD, "PROTOBUF_MISMATCH"),
        ([BY_PATTERN], '{ type_url: "a/pay.Card" value: "\\022\\011CANARY" }', "INVALID_PROTOBUF"),
    ],
)
def test_what_cannot_be_reached_or_packed_fails_the_record(steps, text, problem):
    assert problem in trial(*steps).failure(f"detail {text}")


def test_opening_ends_at_a_depth_where_a_pattern_then_fails_the_record():
    text = CARD
    for _ in range(5):
        text = packed("shop.Order", f"detail {text}")
    assert trial(BY_PATTERN).failure(f"detail {text}").startswith("RULE_WOULD_MISS")
