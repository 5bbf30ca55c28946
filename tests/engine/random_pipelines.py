"""Seeded pipelines of random steps, and records that have their fields."""

import json
import random

NAMES = ["a", "b", "c", "A", "id", "site", "legs", "debug_x", "x.y", "é"]
PATHS = [
    "a",
    "b",
    "c",
    "id",
    "site",
    "site.a",
    "site.id",
    "legs",
    "legs.a",
    "legs[0].b",
    "`x.y`",
    "new",
    "new.a",
    "site.*",
    "*.a",
]
SCALARS = [
    *["0", "7", "-12", "40", "42", "-0", "9223372036854775807", "18446744073709551617"],
    *["40.25", "7.2500", "42.0", "-0.0", "1E5", "2.5e-9", "3e999", "true", "false", "null"],
    *['"x"', '"42"', '""', '"Größe"', r'"Gr\u00f6\/"', r'"a\"b\n"', r'"\u0001"', r'"\ud83d\ude00"', '"{["'],
]
VALUES = [
    "upper({0})", "try_add({0}, 1)", "{0}", "{0} * 2", "coalesce({0}, {1})", "concat({0}, '-', {1})",
    "pseudonym({0})", "to_json(struct({0}))", "named_struct('a', {0}, 'debug_x', 1)", "array({0})",
    "_value", "_kafka.key", "_kafka.offset", "string({0})", "nullif({0}, {0})", "timestamp_millis(5)",
]  # fmt: skip
CONDITIONS = [
    "{0} IS NULL",
    "{0} IS NOT NULL",
    "try_cast({0} AS double) > 10",
    "{0} = 42",
    "_kafka.offset % 3 > 0",
]
TABLES = {
    "flat.csv": "id,a,debug_x\n42,one,1\nx,two,2\n7,,3\n",
    "deep.jsonl": '{"id":42,"a":1.50}\n{"id":"x","a":{"a":1,"debug_x":2}}\n{"id":7,"a":null}\n{"id":40}\n',
}


class Maker:
    def __init__(self, seed, folder, paths=PATHS):
        self.chance = random.Random(seed)
        self.folder = folder
        self.all_paths = paths
        self.readable = [path for path in paths if "*" not in path]

    def pick(self, *options):
        return self.chance.choice(options)

    def paths(self, most=2):
        return self.chance.sample(self.all_paths, self.chance.randint(1, most))

    def expression(self, forms, has_value=False):
        form = self.pick(*[form for form in forms if has_value or form != "_value"])
        return f"({form.format(*self.chance.sample(self.readable, 2))})"

    def selection(self):
        patterns = [{"prefixes": ["debug_"]}, {"suffixes": ["a"]}, {"regexes": ["[ab]|id"]}, {}, {}]
        return {"names": self.paths(4), **self.pick(*patterns)}

    def rule(self):
        literal = {"value": self.pick(None, 1.5, "text", {"a": 1, "debug_x": [2]})}
        computed = {"expression": self.expression(VALUES, has_value=True)}
        return {"field": self.pick(*self.all_paths), **self.pick(literal, computed, computed)}

    def step(self):
        step = self.unconditional_step()
        return step | {"when": self.expression(CONDITIONS)} if self.chance.random() < 0.15 else step

    def unconditional_step(self):
        old, new = self.chance.sample(self.all_paths, 2)
        lookup = {
            "file": str(self.folder / self.pick(*TABLES)),
            "by": "id",
            "match": self.expression(["{0}"]),
        }
        lookup |= {"fields": ["id", "a"]} if len(old) % 2 else {}
        return self.pick(
            {"field_remover": {"remove": self.selection()}},
            {"field_remover": {"remove": self.selection(), "nested": False}},
            {"field_remover": {"keep": self.selection(), "nested": self.chance.random() < 0.3}},
            {"field_remover": {"keep": {"values": self.paths(4), **self.pick({}, self.selection())}}},
            {"field_replacer": [self.rule(), self.rule()]},
            {"field_adder": [self.rule()]},
            {"field_renamer": {old: new}},
            {"field_encryptor": {"fields": self.paths(), "subject": self.pick("id", old), "keys": "keys"}},
            {"field_mapper": {"fields": self.paths(), "into": new, "hash": self.pick("md5", "keyed")}},
            {"delete_record": {"field": old, "value": [42, "x"], "exact_match": self.pick(True, False)}},
            {"delete_record": {"condition": self.expression(CONDITIONS[2:])}},
            {"filter": self.expression(CONDITIONS)},
            self.pick(
                {"unwrap": {"field": self.pick("site", "a", "legs", "site.a")}},
                {"unwrap": "debezium"},
                {"explode": {"field": old}},
                {"explode": {"field": "legs", "into": new}},
                {"parse_json": {"field": old}},
                {"write_json": {"field": old}},
            ),
            self.pick(
                {"merge": {"field": self.pick("site", "a", "legs.a"), "overwrite": self.pick(True, False)}},
                {"merge": {"field": old, "prefix": "debug_"}},
                {"flatten": {"separator": self.pick("_", ".")}},
                {"flatten": {"field": old}},
                {"field_replacer": {"fields": self.selection(), "expression": self.expression(VALUES, True)}},
                {"field_encryptor": {"fields": self.selection(), "subject": "id", "keys": "keys"}},
            ),
            {"lookup": lookup | {"into": new, "missing": self.pick("keep", "keep", "drop", "fail")}},
        )

    def output(self, number):
        when = self.pick({}, {}, {"when": self.expression(CONDITIONS)}, {"when": "otherwise"})
        key = self.pick("keep", "keep", {"expression": self.expression(VALUES[:3] + VALUES[6:9])})
        return when | {
            "topic": f"out{self.pick(number, number, 0)}",
            "steps": [self.step() for _ in range(self.pick(0, 0, 1, 2))],
            "key": key,
            "unmatched": self.pick("erase", "ignore"),
            "compacted": self.pick(True, False),
            "tombstones": "all" if key == "keep" else "deletes",
            **self.pick({}, {}, {"hash_scope": "partner"}),
            **self.pick({}, {}, {}, {"headers": {"set": {"h": self.expression(VALUES[:3])}}}),
        }

    def pipeline(self):
        return {
            "input": {"topic": "in", **({"root": "site"} if self.chance.random() < 0.1 else {})},
            "steps": [self.step() for _ in range(self.chance.randint(0, 4))],
            "outputs": [self.output(number) for number in range(self.pick(1, 1, 2, 3))],
            "case_sensitive": self.chance.random() < 0.2,
        }

    def producer(self, depth=0):
        """A function that writes values which are much alike, as one program's are."""
        kind = self.chance.random() if depth else 1
        if kind < 0.65 or depth == 3:
            usual = self.chance.sample(SCALARS, self.pick(1, 1, 2, 3))
            return lambda: self.pick(*(usual if self.chance.random() < 0.99 else [*SCALARS, '{"debug_x":1}']))
        if kind < 0.8:
            element, lengths = self.producer(depth + 1), self.pick([1], [2], [0, 1, 2])
            return lambda: f"[{','.join(element() for _ in range(self.pick(*lengths)))}]"
        names = self.chance.sample(NAMES, self.chance.randint(0, 3) if depth else self.chance.randint(4, 8))
        fields = [
            (json.dumps(name, ensure_ascii=False), self.producer(depth + 1), self.pick(1, 1, 1, 0.6))
            for name in names
        ]
        colon, comma = self.pick((":", ","), (":", ","), (": ", ", "))

        def write():
            present = [
                f"{name}{colon}{value()}" for name, value, share in fields if self.chance.random() < share
            ]
            present += present[:1] * (self.chance.random() < 0.01)
            return f"{{{comma.join(present)}}}" if not depth or self.chance.random() < 0.95 else "null"

        return write

    def spoiled(self, data):
        at = self.chance.randrange(len(data))
        byte = self.pick(b"", b",", b'"', b" ", b"0", b"\xff", b"\n", b"\\", b"}", b".", b"\0")
        return self.pick(None, data[:at] + byte + data[at:], data[:at] + byte + data[at + 1 :])

    def records(self, count):
        producers = [self.producer() for _ in range(self.pick(1, 2))]
        texts = (self.pick(*producers)().encode() for _ in range(count))
        return [self.spoiled(text) if self.chance.random() < 0.08 else text for text in texts]
