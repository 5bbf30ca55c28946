"""A policy, through `check`, `preview` and `test`."""

import json
from pathlib import Path

import pytest

HIDE = "hide: {words: [ssn, email, phone, date_of_birth]}"
ERASE = "{delete_record: {field: id, values_from: {topic: erasures}}}"
KEEP = "{field_remover: {keep: {values: [id]}}}"
PICK = "{field_adder: {field: email, expression: \"regexp_extract(body, 'to (.*)', 1)\"}}, "
NAMES = "names, and the policy hides"
AGGREGATE = "{aggregate: {every: 1m, late: drop, %s}}"


def write(steps="", more="", name="p", outputs="[{topic: out}]"):
    frame = {"key": "drop", "headers": "drop", "tombstones": "none"}
    text = f"name: {name}\ninput: {{topic: in}}\noutputs: {outputs}\nsteps: [{steps}]\n{more}\n"
    text += "".join(f"{key}: {value}\n" for key, value in frame.items() if f"\n{key}:" not in text)
    Path(f"{name}.yaml").write_text(text)
    return f"{name}.yaml"


@pytest.fixture
def under(tailrace):
    def run(policy, *arguments, **options):
        Path("policy.yaml").write_text(policy)
        return tailrace(*arguments, "--policy", "policy.yaml", **options)

    return run


def adding(expression):
    return f'{{field_adder: {{field: x, expression: "{expression}"}}}}, {{field_remover: {{keep: {{names: x}}}}}}'


@pytest.mark.parametrize(
    ("steps", "more", "problem"),
    [
        ("{filter: ssn > 1}", "", "lets ssn out in the value"),
        ("{field_renamer: {a.homePhone: b}}", "", "lets a.homePhone out"),
        ("{field_renamer: {contact: email}}", "", "makes email of contact"),
        (adding("substr(ssn, 1, 3)"), "", "lets ssn out"),
        (adding("sha2(ssn, 256)"), "", "lets ssn out"),
        (adding("if(ssn LIKE '1%', 'a', 'b')"), "", "lets ssn out"),
        (adding("concat(pseudonym(ssn), if(ssn LIKE '1%', 'a', 'b'))"), "", "lets ssn out"),
        ("{field_replacer: {field: ssn, expression: tokenize(_value)}}, " + adding("detokenize(ssn)"), "", "lets ssn"),
        ("{field_mapper: {fields: [ssn], into: ssn, hash: md5}}", "", "lets ssn out"),
        ("{when: a > 1, field_remover: {remove: {names: ssn}}}", "", "lets ssn out"),
        ("{when: a > 1, field_replacer: {field: ssn, expression: mask(_value)}}", "", "lets ssn out"),
        ("{field_replacer: {field: 'a[0].ssn', value: 0}}, {explode: {field: a}}", "", "lets a[1].ssn out"),
        (KEEP, "key: {expression: _input.ssn}", "lets ssn out in the key"),
        (KEEP, "key: {expression: _kafka.key.email}", "lets _kafka.key.email out in the key"),
        (KEEP, "headers: {set: {h: _input.dateOfBirth}}", "lets dateOfBirth out in the header h"),
        (KEEP, "headers: {keep: [X-User-Email]}", "keeps the header X-User-Email"),
        (KEEP, "timestamp: {expression: _input.date_of_birth}", "out in the timestamp"),
        (KEEP, "dead_letter: {topic: failed, include_record: true}", "include_record would copy"),
        ("{lookup: {connection: c, path: /s, post: email, into: r}}, " + KEEP, "", "a request to server c"),
        ("{lookup: {topic: t, match: id, into: r, fields: [phone]}}", "", "phone of "),
        ("{field_adder: {field: x, expression: ssn}}, {lookup: {topic: t, match: id, into: x}}, {field_remover: {keep: {names: x}}}", "", "lets ssn out"),
        ("{previous: {by: id, fields: [ssn], into: b, within: 1d}}, {field_remover: {remove: {names: ssn}}}", "", "lets ssn out"),
        (AGGREGATE % "fields: {m: max(ssn)}", "", "lets ssn out"),
        (PICK + adding("upper(email)"), "", NAMES),
        (PICK + "{field_renamer: {email: to}}", "", NAMES),
        (adding("regexp_groups(body, 'to (?<email>.*)').email"), "", NAMES),
        (adding("upper(str_to_map(body)['email'])"), "", NAMES),
        (adding("xpath_string(body, '/user/email')"), "", NAMES),
        (adding("parse_url(link, 'QUERY', 'email')"), "", NAMES),
        (adding("get_json_object(string(unbase64(body)), '$.email')"), "", NAMES),
        (adding("named_struct('email', contact)"), "", NAMES),
        (adding("to_json(struct(contact AS email))"), "", NAMES),
        (adding("array(map('phone', contact))"), "", NAMES),
        (KEEP, "key: {expression: \"parse_url(_input.link, 'QUERY', 'email')\"}", NAMES),
        ("{lookup: {connection: c, path: /s, post: \"named_struct('email', to)\", into: r}}, " + KEEP, "", "a request to server c"),
        (AGGREGATE % "fields: {m: sum(ssn)}, at_least: {count: 5, distinct: id}", "", "lets ssn out"),
        (AGGREGATE % "by: {who: email}, fields: {n: count(*)}", "", "lets email out"),
    ],
)  # fmt: skip
def test_what_the_file_shows_is_refused_at_load(tailrace, under, steps, more, problem):
    assert tailrace("check", write(steps, more)).status == 0
    ended = under(HIDE, "check", "p.yaml")
    assert ended.status == 2 and problem in ended.err and ended.err.startswith(("p.yaml:3: ", "p.yaml:5: "))


def test_a_topic_name_counts_as_leaving(under):
    file = write(KEEP, outputs="[{topic: {expression: \"concat('t.', _input.phone)\", matches: 't[.].*'}}]")
    assert "lets phone out in the topic" in under(HIDE, "check", file).err


@pytest.mark.parametrize(
    "steps",
    [
        "{filter: microphone > 1 AND phoneme = emailed}",
        "{filter: ssn > 1}, " + KEEP,
        adding("pseudonym(lower(email))"),
        adding("sha2(mask(ssn), 256)"),
        adding("if(pseudonym(ssn) = 'a', 1, 2)"),
        adding("if(email IS NULL, 'none', pseudonym(email))"),
        adding("size(phones)"),
        PICK + adding("pseudonym(email)"),
        adding("pseudonym(str_to_map(body)['email'])"),
        adding("named_struct('email', pseudonym(contact), 'n', n)"),
        "{field_replacer: {field: email, expression: mask(_value)}}, "
        + adding("named_struct('email', email, 'n', n)"),
        adding("named_struct('email', contact, 'n', n)") + ", {field_replacer: {field: x.email, value: 0}}",
        adding("transform(phones, p -> mask(p))"),
        "{field_encryptor: {fields: [ssn, email], subject: email, keys: k}}",
        "{field_mapper: {fields: [ssn], into: ssn, hash: keyed}}",
        "{dedupe: {by: email, within: 1m}}, " + KEEP,
        "{lookup: {connection: c, path: /s, post: pseudonym(email), into: r}}, " + KEEP,
        AGGREGATE % "fields: {emails: count(distinct email)}",
    ],
)
def test_a_treatment_a_keyed_hash_encryption_and_a_count_satisfy_it(under, steps):
    assert under(HIDE, "check", write(steps)) == (0, "p.yaml: ok\n", "")


def previewed(under, policy, file, *messages):
    """For each message, its value, its error or None."""
    lines = "\n".join(map(json.dumps, messages))
    ended = under(policy, "preview", file, "--json", "--envelope", stdin=lines)
    assert "s3cret" not in ended.out + ended.err
    return [line.get("error") or line["value"] for line in map(json.loads, ended.out.splitlines())]


NO = "POLICY_VIOLATION"


@pytest.mark.parametrize(
    ("steps", "value", "expected"),
    [
        ("", {"a": [{"b": {"homePhone": "s3cret"}}]}, NO),
        ("", {"E-Mails": ["s3cret"]}, NO),
        ("", {"phone": {"s3cret": 1}}, NO),
        ("", {"body": '{"ssn": "s3cret"}'}, NO),
        ("", {"_kafka": {"headers": {"email": "s3cret"}}}, NO),
        (adding("map_from_entries(a)"), {"a": [{"key": "ssn", "value": "s3cret"}]}, NO),
        ("", {"microphone": 1, "ssn": None}, {"microphone": 1, "ssn": None}),
        (KEEP, {"id": 1, "ssn": "s3cret"}, {"id": 1}),
        ("{field_remover: {remove: {contains: ssn}}}", {"a": {"ssn2": "s3cret"}}, {"a": {}}),
        ("{field_remover: {remove: {regexes: ssn}}}", {"SSN": "s3cret"}, NO),
        ("{field_remover: {remove: {names: phone.*}}}", {"phone": "s3cret"}, NO),
        ("{field_remover: {remove: {names: ssn}}}", {"a": {"ssn": "s3cret"}}, NO),
        ("{field_replacer: {field: phone.n, value: 0}}", {"phone": {"n": "s3cret"}}, {"phone": {"n": 0}}),
        ("{field_replacer: {field: phone.n, value: 0}}", {"phone": {"m": "s3cret"}}, NO),
        (adding("to_json(a)"), {"a": {"ssn": "s3cret"}}, NO),
        (adding("to_json(_record)"), {"ssn": "s3cret"}, NO),
        (adding("from_csv(a, 'ssn string')"), {"a": "s3cret"}, NO),
        ("{when: a > 1, field_remover: {remove: {contains: ssn}}}", {"a": 2, "ssn": "s3cret"}, NO),
        ("{field_replacer: {fields: {contains: ssn}, value: 0}}", {"a": [{"ssn": "s3cret"}]}, {"a": [{"ssn": 0}]}),
        ("{field_replacer: {fields: {contains: ssn}, expression: upper(_value)}}", {"a": {"ssn": "s3cret"}}, NO),
        ("{merge: {field: a}}", {"a": {"ssn": "s3cret"}}, NO),
        ("{merge: {field: a, prefix: x}}, {field_remover: {remove: {names: xssn}}}", {"a": {"ssn": "s3cret"}}, {}),
        ("{flatten: {}}", {"date": {"of": {"birth": "s3cret"}}}, NO),
        ("{flatten: {}}", {"date": {"of": {"issue": 1}}}, {"date_of_issue": 1}),
        ("{flatten: {}}, {field_replacer: {field: e_mail, value: 0}}", {"e": {"mail": "s3cret"}}, {"e_mail": 0}),
        ("{merge: {field: a, prefix: phone_}}", {"a": {"home": "s3cret"}}, NO),
        ("{field_renamer: {a: phone}}, {field_remover: {remove: {names: phone.n}}}", {"a": {"m": "s3cret"}}, NO),
        (adding("map(k, v)"), {"k": "ssn", "v": "s3cret"}, NO),
        (adding("transform_keys(a, (k, v) -> concat('e', k))"), {"a": {"mail": "s3cret"}}, NO),
        (adding("get_json_object(a, '$.ssn')"), {"a": '{"ssn":"s3cret"}'}, NO),
        ("{merge: {field: phone}}", {"phone": {"n": "s3cret"}}, NO),
        ("{flatten: {}}, {field_remover: {remove: {names: a_ssn}}}", {"a": {"ssn": "s3cret"}}, {}),
        ("{flatten: {}}, {field_remover: {keep: {names: a}}}", {"a": [{"ssn": "s3cret"}]}, NO),
        ("{unwrap: debezium}", {"op": "c", "after": {"ssn": "s3cret"}}, NO),
        ("{unwrap: debezium}, " + KEEP, {"op": "u", "before": {"ssn": "s3cret"}, "after": {"id": 1}}, {"id": 1}),
        ("{explode: {field: a}}", {"a": {"ssn": "s3cret"}}, NO),
        ("{explode: {field: a}}, " + adding("a.value"), {"a": {"ssn": "s3cret"}}, NO),
        ("{explode: {field: a}}, {field_replacer: {field: a.value, value: 0}}", {"a": [{"ssn": "s3cret"}]}, NO),
        ("{explode: {field: a}}, {field_replacer: {field: a.value.b, value: 0}}", {"a": {"c": {"ssn": "s3cret"}}}, NO),
        ("{explode: {field: a}}, {field_remover: {keep: {names: a.value.b}}}", {"a": {"ssn": {"b": "s3cret"}}}, NO),
        ("{explode: {field: a}}, " + adding("a.value[0].b"), {"a": {"c": [{"b": {"ssn": "s3cret"}}]}}, NO),
        ("{explode: {field: a}}, {field_remover: {remove: {names: a.key}}}", {"a": {"key": {"ssn": "s3cret"}}}, NO),
        ("{parse_json: {field: b}}, {field_remover: {remove: {names: b.ssn}}}", {"b": '{"ssn":"s3cret"}'}, {"b": {}}),
        ("{parse_json: {field: b}}, {write_json: {field: b}}", {"b": '{"ssn":"s3cret"}'}, NO),
        ("{lookup: {file: t.csv, by: id, match: id, into: r}}", {"id": "1"}, NO),
        ("{lookup: {file: t.csv, by: id, match: id, into: r}}, " + adding("to_json(r)"), {"id": "1"}, NO),
        ("{lookup: {file: t.csv, by: id, match: id, into: r}}, " + KEEP, {"id": "1"}, {"id": "1"}),
        ("{previous: {by: id, fields: [a], into: b, within: 1d}}, {filter: b IS NOT NULL}", {"id": 1, "a": {"ssn": "s3cret"}}, NO),
        (AGGREGATE % "fields: {m: first(a)}", {"a": {"ssn": "s3cret"}}, NO),
    ],
)  # fmt: skip
def test_what_only_a_record_shows_fails_that_record(under, steps, value, expected):
    Path("t.csv").write_text("id,work_email\n1,s3cret\n")
    assert previewed(under, HIDE, write(steps), {"value": value}) == [expected]


def test_a_record_that_is_stopped_first_breaks_no_policy(under):
    file = write("{filter: id > 1}, {delete_record: {field: id, value: 2}}")
    messages = [{"value": {"id": number, "ssn": "s3cret"}} for number in (1, 2, 3)]
    assert previewed(under, HIDE, file, *messages, {"value": {"id": 4}}) == [NO, {"id": 4}]


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("key", {"key": '{"email":"s3cret"}', "value": {"id": 1}}),
        ("key", {"key": '{"email":"s3cret"}', "value": None}),
        ("key", {"key": "s3cret@example.org", "value": {"id": 1, "email": "s3cret@example.org"}}),
        ("key", {"key": "user:s3cret@example.org", "value": {"id": 1, "email": "s3cret@example.org"}}),
        ("key", {"key": '{"id":["s3cret@example.org"]}', "value": {"id": 1, "email": "s3cret@example.org"}}),
        ("headers", {"headers": {"user-email": "s3cret"}, "value": {"id": 1}}),
        ("headers", {"headers": {"who": "s3cret"}, "value": {"id": 1, "ssn": "s3cret"}}),
    ],
)
def test_a_kept_key_or_header_counts_as_leaving(under, part, message):
    assert previewed(under, HIDE, write(KEEP, f"{part}: keep\ntombstones: all"), message) == [NO]
    assert NO not in previewed(under, HIDE, write(KEEP), message)


def test_a_key_that_has_a_hidden_word_or_number_by_chance_may_leave(under):
    message = {"key": "mobile-91234567", "value": {"id": 1, "phone": {"type": "mobile", "n": 123456}}}
    assert previewed(under, HIDE, write(KEEP, "key: keep"), message) == [{"id": 1}]


def test_json_in_bytes_is_searched_as_json_in_text_is(under):
    Path("p.yaml").write_text(
        "name: p\ninput: {topic: in, format: bytes}\noutputs: [{topic: out, format: bytes, root: value}]"
    )
    assert NO in under(HIDE, "preview", "p.yaml", "--json", stdin='{"ssn":"s3cret"}').out


def test_audit_allow_overrides_no_policy_and_an_exemption_is_for_one_field_of_one_pipeline(under):
    policy = HIDE + "\nexcept: {tickets: {hide: [agent_email]}, open: {hide: true}}"
    messages = {"value": {"agent_email": "a"}}, {"value": {"email": "b"}}
    allow = "audit: {allow: [email, agent_email]}"
    assert previewed(under, policy, write(more=allow), *messages) == [NO, NO]
    assert previewed(under, policy, write(name="tickets"), *messages) == [{"agent_email": "a"}, NO]
    assert NO not in previewed(under, policy, write(name="open"), *messages)


@pytest.mark.parametrize(
    ("policy", "step", "others", "problem"),
    [
        ("erase: {topic: erasures}", ERASE, [ERASE.replace("erasures", "mine"), "{delete_record: {field: id, value: 1}}", "{when: a > 1, " + ERASE[1:]], "erases the subjects in erasures"),
        ("allow_list: true", KEEP, ["{field_remover: {remove: {names: id}}}", "{when: a > 1, " + KEEP[1:]], "lies below no `keep`"),
    ],
)  # fmt: skip
def test_every_output_must_lie_below_the_step(under, policy, step, others, problem):
    assert under(policy, "check", write(step)).status == 0
    for other in ("", *others):
        assert problem in under(policy, "check", write(other)).err
    ended = under(policy, "check", write(outputs=f"[{{topic: a, steps: [{step}]}}, {{topic: b}}]"))
    assert ended.status == 2 and "'b'" in ended.err and "'a'" not in ended.err
    assert under(f"{policy}\nexcept: {{p: {{{policy.split(':')[0]}: true}}}}", "check", "p.yaml").status == 0


def test_no_two_pipelines_share_a_hash_scope(under):
    hashing, policy = adding("pseudonym(id)"), "own_hash_scope: true"
    files = [write(hashing, name="a"), write(hashing, "hash_scope: b", name="b"), write(name="c")]
    assert under(policy, "check", *files, "policy.yaml").status == 0
    assert "a.yaml also hashes without a hash_scope" in under(policy, "check", *files, write(hashing)).err
    ended = under(policy, "check", *files, write(hashing, "hash_scope: b"))
    assert ended.err.startswith("p.yaml:3: b.yaml also hashes in hash_scope 'b'")
    assert under(policy + "\nexcept: {p: {own_hash_scope: true}}", "check", *files, "p.yaml").status == 0


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("allow_list: true\nhid: {words: [a]}", "policy.yaml:2: unknown key 'hid'; did you mean 'hide'?"),
        ("hide:\n  word: [a]", "policy.yaml:2: unknown key 'word'"),
        ("except:\n  p:\n    erased: true", "policy.yaml:3: unknown key 'erased'"),
        ("hide: {words: ['123']}", "policy.yaml:1: 'words': '123' has no letters"),
        ("hide:\nallow_list: true", "policy.yaml:1: "),
        ("erase: {}", "policy.yaml:1: 'topic' is missing"),
        ("", "policy.yaml:1: this is no policy"),
    ],
)
def test_a_mistake_in_the_policy_is_refused_with_its_line(under, policy, expected):
    ended = under(policy, "check", write())
    assert ended.status == 2 and ended.err.startswith(expected)


@pytest.mark.parametrize("command", ["check", "preview", "test", "run", "replay"])
def test_the_variable_holds_each_command_to_the_policy(tailrace, monkeypatch, command):
    monkeypatch.setenv("TAILRACE_POLICY", "policy.yaml")
    assert tailrace(command, write()).status == 2  # A policy that is not there is not an empty one.
    Path("policy.yaml").write_text("allow_list: true")
    ended = tailrace(command, "p.yaml")
    assert ended.status == 2 and "allow_list" in ended.err


def test_a_test_case_fails_by_the_policy(tailrace, under):
    Path("p.test.yaml").write_text(
        "cases:\n  - {name: c, input: {value: {ssn: 1}}, outputs: [{topic: out, value: {ssn: 1}}]}"
    )
    assert tailrace("test", write()).status == 0
    ended = under(HIDE, "test", "p.yaml")
    assert ended.status == 1 and NO in ended.out
