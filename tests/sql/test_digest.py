"""Digests are stored downstream. These are the first release's, and must never change."""

import hmac
import subprocess
import sys

import pytest

from worker.sql.digest import keyed_digest


@pytest.mark.parametrize(
    ("value", "digest"),
    [
        (4.3167, "acf757d23707ec39321f50ed0005a210"),
        ("é李", "1ca1655ff13d22c0908a4aaf0155b3dc"),
        (41, "73588bae6be645ec5de1e79a38a10ed6"),
        (True, "7f3d296b65649237fe940bf7f99f8184"),
        (None, None),
        (10**30, "8b927bbeabd3ed06a33d02ca34bb03e8"),
        ({"b": 1, "a": [1.5, None]}, "1556221d74bd0494ef7e814534398930"),
    ],
)
def test_the_released_digests(value, digest):
    assert keyed_digest(b"x" * 32)(value) == keyed_digest(b"x" * 32, of_one=True)(value) == digest


@pytest.mark.parametrize("length", [16, 64, 65, 200])
def test_it_is_hmac_sha256_under_a_secret_of_any_length(length):
    secret = bytes(range(length))
    assert (
        keyed_digest(secret)("é", None, 7) == hmac.digest(secret, "2:é,-,1:7,".encode(), "sha256").hex()[:32]
    )


@pytest.mark.parametrize("letter", "aé李🙂")
def test_it_is_hmac_sha256_of_a_text_of_any_length(letter):
    for length in [*range(200), 5_000]:
        text = (letter * length).encode()
        expected = hmac.digest(b"z" * 32, b"%d:%b," % (len(text), text), "sha256").hex()[:32]
        assert keyed_digest(b"z" * 32)(text.decode()) == expected


def test_nothing_starts_if_the_library_hashes_wrongly():
    program = "import stringzilla; stringzilla.hmac_sha256 = lambda *_: bytes(32); import worker.sql.digest"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "gives wrong digests" in done.stderr


def test_a_digest_is_the_same_however_many_others_came_between():
    digest, expected = keyed_digest(b"y" * 32), hmac.digest(b"y" * 32, b"3:ada,", "sha256").hex()[:32]
    for number in range(50_000):
        digest(f"id-{number}")
        assert number % 100 or digest("ada") == expected
