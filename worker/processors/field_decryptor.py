"""The `field_decryptor` step: gives back the values that `field_encryptor` encrypted."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, Field

from worker.encryption.ciphertexts import as_ciphertext
from worker.encryption.keys import KeyUse
from worker.encryption.plaintexts import described_schema
from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Cipher, Effects
from worker.operations.operation import Operation
from worker.operations.options import Options, Paths, Topic
from worker.operations.scope import Calculation, Scope
from worker.operations.selection import without_overlaps
from worker.records.conversion import type_of
from worker.records.editing import Creates, editor
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
from worker.records.types import MIXED
from worker.records.values import Record, Value
from worker.schemas.model import NOTHING, STRING, Schema
from worker.schemas.sql_types import schema_for
from worker.sql.treatment import DECRYPTED

_schema_of_type = lru_cache(256)(schema_for)


class DecryptorOptions(Options):
    fields: Annotated[Paths, AfterValidator(without_overlaps)] = Field(
        description="the fields, each of which is one encrypted text"
    )
    keys: Topic = Field(description="the compacted topic that holds the keys")


class Decrypt(Operation):
    """Replaces a field's ciphertext with its value."""

    needs_whole_batch = False

    def __init__(self, field: FieldPath, topic: str, context: StepContext) -> None:
        use = KeyUse(topic, encrypts=False)
        self._field, self._keys = field, context.keys(use)
        self.step = context.step
        self.text = f"decrypt {field}, with keys in {topic}"
        self.rules = (context.rule(str(field), field),)
        self._decrypt = Calculation(f"decrypted with the keys in {topic}", MIXED, self._decrypted, DECRYPTED)
        self.effects = Effects(uses=(field,), writes=(field,), encoding=Cipher(use, decryption=self._decrypt))
        self._edit = editor(field.parts, context.case_sensitive, self._replace, Creates.NOTHING, twins=True)
        # The last value's schema. It also serves a record without the field, so that the schema stays.
        self._schema: Schema | None = None
        self._look_ahead = editor(
            field.parts, context.case_sensitive, self._note_schema, Creates.NOTHING, twins=True
        )

    def prepare(self, records: Sequence[Record], scopes: Sequence[Scope]) -> None:
        if records:
            self._keys.refresh()
        # A registry would refuse the real type after a guessed one, so the first records must not guess.
        for record in records:
            if self._schema:
                break
            self._look_ahead(record, None)

    def apply(self, record: Record, scope: Scope) -> Record:
        edited: Record = self._edit(record, scope)
        scope.retype(self._decrypt, self._schema or NOTHING)
        return edited

    def _note_schema(self, value: Value, parent: Value, passed: None) -> Value:
        if not self._schema and (ciphertext := as_ciphertext(value)):
            self._schema = described_schema(ciphertext.schema_description)
        return value

    def _replace(self, value: Value, parent: Value, scope: Scope) -> Value:
        self.rules[0].matched = True
        return scope.compute(self._decrypt, value)

    def _decrypted(self, value: Value) -> Value:
        if value is None:
            return None
        if not (ciphertext := as_ciphertext(value)):
            raise RecordError("DECRYPTION_FAILED", f"{self._field} is not a text that field_encryptor wrote")
        cipher = self._keys.with_id(ciphertext.key_id)
        value = ciphertext.decrypt(cipher) if cipher else None
        if schema := described_schema(ciphertext.schema_description):
            self._schema = schema
        elif value is not None:
            self._schema = STRING if type(value) is str else _schema_of_type(type_of(value))
        return value


def _build(options: DecryptorOptions, context: StepContext) -> list[Operation]:
    return [Decrypt(field, options.keys, context) for field in options.fields]


FIELD_DECRYPTOR = Processor(
    name="field_decryptor",
    summary="Gives back the values that `field_encryptor` encrypted, or null once their key is destroyed.",
    details="""
Values come back with their types. A value that was changed, or that is no ciphertext, fails its record. The
step needs `TAILRACE_WRAPPING_SECRET`, and no hash secret. [Encrypting](../encrypting.md) has the details.
""",
    options=DecryptorOptions,
    example=Example(
        step="field_decryptor: {fields: [name], keys: customer-keys}",
        before='{"id":7,"name":"AT91AWBEtcMrvrwiGAAAAAAAAAAAAAAAAAAAhsIe3CDQQspTz0j4vVt39xui68I="}',
        after='{"id":7,"name":"Ada"}',
    ),
    build=_build,
)
