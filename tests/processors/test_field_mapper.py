"""The digests are stored downstream, so these values must never change."""

import hashlib
import hmac
import json

import pytest

from tests.offline import SECRET, batch, engine, mistakes, sent, step


def digest(kind, record, **services):
    return json.loads(step(f"field_mapper: {{fields: [a, b], into: h, hash: {kind}}}", record, **services))[
        "h"
    ]


def keyed(data, secret=SECRET):
    return hmac.new(secret, data, "sha256").hexdigest()[:32]


def test_the_published_digests():
    assert digest("md5", {"a": "abc", "b": "def"}) == "e80b5017098950fc58aad83c8c14978e"
    assert digest("md5", {"a": 4.3167, "b": 40.05}) == "23b093e853171796594ac80d40d6c6a7"
    assert digest("keyed", {"a": 4.3167, "b": 40.05}) == "5f1e61db5a621f4e5a450d5c0c7f80b5"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ('"Größe"', "Größe"),
        ("9007199254740993", "9007199254740993"),
        ("5.00", "5.0"),
        ("10000000.0", "1.0E7"),
        ("0.0001", "1.0E-4"),
        ("true", "true"),
        ('{"z":1,"a":[2.50,null]}', '{"a":[2.5,null],"z":1}'),
    ],
)
def test_what_is_hashed_is_the_values_text(value, text):
    data = text.encode()
    assert digest("md5", f'{{"a":{value}}}') == hashlib.md5(data).hexdigest()
    assert digest("keyed", f'{{"a":{value}}}') == keyed(b"%d:%b,-," % (len(data), data))


def test_nulls():
    assert digest("md5", {"a": None, "b": "k"}) == hashlib.md5(b"nullk").hexdigest()
    assert digest("keyed", {"a": None}) is None
    assert step("field_mapper: {fields: [a], into: h, hash: keyed}", '{"c":1}') == '{"c":1}'


def test_keyed_digests_do_not_collide_across_boundaries():
    pairs = [("m4", "20"), ("m42", "0"), ("x:", "y"), ("x", ":y"), ("x,", "y"), ("x", ",y")]
    pairs += [(None, "k"), ("null", "k"), ("", "k"), ("-", "k")]
    assert len({digest("keyed", {"a": a, "b": b}) for a, b in pairs}) == len(pairs)


@pytest.mark.parametrize("secret", [b"another secret of enough bytes", b"long" * 40])
def test_the_secret_is_used(secret):
    assert digest("keyed", {"a": "pump-1"}, hash_secret=secret) == keyed(b"6:pump-1,-,", secret)


def test_pseudonym_is_the_same_digest():
    added = step("field_adder: {field: h, expression: 'pseudonym(a, b)'}", {"a": 4.3167, "b": 40.05})
    assert json.loads(added)["h"] == "5f1e61db5a621f4e5a450d5c0c7f80b5"


def test_fields_in_one_array_are_hashed_per_element():
    text = "field_mapper: {fields: [legs.a], into: legs.a, hash: keyed}"
    legs = json.loads(step(text, {"legs": [{"a": 1, "n": 2}, {"n": 3}]}))["legs"]
    assert legs == [{"a": keyed(b"1:1,"), "n": 2}, {"n": 3}]


def test_each_hash_scope_has_its_own_secret_even_in_shared_steps():
    pipeline = """
        steps: [field_mapper: {fields: [a], into: a, hash: keyed}]
        key: {expression: pseudonym(_kafka.key)}
        outputs: [{topic: one, hash_scope: first}, {topic: two, hash_scope: second}]
    """
    got = sent(engine(pipeline).process(batch([{"a": "k"}], ["k"])))
    for topic, scope in (("one", b"first"), ("two", b"second")):
        expected = keyed(b"1:k,", hmac.digest(SECRET, scope, "sha256")).encode()
        assert got[topic] == [(expected, b'{"a":"%b"}' % expected)]


def test_the_hash_has_no_default_and_the_error_says_why():
    [mistake] = mistakes("steps: [field_mapper: {fields: [a], into: h}]")
    assert "`keyed` to anonymize or `md5` for ids" in mistake
