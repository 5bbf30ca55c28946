"""The `field_encryptor` step: encrypts fields under a key for each subject, which a purge can destroy."""

from collections.abc import Callable, Sequence
from functools import partial

from pydantic import Field

from worker.encryption.ciphertexts import SubjectKey, encryptor
from worker.encryption.keys import KeyUse
from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Cipher, Effects
from worker.operations.operation import Operation
from worker.operations.options import Options, Path, Topic
from worker.operations.rule import Rule
from worker.operations.scope import Calculation, Scope
from worker.operations.selection import FieldsToChange, Rewriting, selected
from worker.records.editing import (
    Assumes,
    Call,
    Calling,
    Creates,
    RecordFunction,
    common_depth,
    editor,
    in_common_parent,
)
from worker.records.errors import RecordError
from worker.records.paths import MISSING, FieldPath, finder
from worker.records.recoded import as_raw, struct_decimal
from worker.records.types import BINARY, STRING
from worker.records.values import Record, Value
from worker.sql.treatment import CONDITION, ENCRYPTED
from worker.tables.matching import match_key


class EncryptorOptions(Options):
    fields: FieldsToChange = Field(description="paths, or criteria as a remover's; each field is one text")
    keys: Topic = Field(description="the compacted topic that holds the keys")
    subject: Path = Field(description="the field that says whose values they are, such as a customer's id")


class Encrypt(Operation):
    """Replaces some fields with their ciphertexts, under the key of their subject."""

    needs_whole_batch = False

    def __init__(self, options: EncryptorOptions, context: StepContext) -> None:
        use, selection = KeyUse(options.keys, encrypts=True), selected(options.fields)
        fields, rewriting = tuple(selection.names), Rewriting(selection, context)
        self._named = tuple(context.rule(str(path), path) for path in fields)
        self.rules = (*self._named, *rewriting.rules)
        self._paths, self._case_sensitive = (*fields, options.subject), context.case_sensitive
        self._keys = keys = context.keys(use)
        self.step = context.step
        listed = ", ".join(rule.text for rule in self.rules)
        self.text = f"encrypt {listed} for each {options.subject}, with keys in {use.topic}"
        self.effects = Effects(
            uses=self._paths,
            writes=fields,
            rewrites=rewriting.selection,
            hides=fields,
            unambiguous=(options.subject,),
            encoding=Cipher(use, options.subject),
        )
        self._key_of = Calculation(f"key of {options.subject}", BINARY, self._subject_key, CONDITION)
        # One for each field, since each has its own schema.
        text, for_schema = f"for each {options.subject}, a ciphertext", partial(encryptor, keys.nonce)
        self._encrypts = [
            Calculation(text, STRING, for_schema(), ENCRYPTED, for_schema=for_schema) for _ in fields
        ]
        # The fields that patterns match have no one schema, so each value gives its own type.
        encrypt = partial(
            _encrypted, context.rule(self.text), Calculation(text, STRING, for_schema(), ENCRYPTED)
        )
        self._matched = rewriting.by(Call(encrypt)) if rewriting.selection else None
        self._edit = self.shortcut(Assumes.NOTHING)

    def prepare(self, records: Sequence[Record], scopes: Sequence[Scope]) -> None:
        if records:
            self._keys.refresh()

    def apply(self, record: Record, scope: Scope) -> Record:
        edited: Record = self._edit.apply(record, scope)
        return edited

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        paths, case_sensitive = self._paths, self._case_sensitive
        if self._matched:  # Patterns reach everywhere, so the record has one subject.
            return Calling(self._in_object(Assumes.NOTHING, list(paths)))
        edit = in_common_parent(paths, case_sensitive, partial(self._in_object, assumes), assumes, twins=True)
        if not (depth := common_depth(paths, case_sensitive)):
            return edit
        find_parent = finder(paths[0].parts[:depth], case_sensitive)

        def edit_parent(record: Record, scope: Scope) -> Value:
            if (parent := find_parent(record)) is MISSING or parent is None:
                raise self._without_subject("is missing")
            return edit.apply(record, scope)

        return Calling(edit_parent)

    def _in_object(self, assumes: Assumes, paths: list[FieldPath]) -> Callable[[Record, Scope], Record]:
        *fields, subject = paths
        find_subject = finder(subject.parts, self._case_sensitive)
        edits = [
            editor(
                path.parts,
                self._case_sensitive,
                partial(_encrypted, rule, encryption),
                Creates.NOTHING,
                assumes,
                twins=True,
            )
            for path, rule, encryption in zip(fields, self._named, self._encrypts, strict=True)
        ]

        def edit(node: Record, scope: Scope) -> Record:
            if (value := find_subject(node)) is MISSING:
                raise self._without_subject("is missing")
            passed = scope, scope.compute(self._key_of, value)
            for field_edit in edits:
                node = field_edit(node, passed)
            return self._matched.edit(node, scope, passed) if self._matched else node

        if assumes is not Assumes.OWNERSHIP or any(path.parts[1:] for path in fields):
            return edit
        named = [(path.names[0], rule) for path, rule in zip(fields, self._named, strict=True)]
        encrypt, subject_key = self._encrypts[0].evaluate, self._subject_key

        def edit_in_place(node: Record, scope: Scope) -> Record:
            if not scope.only_evaluates or (value := find_subject(node)) is MISSING:
                return edit(node, scope)
            encryption_key = subject_key(value)
            for name, rule in named:
                if name in node:
                    node[name], rule.matched = encrypt(encryption_key, node[name]), True
            return node

        return edit_in_place

    def _subject_key(self, value: Value) -> SubjectKey:
        if type(value) is not str:
            if value is None or (isinstance(value, dict | list) and struct_decimal(value) is None):
                raise self._without_subject("is null" if value is None else "is an array or an object")
            value = match_key(as_raw(value))
        if not value:
            raise self._without_subject("is empty")
        return self._keys.of_subject(value)

    def _without_subject(self, why: str) -> RecordError:
        return RecordError(
            "MISSING_SUBJECT", f"the subject, {self._paths[-1]}, {why}, so there is no key to use"
        )


def _encrypted(
    rule: Rule, encrypt: Calculation, value: Value, parent: Value, passed: tuple[Scope, Value]
) -> Value:
    scope, encryption_key = passed
    rule.matched = True
    return scope.compute(encrypt, encryption_key, value)


FIELD_ENCRYPTOR = Processor(
    name="field_encryptor",
    summary="Encrypts fields under a key for each subject, which `tailrace purge` can destroy.",
    details="""
Each field becomes base64 text under AES-GCM, even if it is null. A record without a subject fails. When the
fields and the subject all lie in one array, each element has its own subject. The keys are random, and are
stored in the topic `keys` under `TAILRACE_WRAPPING_SECRET`. [Encrypting](../encrypting.md) has the details.

`fields` may also be the criteria of a `field_remover`, as in `{suffixes: [_name], names: [email]}`. Patterns
apply at every depth, and with any of them the record has one subject, which cannot lie in an array.

The example shows the text that `tailrace test` gives. A worker gives another text each time.
""",
    options=EncryptorOptions,
    example=Example(
        step="field_encryptor: {fields: [name], subject: id, keys: customer-keys}",
        before='{"id":7,"name":"Ada"}',
        after='{"id":7,"name":"AT91AWBEtcMrvrwiGAAAAAAAAAAAAAAAAAAAhsIe3CDQQspTz0j4vVt39xui68I="}',
    ),
    build=lambda options, context: [Encrypt(options, context)],
    hides_values=True,
)
