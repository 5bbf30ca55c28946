"""Seeded JSON messages over the random pipelines' names, and mutations of them at JSON's corners."""

import json
import re
from binascii import unhexlify

NAMES = [
    *["a", "b", "c", "A", "id", "ID", "site", "legs", "new", "debug_x", "x.y", "é", "site.a", "schema", "payload"],
    *["", "z", "other", "seven_7", "eight__8", "nine____9", "sixteen_______16", "seventeen______17", 'q"\\/\n', "😀"],
]  # fmt: skip
NUMBERS = b"""0 7 -12 42 -0 -0.0 40.25 7.2500 1E5 2.5e-9 1e+2 3e999 0e0 0.0 0.001 0.0009 -0.0011 9999999.5 10000000.5 0.12345678901234 0.123456789012345 0.1234567890123456 1.5e3 40.0 40.10
    12345678 123456789012345678
    -999999999999999999 9223372036854775807 9223372036854775808 18446744073709551617""".split()
TEXTS = [
    *["x", "42", "", "Größe", "李娜", "😀", 'a"b\n', "\\", "a/b", "\x01\x7f", "-0,", "{[", "1234567", "12345678"],
    *["long text " * 9, '{"a":1}', ' {"debug_x":1}', '[{"id":2}]', '{"z":"{\\"debug_x\\":1}"}', '"{\\"a\\":1}"', "[1]"],
]  # fmt: skip
SCALARS = [
    *NUMBERS,
    b"true",
    b"false",
    b"null",
    *(json.dumps(text, ensure_ascii=False).encode() for text in TEXTS),
]
# Near misses, twins, and the fields of a change event. The first ten are picked most.
NEAR_NAMES = [
    *["user_id", "userId", "id", "ID", "site", "Site", "after", "op", "a", "si_te"],
    *["before", "source", "A", "USER_ID", "user.id", "site.debug_x", "debug_x", "legs", "new", "_new", "schema", "payload"],
]  # fmt: skip

# Valid or not, these lie on either side of a rule of JSON or of UTF-8.
IN_STRINGS = [
    *rb"\/ \b \f \n \r \t \" \\ \a \' \U0041 \u \u00 \u00g0 \u0000 \u000a \u001F \u0022 \u005c \u007f".split(),
    *rb"\u0080 \u07ff \u0800 \uD7FF \ue000 \uffff \ud800 \udc00 \ud800\udc00 \uDBFF\uDFFF \udc00\ud800".split(),
    *rb"\ud800\ud800 \ud800\u0041 \ud800\n \u00:0 \u00@0 \u00`0 \u00/0 \u00G0 \u+123".split(),
    *map(unhexlify, b"7f 1f 00 80 c080 c1bf c280 dfbf c2 c27f c2c0 e09fbf e0a080 ed9fbf eda080 edbfbf".split()),
    *map(unhexlify, b"ee8080 efbfbf efbbbf e180 f08fbfbf f0908080 f48fbfbf f4908080 f5808080 f09080 ff".split()),
]  # fmt: skip
AS_VALUES = [
    *b"- -- +1 01 -01 1. .5 1.e1 1e 1e+ 1e-0 -0e1 0x1 1_0 1:0 1/0 NaN -Infinity nul nulll True fals truefalse".split(),
    *[b"{}", b"[]", b"{ }", b"[ ]", b"[,]", b"{,}", b"[1,]", b'{"a"}', b'{"a":1,}', b"[1}", b'{"a":1]', b"1 2", b""],
    *[b"1e99999999999999999999", b"9" * 999, b"9" * 4301, b"0." + b"1" * 1200],
    *[b"[" * depth + b"]" * depth for depth in range(96, 101)],
    *[b'{"a":' * depth + b"1" + b"}" * depth for depth in range(97, 101)],
    b"{" + b",".join(b'"f%d":%d' % (number, number) for number in range(70)) + b"}",
    b"{" + b",".join(b'"f%d":%d' % (number % 69, number) for number in range(70)) + b"}",
]  # fmt: skip
BLANKS = [b" ", b" ", b"\n  ", b"\t", b"\r\n", b" " * 9, b"\x0c", b"\xc2\xa0", b"\xef\xbb\xbf"]

_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"|[^{}\[\],:"]+|.')


class Messages:
    def __init__(self, chance, are_changes=False, names=NAMES):
        self._names = [json.dumps(name, ensure_ascii=False).encode() for name in names]
        self._are_changes = are_changes
        self._random = chance.random

    def batch(self, count, originals=50):
        pool = [
            _TOKEN.findall(self._change_event() if self._are_changes else self._object(0))
            for _ in range(originals)
        ]
        return [self._mutated(self._pick(pool)) for _ in range(count)]

    def _below(self, limit):
        return int(self._random() * limit)

    def _pick(self, options):
        return options[int(self._random() * len(options))]

    def _change_event(self):
        fields = [
            b'"op":"%b"' % self._pick([b"c", b"u", b"u", b"d", b"t", b"x"]),
            b'"before":' + self._pick([b"null", self._object(0)]),
            b'"after":' + self._object(0),
            b'"source":' + self._object(2),
            b'"ts_ms":1',
            self._pick(self._names) + b":" + self._value(2),
        ]
        share = self._pick([1, 1, 0.4])
        return b"{" + b",".join(field for field in fields if self._random() < share) + b"}"

    def _object(self, depth):
        # The names that pipelines use come first, and are picked most.
        count = self._below(5 if depth else 11)
        names = {self._names[self._below(self._pick((10, 10, len(self._names))))]: None for _ in range(count)}
        return b"{" + b",".join(name + b":" + self._value(depth + 1) for name in names) + b"}"

    def _value(self, depth):
        kind = self._random()
        if kind < 0.55 + 0.1 * depth or depth > 3:
            return self._pick(SCALARS)
        if self._random() < 0.6:
            return self._object(depth)
        return b"[" + b",".join(self._value(depth + 1) for _ in range(self._below(4))) + b"]"

    def _mutated(self, original):
        tokens = original.copy()
        for _ in range(self._below(4)):
            at = self._below(len(tokens))
            tokens[at] = self._changed(tokens[at])
        data = self._pick((b"", b"", b"", b"", b" ")).join(tokens)
        if self._random() < 0.15:
            at = self._below(len(data) + 1)
            data = (
                data[:at]
                + bytes([self._below(256)][: self._below(2)])
                + data[at + self._pick((0, 1, 1, 9999)) :]
            )
        return data

    def _changed(self, token):
        kind = self._random()
        if kind < 0.2 or (token in b"{}[],:" and kind < 0.9):
            return self._pick(BLANKS) + token if kind < 0.5 else token + self._pick(BLANKS)
        if not token.startswith(b'"'):
            return self._pick(AS_VALUES if kind < 0.7 else SCALARS)
        at = 1 + self._below(len(token) - 1)
        if kind < 0.5:
            return token[:at] + self._pick(IN_STRINGS) + token[at:]
        if kind < 0.8 and at < len(token) - 1:
            return token[:at] + b"\\u%04x" % token[at] + token[at + 1 :]
        return self._pick(self._names)  # Often one that the object has already.
