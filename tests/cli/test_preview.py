import json

import pytest

from tests.offline import ROOT

SENSORS = ROOT / "pipelines" / "sensor-anonymization.yaml"
SAMPLE = ROOT / "pipelines" / "sensors.jsonl"


def test_people_see_before_and_after(tailrace):
    status, out, _ = tailrace("preview", SENSORS, SAMPLE, "--strict")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0
    assert {'- operator_name "Operator 12"', "~ pressure 1013.25 → 101325.0", "Line 3 deleted"} <= set(lines)
    assert lines[-1] == "Audit of 3 records: nothing to look at"


def test_programs_get_messages_and_failures_and_nothing_else(tailrace, pipeline):
    file = pipeline("key: keep\nheaders: keep\nsteps: [field_remover: {remove: {names: [absent]}}]")
    lines = (
        '{"key":"k","value":{"n":7.2500}}\n\n{"key":"k","value":null}\n{"key":null,"value":[1]}\nnot json\n'
    )
    status, out, err = tailrace("preview", file, "--json", "--envelope", stdin=lines)
    *messages, first, second = out.splitlines()
    assert status == 1
    assert messages == [
        '{"topic":"out","key":"k","value":{"n":7.2500}}',
        '{"topic":"out","key":"k","value":null}',
    ]
    assert [json.loads(each)["line"] for each in (first, second)] == [4, 5]
    assert list(json.loads(first)) == ["line", "step", "error", "message"]
    assert "absent matched nothing" in err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same(tailrace, tmp_path, encoding):
    (tmp_path / "saved.jsonl").write_bytes(SAMPLE.read_text().replace("\n", "\r\n\r\n").encode(encoding))
    assert tailrace("preview", SENSORS, "saved.jsonl", "--json") == tailrace(
        "preview", SENSORS, SAMPLE, "--json"
    )


def test_a_missing_secret_or_file_is_a_usage_mistake(tailrace, monkeypatch):
    assert tailrace("preview", SENSORS, "absent.jsonl").status == 2
    monkeypatch.setenv("TAILRACE_HASH_SECRET", "short")
    status, _, err = tailrace("preview", SENSORS, SAMPLE)
    assert (status, "TAILRACE_HASH_SECRET is too short" in err) == (2, True)


@pytest.mark.parametrize(
    ("steps", "message", "finding"),
    [
        ("field_replacer: {field: pin, value: null}", {"value": {"after": {"pin": 1}}}, "the nearest field is after.pin"),
        ("field_remover: {remove: {names: [emial]}}", {"value": {"email": 1}}, "the nearest field is email"),
        ("field_remover: {remove: {names: [who]}}", {"value": {"who": "Op 12", "note": "by Op 12"}}, "who is hidden, but still leaves in field note"),
        ("field_mapper: {fields: [id], into: id, hash: keyed}", {"key": "d1", "value": {"id": "d1"}}, "still leaves in the key"),
        ("field_remover: {remove: {names: [id]}}", {"headers": {"h": "7"}, "value": {"id": 7}}, "still leaves in header h"),
        ("", {"value": {"a": ["mail op@example.org"]}}, "field a looks like an email address"),
        ("", {"value": {"a": {"op@example.org": 1}}}, "a name in a looks like an email address"),
        ("", {"value": {"a": "+33 6 12 34 56 78"}}, "looks like a phone number"),
        ("", {"value": {"a": "from 192.0.2.7."}}, "looks like an IP address"),
        ("", {"value": {"a": "2001:db8::1"}}, "looks like an IP address"),
        ("", {"value": {"a": "4111 1111 1111 1111"}}, "looks like a card number"),
    ],
)  # fmt: skip
def test_the_audit_finds_it_and_strict_fails_on_it(tailrace, pipeline, steps, message, finding):
    file = pipeline(f"key: keep\nheaders: keep\nsteps: [{steps}]")
    lenient, strict = (
        tailrace("preview", file, "--envelope", *more, stdin=json.dumps(message))
        for more in ([], ["--strict"])
    )
    assert (lenient.status, strict.status) == (0, 1)
    assert finding in strict.out


def audited(tailrace, pipeline, text, message):
    file = pipeline(f"key: keep\nheaders: keep\n{text}")
    status, out, _ = tailrace("preview", file, "--envelope", "--strict", stdin=json.dumps(message))
    findings = [
        line.split(": ", 1)[1].removesuffix(" (first on line 1)")
        for line in out.splitlines()
        if line.startswith("  !")
    ]
    assert status == bool(findings), out
    return findings


def test_a_reviewed_finding_is_accepted_and_no_other(tailrace, pipeline):
    message = {
        "key": "192.0.2.7",
        "headers": {"to": "a@example.org"},
        "value": {"who": "Op 12", "note": "Op 12", "help": [{"mail": "b@example.org"}], "ip": "192.0.2.8"},
    }
    text = "steps: [field_remover: {remove: {names: [who, rare]}}]\naudit: {allow: [%s]}"
    assert len(audited(tailrace, pipeline, text % "", message)) == 6
    allowed = text % "note, help.mail, rare, _kafka.key, _kafka.headers.to"
    assert audited(tailrace, pipeline, allowed, message) == ["field ip looks like an IP address"]


@pytest.mark.parametrize(
    ("expression", "value", "findings"),
    [
        ("ip_prefix(a)", "203.0.113.7", []),
        ("ip_prefix(a)", "203.0.113.0", []),
        ("tokenize(a)", "+33 6 12 34 56 78", []),
        ("redact(a)", "nothing to hide", []),
        ("bucket(a, 10)", 123450, []),
        ("redact(a)", "ask Op 12", ["the value of who is hidden, but still leaves in field b"]),
        ("tokenize(a)", "op123456@example.org", ["field b looks like an email address"]),
        ("concat(ip_prefix(a), ' ', who)", "203.0.113.7", ["field b looks like an IP address", "the value of who is hidden, but still leaves in field b"]),
    ],
)  # fmt: skip
def test_what_a_function_produced_is_no_finding(tailrace, pipeline, expression, value, findings):
    steps = f'steps: [field_adder: {{field: b, expression: "{expression}"}}, field_remover: {{remove: {{names: [a, who]}}}}]'
    assert audited(tailrace, pipeline, steps, {"value": {"a": value, "who": "Op 12"}}) == findings


def test_a_name_shows_a_hidden_value_only_if_the_pipeline_does_not_spell_it(tailrace, pipeline):
    message = {"value": {"role": "owner", "owner": {"n": 1}}}
    assert audited(tailrace, pipeline, "steps: [field_remover: {keep: {names: [owner.n]}}]", message) == []
    assert audited(tailrace, pipeline, "steps: [field_remover: {remove: {names: [role]}}]", message) == [
        "the value of role is hidden, but still leaves in a name in the record"
    ]


def test_what_an_envelope_loses_is_not_taken_for_hidden(tailrace, pipeline):
    row = {"city": "Nantes", "who": "Op 12", "note": "by Op 12"}
    event = {"before": row, "after": row, "op": "u", "source": {"db": "Nantes"}, "ts_ms": 1}
    steps = "steps: [unwrap: debezium, field_remover: {remove: {names: [who]}}]"
    assert audited(tailrace, pipeline, steps, {"value": event}) == [
        "the value of after.who is hidden, but still leaves in field note"
    ]


def test_the_audit_passes_what_only_resembles_personal_data(tailrace, pipeline):
    record = {
        "a": "renamed text",
        "at": "2020-04-08T21:08:24.915+02:00",
        "ms": 1586380104915,
        "version": "1.2.3.4.5",
    }
    assert (
        tailrace(
            "preview", pipeline("steps: [field_renamer: {a: b}]"), "--strict", stdin=json.dumps(record)
        ).status
        == 0
    )


@pytest.mark.parametrize("lines", ["", "\n", '{"value":null}'])
def test_strict_fails_when_there_is_nothing_to_audit(tailrace, pipeline, lines):
    status, out, _ = tailrace("preview", pipeline(""), "--strict", "--envelope", stdin=lines)
    assert (status, "there was no record to audit" in out) == (1, True)


ROUTED = """
name: p
input: {topic: [a, b]}
steps: [field_adder: {field: at, expression: unix_millis(_kafka.timestamp)}]
outputs: [{topic: from-a, when: _kafka.topic = 'a'}, {topic: from-b, when: otherwise}]
"""


def test_an_envelope_gives_the_topic_the_headers_and_the_timestamp(tailrace, tmp_path):
    (tmp_path / "p.yaml").write_text(ROUTED)
    lines = '{"topic":"b","headers":{"h":"é","n":null},"timestamp":5,"value":{}}\n{"timestamp":6,"value":{}}'
    assert tailrace("preview", "p.yaml", "--envelope", "--json", stdin=lines).out.splitlines() == [
        '{"topic":"from-b","key":null,"value":{"at":5},"headers":{"h":"é","n":null}}',
        '{"topic":"from-a","key":null,"value":{"at":6}}',
    ]


def test_so_does_a_case_and_it_can_expect_them(tailrace, tmp_path):
    (tmp_path / "p.yaml").write_text(ROUTED)
    (tmp_path / "p.test.yaml").write_text("""
cases:
  - name: from the second topic
    input: {topic: b, headers: {h: x}, timestamp: 5, value: {}}
    outputs: [{topic: from-b, headers: {h: x}, timestamp: 6, value: {at: 5}}]
""")
    assert tailrace("test", "p.yaml").out.split("\n")[2:4] == [
        "          from-b: timestamp: expected 6, got 5",
        "",
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"topic":"other","value":{}}', "the topic is not the input; use in"),
        ('{"headers":{"h":7},"value":{}}', "holds text by name"),
        ('{"timestamp":"noon","value":{}}', "milliseconds"),
        ('{"id":7}', '"value"'),
        ('{"Key":"op@example.org","value":{}}', 'may also have "key"'),
        ('{"header":{"h":"op@example.org"},"value":{}}', '"headers"'),
        ('{"value":{"a":NaN}}', "NaN"),
    ],
)
def test_a_bad_envelope_fails_with_its_cause(tailrace, pipeline, line, cause):
    status, out, _ = tailrace("preview", pipeline(""), "--envelope", "--json", stdin=line)
    assert status == 1
    assert cause in json.loads(out)["message"]


def test_an_envelope_may_say_where_its_message_lay(tailrace, pipeline):
    line = '{"partition":3,"offset":70,"key":"k","value":{}}'
    out = tailrace("preview", pipeline(""), "--envelope", "--json", stdin=line).out
    assert json.loads(out) == {"topic": "out", "key": "k", "value": {}}


@pytest.mark.parametrize("framing", ["", ", framing: none"])
def test_a_sample_that_breaks_its_json_schema_fails_as_in_a_worker(tailrace, tmp_path, framing):
    (tmp_path / "s.json").write_text('{"type": "object", "properties": {"age": {"minimum": 0}}}')
    source = f"{{topic: in, format: json-schema, schema: s.json{framing}}}"
    (tmp_path / "p.yaml").write_text(f"name: p\ninput: {source}\noutputs: [{{topic: out, format: json}}]")
    out = tailrace("preview", "p.yaml", "--json", stdin='{"age":21}\n{"age":-21}').out
    passed, failed = map(json.loads, out.splitlines())
    assert (passed["value"], failed["error"]) == ({"age": 21}, "INVALID_JSON_SCHEMA")


def test_outputs_that_share_a_topic_each_show_their_own_key(tailrace, tmp_path):
    (tmp_path / "p.yaml").write_text(
        "name: p\ninput: {topic: in}\noutputs: [{topic: out, key: drop}, {topic: out}]"
    )
    out = tailrace("preview", "p.yaml", "--envelope", "--json", stdin='{"key":"k","value":{}}').out
    assert [json.loads(line)["key"] for line in out.splitlines()] == [None, "k"]


def test_a_long_array_is_shown_in_part_and_audited_to_its_end(tailrace, pipeline):
    file = pipeline("key: drop\nheaders: drop\nsteps: [field_remover: {remove: {names: [who]}}]")
    record = {"who": "Op 12", "rows": [{"n": n} for n in range(20_000)] + [{"n": "by Op 12, op@example.org"}]}
    out = tailrace("preview", file, stdin=json.dumps(record)).out
    assert out.count("\n") < 2_100
    assert "only the first 2,000 fields" in out
    assert "who is hidden, but still leaves in field rows.n" in out
    assert "field rows.n looks like an email address" in out


def test_a_thousand_steps_are_previewed_and_explained(tailrace, pipeline):
    file = pipeline(
        "key: drop\nheaders: drop\nsteps:\n" + "- field_replacer: {field: n, expression: n + 1}\n" * 1000
    )
    assert (
        tailrace("preview", file, "--json", stdin='{"n":0}').out
        == '{"topic":"out","key":null,"value":{"n":1000}}\n'
    )
    assert "n replaced n + 1" in " ".join(tailrace("explain", file).out.split())


def test_results_that_outgrow_a_batch_are_all_shown(tailrace, pipeline):
    file = pipeline("""steps: [field_adder: {field: pad, expression: "repeat('x', 900000)"}]""")
    out = tailrace("preview", file, "--json", stdin="".join(f'{{"n":{n}}}\n' for n in range(40))).out
    assert [json.loads(line)["value"]["n"] for line in out.splitlines()] == list(range(40))


def test_avro_is_previewed_from_a_schema_file(tailrace):
    file = ROOT / "pipelines" / "payment-masking.yaml"
    schemas = json.loads(tailrace("preview", file, "--schemas").out)
    names = [field["name"] for field in schemas["payments.masked-value"]["fields"]]
    assert names == ["made_at", "amount", "payer", "card_ending"]
    assert (
        json.loads(tailrace("preview", file, "--json", stdin='{"amount":1}').out)["error"] == "AVRO_MISMATCH"
    )
