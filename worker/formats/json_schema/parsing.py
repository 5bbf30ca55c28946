"""Parses a JSON Schema into the shared schema model, which allows all that the schema does, or more.

All the subschemas that apply to a value are taken together: those of `$ref` and `allOf`, and one branch of
each `oneOf` and `anyOf`. Each choice of branches becomes a branch of a union.
"""

from functools import reduce
from itertools import product
from math import prod
from typing import Any, NamedTuple

from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT4, DRAFT6, DRAFT7

from worker.formats.connect_times import TIME_UNITS
from worker.formats.json_schema.documents import Documents, invalid_schema, unknown_reference
from worker.formats.json_schema.keywords import (
    NOTES,
    SAMPLES,
    SCALARS,
    SPELLING,
    UNTYPED,
    constraints_of,
    for_connect,
    type_name,
)
from worker.formats.json_schema.subschemas import can_be_copied
from worker.records import types
from worker.schemas.combining import merged
from worker.schemas.model import (
    ANY,
    NOTHING,
    NULL,
    Array,
    Attributes,
    Field,
    Map,
    Record,
    Scalar,
    Schema,
    Union,
    inline_tags,
    is_any,
    new_name,
)

MOST_BRANCHES, MOST_NODES = 256, 50_000
_OBJECT_WORDS = {"properties", "additionalProperties", "patternProperties"}
_ARRAY_WORDS = {"items", "prefixItems"}
_SHAPING = {"type", "enum", "const", "$ref", "allOf", "oneOf", "anyOf", *_OBJECT_WORDS, *_ARRAY_WORDS}
# Where these stand, `unevaluatedProperties` lets in fields that no one branch names.
_CONDITIONAL = {"if", "anyOf", "dependentSchemas", "$dynamicRef", "$recursiveRef"}


class _Subschema(NamedTuple):
    keywords: Any  # An object, or true or false.
    resolver: Any
    name: str | None = None  # The subschema's name in `$defs`.


_Together = list[_Subschema]


def parse_schema(documents: Documents, is_field: bool) -> Schema:
    """Parses a schema. A root that states no type is taken for a record, unless `is_field`."""
    try:
        return _JsonSchemaParser(documents, is_field).root()
    except Unresolvable:
        raise unknown_reference() from None
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise invalid_schema("this is not a valid JSON Schema") from None


class _JsonSchemaParser:
    def __init__(self, documents: Documents, is_field: bool) -> None:
        self._is_field = is_field
        self._documents = documents
        self._names: set[str] = set()
        self._nodes: dict[tuple[str, frozenset[int]], Schema] = {}
        self._arrays: set[object] = set()  # The arrays that are being parsed, inside the nearest record.

    def root(self) -> Schema:
        """Parses the root. The result is always a new object, since its validator is looked up by it."""
        root = self._schema(
            [_Subschema(self._documents.root, self._documents.resolver)], "Value", is_root=True
        )
        return Union([root]) if root in (ANY, NULL) else Union([]) if root is NOTHING else root

    def _schema(self, together: _Together, name: str, *, is_root: bool = False) -> Schema:
        choices = self._choices(together, ())
        is_record = is_root and not self._is_field
        branches = [
            self._node(kind, parts, name, is_root) for parts in choices for kind in _types(parts, is_record)
        ]
        if ANY in (branches := list(dict.fromkeys(branches))):
            return ANY
        # Records differ in name. Other branches of one type are made one.
        records: list[Schema] = [branch for branch in branches if isinstance(branch, Record)]
        rest = reduce(merged, [branch for branch in branches if branch not in records], NOTHING)
        branches = records + (rest.branches if isinstance(rest, Union) else [rest])
        return NOTHING if not branches else branches[0] if len(branches) == 1 else Union(branches)

    def _choices(self, together: _Together, within: tuple[int, ...]) -> list[_Together]:
        """Returns the ways in which a value can satisfy all the subschemas in `together`."""
        factors = [factor for subschema in together for factor in self._factors(subschema, within)]
        if prod(map(len, factors)) > MOST_BRANCHES:
            raise invalid_schema(f"its oneOf and anyOf give a value more than {MOST_BRANCHES} forms")
        return [[part for parts in choice for part in parts] for choice in product(*factors)]

    def _factors(self, subschema: _Subschema, within: tuple[int, ...]) -> list[list[_Together]]:
        keywords, resolver, _ = subschema
        if keywords is True or keywords is False or id(keywords) in within:
            return [[]] if keywords is False else []
        within, factors = (*within, id(keywords)), [[[subschema]]]
        if "$ref" in keywords:
            found, name = resolver.lookup(keywords["$ref"]), keywords["$ref"].rpartition("/")[2]
            target = _Subschema(found.contents, found.resolver, name.removesuffix(".json").strip("#") or None)
            # These drafts ignore the keywords beside a `$ref`.
            if self._documents.draft in (DRAFT4, DRAFT6, DRAFT7):
                return self._factors(target, within)
            factors += self._factors(target, within)
        factors.append(
            self._choices([self._inner(subschema, member) for member in keywords.get("allOf", ())], within)
        )
        for branches in (keywords[word] for word in ("oneOf", "anyOf") if word in keywords):
            if any(isinstance(branch, dict) and branch.keys() & _SHAPING for branch in branches):
                inner = [self._inner(subschema, branch) for branch in branches]
                factors.append([choice for branch in inner for choice in self._choices([branch], within)])
        return factors

    def _inner(self, outer: _Subschema, keywords: Any) -> _Subschema:
        if isinstance(keywords, bool):
            return _Subschema(keywords, outer.resolver)
        return _Subschema(
            keywords, outer.resolver.in_subresource(self._documents.draft.create_resource(keywords))
        )

    def _node(self, kind: str, parts: _Together, name: str, is_root: bool) -> Schema:
        if kind in ("any", "null"):
            return ANY if kind == "any" else _null(parts)
        keywords = _stated(parts)
        if kind == "integer" and (unit := TIME_UNITS.get(str(keywords.get("title")))):
            return Scalar(unit.type, constraints_of(kind, keywords), restricted=True, raw_type=types.BIGINT)
        if kind in SCALARS:
            return Scalar(SCALARS[kind], constraints_of(kind, keywords), restricted=True)
        # Subschemas that only lead to others are left out, so that each use of a type gives the same node.
        shaping = [
            part for part in parts if part.keywords.keys() & {"required", *_OBJECT_WORDS, *_ARRAY_WORDS}
        ]
        identity = kind, frozenset(id(part.keywords) for part in shaping or parts)
        if identity in self._nodes:
            return self._nodes[identity]
        if len(self._nodes) > MOST_NODES:
            raise invalid_schema(f"it describes more than {MOST_NODES:,} objects and arrays")
        attributes = {word: keywords[word] for word in (*NOTES, *SAMPLES) if word in keywords}
        attributes |= for_connect(keywords)
        if kind == "array":
            if identity in self._arrays:
                return Array(ANY)  # In the neutral model, only a record can hold itself.
            self._arrays.add(identity)
            items = self._items(parts, name)
            self._arrays.remove(identity)
            array = Array(items, attributes | constraints_of(kind, keywords), restricted=True)
            return self._nodes.setdefault(identity, array)
        wish = keywords.get("title") or next(
            (part.name for part in parts if part.name), name[:1].upper() + name[1:]
        )
        record = self._nodes[identity] = Record(new_name(wish, self._names), [], attributes)
        outer, self._arrays = self._arrays, set()
        self._fill(record, parts, name)
        self._arrays = outer
        if record.others and not (record.fields or is_root):
            self._nodes[identity] = Map(
                record.others, {word: attributes[word] for word in for_connect(keywords)}
            )
        return self._nodes[identity]

    def _items(self, parts: _Together, name: str) -> Schema:
        """Returns the schema of an array's elements. Schemas for single positions are merged into one."""
        for part in parts:
            keywords = part.keywords
            if isinstance(keywords.get("items"), list):
                listed = [*keywords["items"], keywords.get("additionalItems", True)]
            elif "prefixItems" in keywords:
                listed = [*keywords["prefixItems"], keywords.get("items", True)]
            else:
                continue
            return reduce(
                merged, [self._schema([self._inner(part, subschema)], name) for subschema in listed]
            )
        return self._schema(
            [self._inner(subschema, subschema.keywords.get("items", True)) for subschema in parts], name
        )

    def _fill(self, record: Record, parts: _Together, name: str) -> None:
        required = [field for part in parts for field in part.keywords.get("required", ())]
        declared = [field for part in parts for field in part.keywords.get("properties", ())]
        record.others = self._others(parts, name)
        for field in dict.fromkeys(declared + required):
            together = [self._inner(part, _applying(part.keywords, field)) for part in parts]
            if (schema := self._schema(together, field)) is not NOTHING:
                attributes = _field_attributes(together, schema)
                record.fields.append(
                    Field(field, schema, attributes, field not in required, self._tags(together))
                )

    def _tags(self, together: _Together, within: frozenset[int] = frozenset()) -> frozenset[str]:
        """The tags of all the subschemas that may apply to a value, or to its elements."""
        tags = frozenset[str]()
        for part in (part for parts in self._choices(together, ()) for part in parts):
            tags |= inline_tags(part.keywords)
            if isinstance(items := part.keywords.get("items"), dict) and id(items) not in within:
                tags |= self._tags([self._inner(part, items)], within | {id(items)})
        return tags

    def _others(self, parts: _Together, name: str) -> Schema | None:
        """Returns the schema of undeclared fields, or None if there can be none.

        Each subschema that limits them is a bound by itself, so the tightest is taken.
        """
        stated = _stated(parts)
        unevaluated = {part.keywords.get("unevaluatedProperties", False) is False for part in parts}
        is_closed = stated.get("unevaluatedProperties") is False and all(unevaluated)
        rest = bool(stated.keys() & _CONDITIONAL) or not is_closed
        rest = rest or bool(stated.keys() & {"additionalProperties", "patternProperties"})
        bounds = [ANY if rest else NOTHING]
        for part in parts:
            keywords = part.keywords
            allowed = [
                *keywords.get("patternProperties", {}).values(),
                keywords.get("additionalProperties", True),
            ]
            bounds.append(
                reduce(merged, [self._schema([self._inner(part, subschema)], name) for subschema in allowed])
            )
        if any(isinstance(bound, Union) and not bound.branches for bound in bounds):
            return None
        return next((bound for bound in bounds if not _holds_any(bound)), ANY)


def _null(parts: _Together) -> Schema:
    """Null as a union's branch, which remembers how the union was spelled."""
    words = _stated(parts).keys()
    if not words & {"type", "enum", "const"}:
        return Scalar(types.NULL, {SPELLING: UNTYPED})
    word, branch = next((word for word in ("oneOf", "anyOf") if word in words), None), parts[-1].keywords
    if not word or branch.get("type") != "null":
        return NULL
    return Scalar(types.NULL, {SPELLING: word, "is_first": _stated(parts)[word][0] is branch})


def _field_attributes(together: _Together, schema: Schema) -> Attributes:
    stated = _stated([part for part in together if isinstance(part.keywords, dict)])
    attributes: Attributes = {
        "notes": {word: stated[word] for word in NOTES if word in stated and word != "title"},
        "index": stated.get("connect.index"),
        "parsed": schema,
    }
    match [part.keywords for part in together if part.keywords is not True]:
        case [dict() as subschema] if can_be_copied(subschema):
            attributes["subschema"] = subschema
    return attributes


def _holds_any(schema: Schema) -> bool:
    return any(map(is_any, schema.branches)) if isinstance(schema, Union) else is_any(schema)


def _applying(keywords: Attributes, field: str) -> Any:
    if field in keywords.get("properties", ()):
        return keywords["properties"][field]
    return True if "patternProperties" in keywords else keywords.get("additionalProperties", True)


def _stated(parts: _Together) -> Attributes:
    """Merges the subschemas' keywords. Where several have a keyword, the outermost wins."""
    return {word: value for part in reversed(parts) for word, value in part.keywords.items()}


def _types(parts: _Together, is_record: bool) -> list[str]:
    """Returns the names of the types that every one of `parts` allows."""
    limits = []
    for keywords in (part.keywords for part in parts):
        if "type" in keywords:
            limits.append([keywords["type"]] if isinstance(keywords["type"], str) else keywords["type"])
        if "const" in keywords or "enum" in keywords:
            limits.append([*map(type_name, [keywords["const"]] if "const" in keywords else keywords["enum"])])
    if not limits:
        # Whoever lists properties means an object. Other values pass too, but only JSON can carry them.
        words = _stated(parts).keys()
        meant = ["object"] * bool(words & _OBJECT_WORDS) + ["array"] * bool(words & _ARRAY_WORDS)
        return ["any"] if not meant else ["object"] if is_record else [*meant, "null"]
    kinds = [
        kind
        for kind in dict.fromkeys(kind for limit in limits for kind in limit)
        if all(kind in limit or (kind == "integer" and "number" in limit) for limit in limits)
    ]
    if {*kinds} - {*SCALARS, "object", "array", "null"}:
        raise ValueError
    return [kind for kind in kinds if kind != "integer" or "number" not in kinds]
