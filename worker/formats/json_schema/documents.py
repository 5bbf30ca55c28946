"""Loads a JSON Schema with its references, and validates JSON against it. No `$ref` is ever fetched."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Any

import jsonschema_rs
import msgspec
from referencing import Registry, Resource, Specification
from referencing.jsonschema import DRAFT4, DRAFT6, DRAFT7, DRAFT201909, DRAFT202012

from worker.formats.json import decode_value
from worker.formats.json_schema.lenient import lenient
from worker.formats.json_schema.shapes import shape_checker
from worker.records.errors import RecordError
from worker.schemas.registry import SchemaText

# Stands for the address of a schema that states none. No such host can exist.
_BASE = "https://schema.invalid/"
_DRAFTS: dict[str, tuple[Specification[Any], str]] = {
    "draft-04": (DRAFT4, "http://json-schema.org/draft-04/schema#"),
    "draft-06": (DRAFT6, "http://json-schema.org/draft-06/schema#"),
    "draft-07": (DRAFT7, "http://json-schema.org/draft-07/schema#"),
    "2019-09": (DRAFT201909, "https://json-schema.org/draft/2019-09/schema"),
    "2020-12": (DRAFT202012, "https://json-schema.org/draft/2020-12/schema"),
}


def invalid_schema(problem: str) -> RecordError:
    return RecordError("INVALID_SCHEMA", problem)


def unknown_reference() -> RecordError:
    return invalid_schema(
        "a $ref leads neither into the schema nor to a reference in the registry, and none is fetched"
    )


class Documents:
    def __init__(self, schema: SchemaText) -> None:
        self.root, self.draft = _loaded(schema.text, DRAFT7)  # As Confluent's registry assumes.
        self._referenced = {
            reference.name: _loaded(reference.text, self.draft) for reference in schema.references
        }

    @property
    def resolver(self) -> Any:
        resource = self.draft.create_resource(self.root)
        registry = Registry(retrieve=self._resource).with_resource(_BASE, resource)  # type: ignore[call-arg]
        return registry.resolver(_BASE).in_subresource(resource)

    def checker(self) -> Callable[[bytes, str], object]:
        """Returns a validator of JSON text, which does not check `format`.

        The validator raises RecordError with a given code. It returns the parsed text, for the check of
        integers, or None if that check is made already.
        """
        try:
            validator = jsonschema_rs.validator_for(
                lenient(self.root),
                validate_formats=False,
                retriever=lambda uri: lenient(self._find(uri)[0]),
                base_uri=_BASE,
            )
        except (ValueError, jsonschema_rs.ReferencingError):
            raise invalid_schema("this is not a valid JSON Schema of its draft") from None
        named = set(
            re.findall(
                r'"([^"]+)":', json.dumps([self.root, *(loaded[0] for loaded in self._referenced.values())])
            )
        )

        has_shape = shape_checker(self.root)

        def check(text: bytes, code: str) -> object:
            if has_shape and has_shape(text):
                return None
            try:
                if validator.is_valid(value := msgspec.json.decode(text.removeprefix(BOM_UTF8))):
                    return value
                problem = _described(next(validator.iter_errors(value)), named)
            except ValueError:
                problem = "a number is too large to be checked"
            raise RecordError(code, f"the record does not fit the schema: {problem}")

        return check

    def _resource(self, uri: str) -> Resource[Any]:
        contents, draft = self._find(uri)
        return draft.create_resource(contents)

    def _find(self, uri: str) -> tuple[Any, Specification[Any]]:
        """Finds the reference for a URI. A reference's name is its `$ref`, which may be relative."""
        for name in sorted(self._referenced, key=len, reverse=True):
            if uri == name or uri.endswith("/" + re.sub(r"^(\.{0,2}/)+|#.*", "", name)):
                return self._referenced[name]
        raise unknown_reference()


def _loaded(text: str, otherwise: Specification[Any]) -> tuple[Any, Specification[Any]]:
    """Returns a schema and its draft, with `$schema` spelled as the libraries expect."""
    try:
        decode_value(text.encode())
    except RecordError as error:
        raise invalid_schema(error.message.replace("the value", "the schema")) from None
    if isinstance(contents := json.loads(text.removeprefix("\ufeff")), bool):
        contents = {} if contents else {"not": {}}
    if not isinstance(contents, dict):
        raise invalid_schema("this is not a valid JSON Schema")
    stated = (known for name, known in _DRAFTS.items() if name in str(contents.get("$schema")))
    draft, uri = next(stated, None) or next(known for known in _DRAFTS.values() if known[0] is otherwise)
    return contents | {"$schema": uri}, draft


def _described(error: jsonschema_rs.ValidationError, named: set[str]) -> str:
    """Describes a validation error without record contents.

    The library's own text quotes the value. A field name that the schema lacks is record contents too.
    """
    names = [part if part in named else "*" for part in error.instance_path if isinstance(part, str)]
    place = f"field {'.'.join(names)}" if names else "the value"
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
        return f"{place} lacks {error.kind.property}, which is required"
    return f"{place} breaks the schema's `{next(reversed(error.schema_path), 'false')}`"
