"""Secrets, identity numbers, addresses and known values in free text."""

import json

import pytest

import worker
from worker.sql.detectors import detect


def value(expression, **fields):
    return json.loads(worker.evaluate(expression, json.dumps(fields)))


# Put together here, so that scanners for leaked keys pass over this file.
RANDOM = "a1B2c3D4" * 5
KEY = "-----BEGIN RSA PRIVATE" + " KEY-----\n" + f"{RANDOM}\n{RANDOM}=="
FOUND = {
    "secret": ["AKIA" + "IOSFODNN7EXAMPLE", f"ghp_{RANDOM}", f"sk_live_{RANDOM}", f"sk-proj-{RANDOM}", f"xoxb-12-{RANDOM}", f"AIza{RANDOM}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}", KEY, f"{KEY}\n-----END RSA PRIVATE KEY-----"],
    "national_id": ["219-09-9999", "078-05-1120", "219 09 9999", "AB123456C", "QQ 12 34 56 C", "123.456.789-09", "12345678Z", "RSSMRA85T10A562S"],
    "address": ["221B Baker Street", "350 5th Avenue, Suite 12, New York, NY 10118", "10 Downing St, London SW1A 2AA", "Hauptstraße 5, 10115 Berlin", "12 rue de la Paix", "Via Roma 12", "P.O. Box 242", "12 mill road", "PSC 1234, Box 5678\nAPO AE 09012"],
}  # fmt: skip


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind in FOUND for text in FOUND[kind]])
def test_a_value_is_replaced_whole(kind, text):
    for place in ("{}", "see {}.", '{{"a":"{}"}}', "({}), and", "a\n{}\nb"):
        assert value("redact(t)", t=place.format(text)) == place.format(f"<{kind}>")
    assert value(f"redact(t, '{kind}')", t=f"{text} or 1.1.1.1") == f"<{kind}> or 1.1.1.1"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Authorization: Bearer {RANDOM} sent", "Authorization: Bearer <secret> sent"),
        ('{"db_password": "two words", "n": 1}', '{"db_password": "<secret>", "n": 1}'),
        (f"/v1?api_key={RANDOM}&page=2&token={RANDOM}", "/v1?api_key=<secret>&page=2&token=<secret>"),
        (f"/v1?token=no&secret={RANDOM}", "/v1?token=no&secret=<secret>"),
        ("my password is hunter2.", "my password is <secret>."),
        ("redis://app:s3cret@cache:6379", "redis://app:<secret>@cache:6379"),
        ("SSN: 219099999, order 219099999", "SSN: <national_id>, order 219099999"),
        ("She lives at 94 Kaevu and is well", "She lives at <address> and is well"),
        ("781 1704 office\nPhone:\n780 6326", "<phone> office\nPhone:\n<phone>"),
    ],
)
def test_the_words_beside_a_value_show_what_it_is(text, expected):
    assert value("redact(t)", t=text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "the password is wrong, token: expired, password=null, max_tokens=100000000, task-management-system-2024",
        "2 Large Pizzas for 3 People, 5 minutes down the road, Windows 11 Pro, Test Suite passed, sent via Gmail 2 times",
        "ORD-219-09-9999-1 000-00-0000 12345678A 100 200 30 4000",
    ],
)
def test_harmless_text_stays(text):
    assert value("redact(t)", t=text) == text


@pytest.mark.parametrize(
    "piece",
    ["1 ", "1 Aa ", "Aa ", "eyJaaaaaaaa-", "sk-", "token=", 'token="', "token=a&", "://a:", "@", "ssn 1", "bearer ", "-----BEGIN PRIVATE KEY-----", "Suite 1 ", "1 fax"],
)  # fmt: skip
def test_a_long_repetition_ends(piece):
    """Quadratic time would run into the suite's timeout."""
    text = piece * (60_000 // len(piece)) + " 219-09-9999@"
    assert detect(text)[-1][1] >= len(text) - 1


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("ANN LEE, or ann's twin Anna Leek", "Ann Lee", "<name>, or <name>'s twin Anna Leek"),
        ("Jose STRAUSS, jose_strauss99", "José Strauß", "<name>, <name>99"),
        ("Jo A. O'Neil has a cat", "Jo A. O'Neil", "<name> has a cat"),
        ("山田さんです", "山田 太郎", "<name>さんです"),
        ("a.*b <email>", ".* email", "a.*b <email>"),
        ("Ann", "", "Ann"),
        ("Ann", None, "Ann"),
        (None, "Ann", None),
    ],
)
def test_a_known_value_goes_word_by_word(text, name, expected):
    assert value("redact_known(t, n)", t=text, n=name) == expected


def test_a_null_among_known_values_is_passed_over():
    assert value("redact_known(t, a, b, c)", t="Lee has 4711", a=None, b="lee", c=4711) == "<name> has <name>"
