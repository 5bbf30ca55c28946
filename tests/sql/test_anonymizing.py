import ipaddress
import json
import random
from decimal import Decimal

import pygeohash
import pytest
from fastfpe import ff1

import worker
from tests.offline import SECRET
from worker.sql.dialect import Dialect
from worker.sql.expression import Expression


def value(text, secret=SECRET, **fields):
    return json.loads(worker.evaluate(text, json.dumps(fields), hash_secret=secret))


def test_ip_prefix_agrees_with_ipaddress():
    chance, prefix = random.Random(1), Expression("ip_prefix(ip, a, b)").evaluate
    for _ in range(3000):
        bits = {4: chance.randint(0, 32), 6: chance.randint(0, 128)}
        groups = ":".join(chance.choice(["0", f"{chance.randrange(0x2003, 0xFFFF):x}"]) for _ in range(8))
        for address in (ipaddress.IPv4Address(chance.getrandbits(32)), ipaddress.IPv6Address(groups)):
            network = ipaddress.ip_network((address, bits[address.version]), strict=False)
            assert prefix(address.exploded, bits[4], bits[6]) == str(network.network_address)


@pytest.mark.parametrize(
    ("ip", "network"),
    [
        ("::FFFF:cb00:714d", "203.0.113.0"),
        ("2002:cb00:714d::1", "2002:cb00:7100::"),
        ("fe80::1%eth0", "fe80::"),
    ],
)
def test_ip_prefix_leaves_no_whole_address_inside_another(ip, network):
    assert value("ip_prefix(ip)", ip=ip) == network


def test_geohash_agrees_with_another_library():
    chance, geohash = random.Random(2), Expression("geohash(lat, lon, n)").evaluate
    edges = [(lat, lon) for lat in (-90.0, -45.0, 0.0, 22.5, 90.0) for lon in (-180.0, 0.0, 11.25, 180.0)]
    for lat, lon in edges + [(chance.uniform(-90, 90), chance.uniform(-180, 180)) for _ in range(3000)]:
        length = chance.randint(1, 12)
        assert geohash(lat, lon, length) == pygeohash.encode(lat, lon, length)


@pytest.mark.parametrize("width", ["0.1", "0.05", "0.001", "2.5", "7"])
def test_bucket_is_exact_at_its_edges(width):
    for count in range(-200, 200):
        edge = count * Decimal(width)
        for x, start in ((edge, edge), (edge - Decimal("1e-9"), edge - Decimal(width))):
            record = f'{{"x":{x:f},"w":{width}}}'
            for text in (f"bucket(x, {width})", "bucket(x, w)", f"bucket(x::decimal(20,9), {width})"):
                assert Decimal(worker.evaluate(text, record)) == start


def test_bucket_keeps_integers_and_reads_a_float_by_its_digits():
    assert worker.evaluate("bucket(n, 10)", '{"n":9007199254740993}') == "9007199254740990"
    assert value("bucket(0.7F, 0.1)") == 0.7


_KEY = "2b7e151628aed2a6abf7158809cf4f3cef4359d8d580aa4f7f036d6f04fc6a94"


@pytest.mark.parametrize(
    ("bits", "tweak", "token"),
    [
        (128, "", "2433477484"),
        (128, "39383736353433323130", "6124200773"),
        (192, "", "2830668132"),
        (192, "39383736353433323130", "2496655549"),
        (256, "", "6657667009"),
        (256, "39383736353433323130", "1001623463"),
    ],
)
def test_the_cipher_gives_nists_decimal_samples(bits, tweak, token):
    assert ff1.encrypt(_KEY[: bits // 4], tweak, "0123456789", "0123456789") == token


def test_tokenize_is_that_cipher_over_the_digits(monkeypatch):
    monkeypatch.setattr("worker.sql.functions.keyed._key_for", lambda *_: bytes.fromhex(_KEY))
    assert Expression("tokenize(t)", Dialect()).evaluate("a012-34 56789!") == "a665-76 67009!"


def test_tokens_of_any_length_come_back():
    for length in (6, 7, 19, 57, 100, 1000):
        text = "".join(random.Random(length).choices("0123456789", k=length))
        assert value("tokenize(t)", t=text) != text
        assert value("detokenize(tokenize(t))", t=text) == text


def test_tokens_and_shifts_are_stored_so_they_never_change():
    assert value("tokenize('4111-1111-1111-1111')") == "2702-2891-2623-3926"
    assert value("shift_date('2024-03-01', 'patient-7', 30)") == "2024-02-20"
    assert value("tokenize('4111-1111-1111-1111')", secret=b"another" * 3) != "2702-2891-2623-3926"


def test_a_shift_is_never_zero_and_takes_every_other_value():
    days = "transform(sequence(1, 300), id -> datediff(shift_date(date'2024-03-01', id, 3), '2024-03-01'))"
    assert set(value(days)) == {-3, -2, -1, 1, 2, 3}


def test_a_subject_moves_alike_in_every_type():
    times = ["'2024-03-01'", "'2024-03-01 09:30:00.5'", "date'2024-03-01'", "timestamp'2024-03-01 09:30:00'"]
    moved = [value(f"shift_date({time}, {who}, 9999)") for time in times for who in ("7", "'7'")]
    assert len({each[:10] for each in moved}) == 1
    assert (moved[2][10:], moved[6][10:]) == (" 09:30:00.5", "T09:30:00.000Z")
    assert value("shift_date(t, id, 30)", t="2024-03-01") is None


@pytest.mark.parametrize(
    ("text", "given"),
    [
        *(
            ("ip_prefix(v)", each)
            for each in ("CANARY", "", "1.2.3", "1.2.3.4:80", "01.2.3.4", "1.2.3.4\0", 7)
        ),
        ("ip_prefix('1.2.3.4', v)", 33),
        ("geohash(v, 0, 5)", 91),
        ("geohash(0, v, 5)", "NaN"),
        ("geohash(0, 0, v)", 13),
        ("bucket(v, 1)", "CANARY"),
        ("bucket(v, 1)", "Infinity"),
        ("bucket(1, v)", 0),
        ("bucket(v, 10)", -(2**63)),
        *(("tokenize(v)", each) for each in ("CANARY 12345", "123456 ٤٢", "1" * 1001, "1 " * 2000)),
        *(("shift_date(v, 1, 30)", each) for each in ("2024-03-01 CANARY", "2024-02-30", "2024", 1709285400)),
        ("shift_date('2024-03-01', 1, v)", 0),
        ("redact(v)", {"a": "CANARY"}),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_value_that_cannot_be_treated_fails_and_is_not_quoted(text, given):
    with pytest.raises(worker.ExpressionError) as raised:
        value(text, v=given)
    assert raised.value.code != "INTERNAL_ERROR"
    assert "CANARY" not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    ["ip_prefix(a, 40)", "geohash(a, b, 0)", "shift_date(a, b, 0)", "redact(a, 'name')", "bucket(a, 0)"],
)
def test_a_wrong_option_is_refused_without_a_record(text):
    with pytest.raises(worker.ExpressionError):
        Expression(text)


@pytest.mark.parametrize(
    ("less", "more"),
    [
        ("ip_prefix(a)", "ip_prefix(a, 16)"),
        ("ip_prefix(a, 24, 64)", "ip_prefix(a)"),
        ("geohash(a, b, 6)", "geohash(a, b, 5)"),
        ("bucket(a, 0.01)", "bucket(a, 0.1)"),
        ("shift_date(a, b, 7)", "shift_date(a, b, 30)"),
        ("redact(a, 'email')", "redact(a)"),
        ("detokenize(tokenize(a))", "tokenize(a)"),
        ("ip_prefix(a, 32)", "ip_prefix(a, 31)"),
    ],
)
def test_a_finer_treatment_hides_less(less, more):
    weaker, stronger = (Expression(text).treatment["a",] for text in (less, more))
    assert weaker < stronger
    assert stronger.hidden
