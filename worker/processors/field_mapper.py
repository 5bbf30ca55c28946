"""The `field_mapper` step: hashes fields into one new field, and removes them."""

from collections.abc import Callable
from typing import Literal, Self

from pydantic import Field, model_validator

from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Digest, Effects, FieldSelection
from worker.operations.operation import Operation
from worker.operations.options import Options, Path, Paths
from worker.operations.path_syntax import check_destination
from worker.operations.scope import Calculation, Scope
from worker.processors.field_mapper_compiled import Hasher
from worker.records.editing import Assumes, Creates, RecordFunction, in_common_parent
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
from worker.records.types import STRING
from worker.records.values import Record, Value
from worker.sql.digest import keyed_digest, md5_digest
from worker.sql.treatment import HASHED, KEYED


class MapperOptions(Options):
    fields: Paths = Field(description="the fields to hash, in this order")
    into: Path = Field(description="the field that gets the digest, which may be one of them")
    hash: Literal["md5", "keyed"] = Field(
        description="`keyed` to anonymize or `md5` for ids and checksums; there is no default, "
        "since the two serve different ends and anyone can guess short values from an MD5"
    )

    @model_validator(mode="after")
    def _has_one_destination(self) -> Self:
        check_destination(self.fields, self.into)
        return self


def _without_secret(*values: Value) -> Value:
    raise RecordError("MISSING_SECRET", "a keyed hash needs a secret; set TAILRACE_HASH_SECRET")


def _digest(kind: str, secret: bytes | None) -> Calculation:
    if kind == "md5":
        return Calculation("md5 hash", STRING, md5_digest, HASHED)
    keyed = keyed_digest(secret) if secret else _without_secret
    return Calculation("keyed hash", STRING, keyed, KEYED, passes_nulls=True)


class Hash(Operation):
    """Replaces some fields with one digest of them all."""

    def __init__(self, options: MapperOptions, context: StepContext, *, needed: bool = True) -> None:
        self._options = options
        self._context = context
        self._needed = needed
        self._digest = _digest(options.hash, context.dialect.hash_secret)
        self.step = context.step
        fields = tuple(options.fields)
        self.effects = Effects(
            uses=fields,
            writes=(options.into,),
            creates=Creates.MISSING_OR_NULL,
            removal=FieldSelection(fields),
            hides=fields,
            unambiguous=fields,
            encoding=Digest(fields[0], self._digest.evaluate) if len(fields) == 1 else None,
            keyed=options.hash == "keyed",
        )
        self.rules = tuple(context.rule(str(path), path) for path in options.fields)
        self.text = f"hash {', '.join(map(str, options.fields))} into {options.into} ({options.hash})"
        if not needed:
            self.text = f"skip {self.text}: nothing needs it"
        self._edit = self.shortcut(Assumes.NOTHING)

    def apply(self, record: Record, scope: Scope) -> Record:
        edited: Record = self._edit.apply(record, scope)
        return edited

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        options, case_sensitive = self._options, self._context.case_sensitive
        digest, missing_is_null = self._digest if self._needed else None, options.hash == "keyed"

        def build(paths: list[FieldPath]) -> Callable[[Record, Scope], Value]:
            hasher = Hasher(
                paths[:-1], paths[-1], self.rules, digest, missing_is_null, case_sensitive, assumes
            )
            return hasher.shortcut if assumes else hasher.apply

        return in_common_parent((*options.fields, options.into), case_sensitive, build, assumes)

    def without_value(self) -> Operation:
        return Hash(self._options, self._context, needed=False)


FIELD_MAPPER = Processor(
    name="field_mapper",
    summary="Hashes fields into one new field, and removes them.",
    details="""
The digest is 32 lower-case hex digits. A record with none of the fields is left alone. When the fields
and `into` all lie in one array, each element gets its own digest.

What is hashed is a value's text: a string itself, an integer's digits, a double as Java prints it
(`5.0`, `1.0E7`, `1.0E-4`), `true` or `false`, an object or array as compact JSON with sorted keys.

- `keyed` is the first half of HMAC-SHA256, under `TAILRACE_HASH_SECRET`, of `<byte length>:<text>,` for
  each field and `-,` for a null or missing one. All null gives null. The SQL function `pseudonym` gives
  the same digest. This is pseudonymization: whoever holds the secret can test a guess.
- `md5` is the MD5 of the texts joined with nothing, null as `null` and a missing field as nothing. That is
  what Apache StreamPipes gives, if you list the fields sorted by name. Anyone can guess short values
  from it.
""",
    options=MapperOptions,
    example=Example(
        step="field_mapper: {fields: [mass_flow, temperature], into: combined, hash: md5}",
        before='{"id":7,"mass_flow":4.3167,"temperature":40.05}',
        after='{"id":7,"combined":"23b093e853171796594ac80d40d6c6a7"}',
    ),
    build=lambda options, context: [Hash(options, context)],
    hides_values=True,
)
