"""What is stored. If one of these fails, users' data no longer opens."""

import shutil
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest

from tests.encryption.support import MemoryLog, ring
from tests.offline import SECRET, step
from tests.servers.kafka import unavailable
from worker.encryption.ciphertexts import as_ciphertext, encryptor
from worker.encryption.key_messages import Wrapping
from worker.encryption.plaintexts import describe_schema, described_schema, from_plaintext, to_plaintext
from worker.records import types
from worker.records.values import NEGATIVE_ZERO, Typed, Verbatim
from worker.schemas.model import ANY, STRING, Array, Field, Map, Record, Scalar, nullable

NAME = "1c80494748bd181ce1830cc4ff80b985/a9452edd05c5c93e9aee4b94"
WRAPPED = bytes.fromhex(
    "01ae701c6b2b554db23a1ca25376767ba09e7f735fc2e5809e7bf9d7ec188a3c06a263"
    "6e79186cfe6a0f1e3dc2029e8cdaa6c5be00442efb14e0168e369359dff59666fe06"
)
MARKER = bytes.fromhex("02ae701c6b2b554db2")
STORED = {
    "AalFLt0Fxck+mu5LlAAAfPWNmEHh0IIe1LxgmhMWtSlOBijVc1e7RhV11nkgAmxn": '"Zoë"',
    "AalFLt0Fxck+mu5LlAAABCl/8zaEKUxCdum1+5q3ApVJDXL0++taHmf2aJFrQMqB0xYeFMEian8/eg==": '{"a":[1,null]}',
    "AalFLt0Fxck+mu5LlAAGImRhdGUiVuh7V0ZQ4GdfppBaejXMEKJFnD1YspRy9Z8GNfFBOJePBaHLpFKLB0eGgw==": '"2022-01-08"',
}
PLAINTEXTS = [
    ("", b"s"),
    (None, b"jnull"),
    ([Verbatim(b"7.2500"), 2**70, True], b"j[7.2500,1180591620717411303424,true]"),
    ({"a": [NEGATIVE_ZERO, ["int", 1]]}, b't{"a":["array",-0,["array","int",1]]}'),
    (Typed(types.INT, 7), b't["int",7]'),
    (Typed(types.TIMESTAMP, -1), b't["timestamp",-1]'),
    (Typed(types.DecimalType(5, 2), Decimal("1.50")), b't["decimal(5,2)","1.50"]'),
    (Typed(types.FLOAT, float("nan")), b't["float","NaN"]'),
    (Typed(types.DOUBLE, 1e22), b't["double","1e+22"]'),
    (Typed(types.BINARY, b"\0\1"), b't["binary","AAE="]'),
    (Typed(types.IntervalType("day", "second"), 5), b't["interval day to second",5]'),
]


@pytest.mark.parametrize(("text", "value"), STORED.items())
def test_a_stored_ciphertext_opens_until_its_key_is_destroyed(text, value):
    def decrypted(*values):
        keys = ring(MemoryLog([(NAME.encode(), each) for each in values]))
        return step("field_decryptor: {fields: a, keys: keys}", {"a": text}, keys=lambda use: keys)

    assert decrypted(WRAPPED) == f'{{"a":{value}}}'
    assert decrypted(WRAPPED, MARKER) == decrypted(MARKER) == decrypted(WRAPPED, None) == '{"a":null}'


def test_a_subject_has_the_pseudonym_that_a_purge_looks_for():
    assert (Wrapping(SECRET).pseudonym("42").hex(), Wrapping(SECRET).marker) == (NAME[:32], MARKER)


@pytest.mark.parametrize(("value", "plaintext"), PLAINTEXTS)
def test_a_plaintext(value, plaintext):
    assert to_plaintext(value) == to_plaintext(from_plaintext(plaintext)) == plaintext


def test_a_schema():
    fields = [Field("a", nullable(Array(STRING))), Field("b", Map(Scalar(types.DATE)), optional=True)]
    record = Record("Node", fields, others=ANY)
    fields.append(Field("next", record))
    text = (
        b'{"fields":{"a":["void",{"array":"string"}],"b":{"map":"date"},"next":"any"},'
        b'"optional":["b"],"others":"any"}'
    )
    assert describe_schema(record) == describe_schema(described_schema(text)) == text


def test_java_decrypts_from_the_description_alone():
    if not shutil.which("javac"):
        unavailable("This needs a JDK, version 17 or later.")
    keys = ring(MemoryLog())
    key, encrypt = keys.of_subject("42"), encryptor(keys.nonce, nullable(STRING))
    [(name, wrapped)] = keys.unsent()
    texts = [encrypt(key, value) for value, _ in PLAINTEXTS]
    assert len({as_ciphertext(each).nonce for each in texts}) == len(texts)
    program = Path(__file__).with_name("Decrypt.java")
    printed = subprocess.check_output(["java", program, SECRET, "42", name, wrapped.hex(), *texts])
    assert printed.splitlines() == [plaintext for _, plaintext in PLAINTEXTS]
