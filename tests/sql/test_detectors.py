import json

import pytest

import worker
from worker.sql.detectors import kinds_in


def redacted(text, kinds=""):
    return json.loads(worker.evaluate(f"redact(t{kinds})", json.dumps({"t": text})))


FOUND = {
    "email": ["jo@example.com", "o'neil+tag@mail.example.co.uk", "jörg@münchen.example", "jo%40example.com", '"jo doe"@example.com', "jo＠example.com", "jo@example.xn--p1ai"],
    "card": ["4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005", "4222222222222", "4111\xa01111\xa01111\xa01111", "４１１１１１１１１１１１１１１１"],
    "iban": ["DE89370400440532013000", "DE89 3704 0044 0532 0130 00", "gb82west12345698765432", "NO93 8601 1117 947", "FR14-2004-1010-0505-0001-3M02-606"],
    "ip": ["203.0.113.77", "1.1.1.1", "192.168.001.010", "2001:db8::7", "::1", "2001:0DB8:0:0:8:800:200C:417A", "::ffff:203.0.113.77"],
    "phone": ["+44 20 7946 0958", "+14155550123", "+49 (0)30 1234567", "(415) 555-0123", "1-415-555-0123 x12", "01 23 45 67 89", "(020) 7946 0958", "030/1234567"],
}  # fmt: skip
PLACES = ["{}", "see {}.", "to={}&n=1", '{{"a":"{}"}}', "({}), and", "联系：{}。", "a\n{}\nb"]


@pytest.mark.parametrize(("kind", "value"), [(kind, each) for kind in FOUND for each in FOUND[kind]])
def test_it_is_found_whole_wherever_it_stands(kind, value):
    for place in PLACES:
        assert redacted(place.format(value)) == place.format(f"<{kind}>")
    assert kinds_in(value) == {kind}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("qty 2 4111 1111 1111 1111 123 12/29", "qty 2 <card> 123 12/29"),
        ("2024 4111 1111 1111 1111 5555 5555 5555 4444", "2024 <card> <card>"),
        (r"card4111111111111111 \n4111111111111111", r"card<card> \n<card>"),
        ("BE68 5390 0754 7034 FROM JO", "<iban> FROM JO"),
        ("host/10.0.0.1:9092 10.0.0.2-10.0.0.3 10.1.0.0/16", "host/<ip>:9092 <ip>-<ip> <ip>/16"),
        ("[2001:db8::7]:443 ip:fe80::1%eth0 ::1: refused", "[<ip>]:443 ip:<ip>%eth0 <ip>: refused"),
        ("a@example.com,b@example.org;'c@example.net'", "<email>,<email>;'<email>'"),
        ("Phone: 4155550123, order 4155550123", "Phone: <phone>, order 4155550123"),
    ],
)
def test_what_stands_beside_it_stays(text, expected):
    assert redacted(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-01T09:30:00.123+01:00 01.03.2024 09:30 03/01/2024 200 01 03 2024 10",
        "[01/Mar/2024:09:30:00 +1000] 200 5123 09:30:00 +1000 200 512",
        "v1.2.3.4 rv:1.9.2.20 version 10.0.1.2 Chrome/120.0.0.0 1.2.3 10.0.19045.1 1.3.6.1.4.1 react@18.2.0",
        "order 1709285400123 4111111111111112 112-1234567-1234567 ORD-2024-000123 #0012345678",
        "0.4111111111111111 +48.137154 -11.576124 0.12345678901 1,234,567.89",
        "00000000-0000-4111-1111-111111111111 de89370400440532013000aabbccddee",
        "std::vector Face::add 00:1a:2b:3c:4d:5e 12:34:56:78:90:12:34:56 logo@2x.png @jo",
        "DE89370400440532013001 9f3c4111111111111111",
    ],
)
def test_dates_versions_and_order_numbers_stay(text):
    assert redacted(text) == text


def test_only_the_named_kinds_go():
    assert redacted("jo@example.com 1.1.1.1 +14155550123", ", 'IP', 'phone'") == "jo@example.com <ip> <phone>"
    with pytest.raises(worker.ExpressionError, match="knows the kinds email, card"):
        redacted("", ", 'name'")
