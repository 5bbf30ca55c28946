"""Random pipelines, and records in which every value is a canary that names its own field."""

import json
import random
import re
from collections import defaultdict

from tests.offline import ROOT, SECRET
from worker.formats.base import FormatOptions
from worker.formats.catalog import FORMATS
from worker.records.paths import leaves
from worker.schemas.model import STRING, Array, Field, Record, nullable
from worker.schemas.registry import ReadOnlyRegistry

JSON_TEXT, UPDATE = "text that holds JSON", "an update event's op"
SHAPE = {
    "id": str,
    "name": str,
    "debug_a": str,
    "site": {"city": str, "zip": str, "debug_b": str, "geo": {"lat": str, "lon": str}},
    "legs": [{"gps": str, "name": str}],
    "tags": [str],
    "body": JSON_TEXT,
    "op": UPDATE,
    "after": {"id": str, "name": str, "debug_c": str, "legs": [{"gps": str}]},
}
TEXTS = ["id", "NAME", "debug_a", "site.city", "site.zip", "site.geo.lat", "made"]
ELEMENTS = ["legs.gps", "legs[0].name", "site.geo.*"]
PATHS = [*TEXTS, *ELEMENTS, "site", "site.geo", "legs", "tags"]
NEW = ["made", "other", "site.made", "fresh.made"]
VALUES = [
    "upper({0})", "concat({0}, '-', {1})", "pseudonym({0})", "sha2({0}, 256)", "mask({0})", "_kafka.key",
    "concat(pseudonym({0}), {1})", "coalesce(pseudonym({0}), {1})", "if({0} IS NULL, 'none', md5({1}))",
    "concat('pseudonym(', {0}, ')')", "_kafka.headers['who']",
]  # fmt: skip
CONDITIONS = ["{0} IS NOT NULL", "coalesce({0}, '') NOT LIKE '%3z'", "_kafka.key NOT LIKE '%1z'"]


def canary(names, row):
    return f"q{'q'.join(name.replace('_', '') for name in names)}x{row}z".lower()


def canaries_in(value):
    """The names of each place in the value, with the canaries there, less their rows."""
    found = defaultdict(set)
    for path, leaf in leaves(value):
        if isinstance(leaf, str) and leaf.startswith('{"'):
            found |= {path.names + names: each for names, each in canaries_in(json.loads(leaf)).items()}
            continue
        found[path.names] |= set(re.findall(r"q[a-z]+(?=x\d+z)", json.dumps(leaf, default=str).lower()))
    return {names: each for names, each in found.items() if each}


def schema_of(shape, name="Event"):
    if isinstance(shape, list):
        return Array(schema_of(shape[0], name))
    if shape in (str, JSON_TEXT, UPDATE):
        return STRING
    fields = [Field(each, schema_of(inner, name + each.title())) for each, inner in shape.items()]
    return Record(
        name,
        [
            each if isinstance(each.schema, Array) else Field(each.name, nullable(each.schema))
            for each in fields
        ],
    )


class Stream:
    """Messages in one format, and the services that a pipeline over them needs."""

    def __init__(self, format, shape=SHAPE):
        self.format, self.registry = format, ReadOnlyRegistry()
        schema = schema_of(shape) if FORMATS[format].has_schema else None
        self.write = (
            FORMATS[format].writer(FormatOptions("value", ("in",), self.registry), schema, None).write
        )
        self.services = {"hash_secret": SECRET, "registry": self.registry}


class Maker:
    def __init__(self, seed):
        self.chance = random.Random(seed)

    def pick(self, *options):
        return self.chance.choice(options)

    def record(self, row, shape=SHAPE, names=()):
        if isinstance(shape, list):
            return [self.record(row, shape[0], names) for _ in range(self.pick(0, 1, 2, 3))]
        if shape is str:
            return canary(names, row)
        if shape is JSON_TEXT:
            return json.dumps(self.record(row, {"pin": str, "note": str}, names))
        if shape is UPDATE:
            return "u"
        present = [name for name in shape if isinstance(shape[name], list) or self.chance.random() < 0.9]
        return {name: self.record(row, shape[name], (*names, name)) for name in present}

    def expression(self, forms):
        return self.pick(*forms).format(*self.chance.sample(TEXTS, 2))

    def selection(self):
        pattern = self.pick(
            {"prefixes": ["debug_"]}, {"suffixes": ["ame"]}, {"regexes": ["gps|l.."]}, {}, {}, {}
        )
        return {"names": self.chance.sample(PATHS, self.pick(1, 2, 4)), **pattern}

    def kept(self):
        """A selection that lists a lone text field under `values`."""
        selection = self.selection()
        if len(selection["names"]) == 1 and selection["names"][0] in TEXTS:
            selection["values"] = selection.pop("names")
        return selection

    def step(self):
        step = self.unconditional_step()
        return step | {"when": self.expression(CONDITIONS)} if self.chance.random() < 0.2 else step

    def unconditional_step(self):
        table = {"file": str(ROOT / "pipelines" / "sites.csv"), "by": "id", "fields": ["city"]}
        hidden = self.pick(
            {"value": None}, {"expression": "pseudonym(_value)"}, {"expression": "upper(_value)"}
        )
        return self.pick(
            {"field_remover": {"remove": self.selection()}},
            {"field_remover": {"remove": self.selection(), "nested": False}},
            {"field_remover": {"keep": self.kept()}},
            {"field_replacer": {"field": self.pick(*TEXTS, *ELEMENTS), **hidden}},
            {"field_replacer": {"field": "legs.gps", "expression": "concat(md5(_value), _parent.name)"}},
            {"field_adder": {"field": self.pick(*NEW, "id"), "expression": self.expression(VALUES)}},
            {"field_renamer": {self.pick(*TEXTS, "site.geo", "legs"): self.pick(*NEW)}},
            {
                "field_mapper": {
                    "fields": self.chance.sample(PATHS, 2),
                    "into": self.pick(*NEW),
                    "hash": "keyed",
                }
            },
            {"field_mapper": {"fields": ["legs.gps"], "into": "legs.gps", "hash": "md5"}},
            {"delete_record": {"field": self.pick(*TEXTS), "value": "x2z", "exact_match": False}},
            {"filter": self.expression(CONDITIONS)},
            self.pick(
                {"merge": {"field": self.pick("site", "site.geo")}},
                {"merge": {"field": "after", **self.pick({"prefix": "new_"}, {"overwrite": True})}},
                {"flatten": self.pick({}, {"field": "site"}, {"field": "site.geo"})},
            ),
            self.pick(
                {"field_replacer": {"fields": self.selection(), **hidden}},
                {"field_encryptor": {"fields": self.selection(), "subject": "id", "keys": "keys"}},
            ),
            {"field_encryptor": {"fields": self.chance.sample(PATHS, 2), "subject": "id", "keys": "keys"}},
            {
                "lookup": table
                | {
                    "match": f"if({self.pick(*TEXTS)} IS NULL, 0, 4)",
                    "into": self.pick(*NEW),
                    "missing": self.pick("keep", "drop"),
                }
            },
        )

    def opening_steps(self):
        """Those that reach into an envelope, a batch or text."""
        parse, no_pin = (
            {"parse_json": {"field": "body"}},
            {"field_remover": {"remove": {"names": "body.pin"}}},
        )
        explode = {"explode": {"field": "legs"}}
        return self.pick(
            [{"unwrap": "debezium"}],
            [{"unwrap": "debezium"}, explode],
            [{"unwrap": {"field": self.pick("site", "after")}}],
            [explode],
            [explode, {"unwrap": {"field": "legs"}}],
            [{"explode": {"field": self.pick("legs", "tags", "after.legs"), "into": self.pick(*NEW)}}],
            [parse, no_pin],
            [parse, no_pin, {"field_replacer": {"field": "body", "expression": "to_json(_value)"}}],
            [parse, no_pin, {"write_json": {"field": "body"}}],
        )

    def steps(self, count):
        steps = [self.step() for _ in range(count)]
        if self.chance.random() < 0.3:
            at = self.chance.randint(0, count)
            steps[at:at] = self.opening_steps()
        return steps

    def output(self, number):
        return {
            "topic": f"out{number}",
            **self.pick({}, {}, {"when": self.expression(CONDITIONS)}, {"when": "otherwise"}),
            **self.pick({}, {}, {"format": "json"}),
            **self.pick({}, {}, {"hash_scope": "partner"}),
            "steps": self.steps(self.pick(0, 1, 2)),
            "key": self.pick("keep", "drop", {"expression": "pseudonym(_kafka.key)"}),
            "headers": self.pick(
                "keep", "drop", {"remove": ["who"]}, {"set": {"made": self.expression(VALUES)}}
            ),
        }

    def pipeline(self, format, root=None):
        return {
            "input": {"topic": "in", "format": format, **({"root": root} if root else {})},
            "steps": self.steps(self.pick(1, 2, 3, 4)),
            "outputs": [self.output(number) for number in range(self.pick(1, 2, 3))],
            "dead_letter": {"topic": "failed"},
            "cache": self.pick(True, False),
            "pushdown": self.pick(True, False),
        }
