"""Tells whether a part of a JSON Schema can be copied into a derived schema as it stands."""

from typing import Any

from worker.formats.json_schema.keywords import NOTES, SAMPLES

# Steps can break these in a field whose type they leave alone, by removing what the schema does not name.
_FRAGILE = {
    *("minProperties", "propertyNames", "minItems", "uniqueItems", "contains", "not", "if", "allOf"),
    *("unevaluatedProperties", "unevaluatedItems", "prefixItems", "patternProperties", "id"),
}
_SHAPES = {"properties", "additionalProperties", "items", "oneOf", "anyOf", "enum", "const"}
_ANNOTATIONS = ("connect.", "confluent:")


def can_be_copied(subschema: Any) -> bool:
    """Whether a subschema has no `$ref`, means the same in draft 7, and holds while its type is unchanged."""
    if isinstance(subschema, bool):
        return True
    if not isinstance(subschema, dict):
        return False
    words = [word for word in subschema if not word.startswith(_ANNOTATIONS)]
    # Such constraints leave no trace in the type, which then cannot show that the value was replaced.
    if "type" not in words and not set(words) <= {*_SHAPES, *NOTES, *SAMPLES}:
        return False
    return all(_holds(word, subschema[word]) for word in words)


def _holds(word: str, value: Any) -> bool:
    if word in _FRAGILE or (word.startswith("$") and word != "$comment"):
        return False
    if word == "properties":
        return all(map(can_be_copied, value.values()))
    if word in ("items", "additionalProperties"):
        return can_be_copied(value)
    if word in ("oneOf", "anyOf"):
        kinds = [branch.get("type") if isinstance(branch, dict) else None for branch in value]
        are_apart = all(isinstance(kind, str) and kinds.count(kind) == 1 for kind in kinds)
        return are_apart and all(map(can_be_copied, value))
    if word.startswith("exclusiveM"):
        return not isinstance(value, bool)  # As in draft 4.
    values = value if isinstance(value, list) else [value]
    return not any(inner and isinstance(inner, dict | list) for inner in values)
