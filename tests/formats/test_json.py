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
