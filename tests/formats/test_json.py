import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.avro.support import Run, record
from tests.offline import batch, engine, result, sent

EDITING = "steps: [field_remover: {remove: {names: [pin], prefixes: [debug_]}}]"


@pytest.mark.parametrize(
    "text",
    [
        '{"z":7.2500,"a":123456789012345678901234567890,"wh":48000000.25,"e":1E+2,"zero":-0}',
        '{"n":[9007199254740993,18446744073709551617,-9223372036854775809]}',
        '{"x":3e999,"s":"Größe","fw.rev":1,"fw":{"rev":2}}',
        '{"a":' * 99 + "{}" + "}" * 99,
    ],
)
def test_untouched_values_leave_as_they_came(text):
    assert result(EDITING, text) == text


@pytest.mark.parametrize(
    "data",
    [
        b'{"pin":"CANARY',
        b'{"pin":"CANARY",}',
        bytes.fromhex("7b2273223a22e9227d"),
        b'{"s":"ok\\udc01"}',
        b'{"x":NaN}',
        b'["CANARY"]',
        b"",
        b"null",
        b"{} {}",
        b'{"a":' * 100 + b"{}" + b"}" * 100,
        b"[" * 100_000,
    ],
    ids=lambda data: repr(data[:20]),
)
def test_what_is_not_one_json_object_fails_alone_and_unquoted(data):
    outcome = engine(EDITING).process(batch([data, '{"s":"Größe"}']))
    [failure] = outcome.failures
    assert (failure.row, failure.step, failure.error) == (0, "decode", "INVALID_JSON")
    assert "CANARY" not in failure.message
    assert sent(outcome) == {"out": [(None, '{"s":"Größe"}'.encode())]}


def test_a_byte_order_mark_is_skipped():
    outcome = engine(EDITING).process(batch(['\ufeff{"pin":1,"a":-0}'.encode()]))
    assert sent(outcome) == {"out": [(None, b'{"a":-0}')]}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"CANARY":NaN}', "no NaN or Infinity"),
        (b'{"CANARY":nan,"b":1}', "no NaN or Infinity"),
        (b'{"CANARY": Infinity}', "no NaN or Infinity"),
        (b'{"CANARY":[1,-Infinity]}', "no NaN or Infinity"),
        (b'{"CANARY":None}', "in lower case"),
        (b'{"CANARY":True}', "in lower case"),
        ('{"CANARY":\u00a01}'.encode(), "no-break space (U+00A0)"),
        ('{\u00a0"CANARY":1}'.encode(), "no-break space (U+00A0)"),
        ('{"CANARY":1\u202f000}'.encode(), "narrow no-break space"),
        ('{"CANARY":1}\u200b'.encode(), "zero width space"),
        ("{\u201cCANARY\u201d:1}".encode(), "straight double quotes"),
        (b"{'CANARY':1}", "straight double quotes"),
        (b"{CANARY:1}", "not in double quotes"),
        (b"{\n\tCANARY:1}", "not in double quotes"),
        (b'{"CANARY":1 // one\n}', "no comments"),
        (b'{"CANARY":1,\n}', "a comma stands before"),
        (b'{"CANARY":1}\n{"a":2}', "more follows"),
        (b'{"CANARY":01}', "a number"),
        (b'{"a":"CANARY\nb"}', "control character"),
        (b'{"a":"C:\\CANARY"}', "a backslash"),
        (b'{"a":"CANARY\\udc01"}', "surrogate"),
        (b'{"a":"CANARY', "cut short"),
        (b" ", "empty"),
        ('{"CANARY":1}'.encode("utf-16"), "UTF-16"),
        ('{"CANARY":1}'.encode("utf-16-be"), "UTF-16"),
        (b'\0\0\0\0\7{"CANARY":1}', "schema registry"),
        (b'\0\0\0\0{{"CANARY":1}', "schema registry"),
        (gzip.compress(b'{"CANARY":1}', mtime=0), "compressed"),
        (b'\xef\xbb\xbf{"CANARY":NaN}', "(at byte 13)"),
    ],
)
def test_the_error_names_the_cause(data, cause):
    [failure] = engine(EDITING).process(batch([data])).failures
    assert cause in failure.message
    assert "CANARY" not in failure.message


JSON = engine(EDITING)
AVRO = Run(record("R", s="string", more=["null", {"type": "map", "values": {"type": "array", "items": "R"}}]))
PIECES = st.lists(st.sampled_from([*b'{ } [ ] , : " "pin" "a": 1 -0 1e5 \\u00 \\ null \xff'.split()])).map(
    b"".join
)


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.binary(max_size=40) | PIECES)
def test_any_bytes_give_a_result_or_a_clear_error(data):
    for outcome in (JSON.process(batch([data])), AVRO.engine.process(batch([AVRO.prefix + data]))):
        assert sent(outcome) or outcome.failures[0].error in ("INVALID_JSON", "INVALID_AVRO")
