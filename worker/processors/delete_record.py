"""The `delete_record` step: takes a record out of the stream, by a field's value or by a condition."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema, model_validator

from worker.formats.message_keys import text_if_utf8
from worker.operations.declaration import Example, Processor, StepContext, Subject
from worker.operations.effects import Effects, ValueList, Verdict
from worker.operations.evaluation import FieldTest
from worker.operations.formula import Condition, Formula
from worker.operations.gates import ExpressionGate
from worker.operations.operation import Gate, Operation, Stopper
from worker.operations.options import Flag, KeyFormat, Number, Options, Topic, as_list, as_text
from worker.operations.path_syntax import record_path
from worker.operations.scope import Calculation, Scope
from worker.processors.lookup_options import TableFile
from worker.records.editing import Assumes, RecordFunction
from worker.records.errors import RecordError
from worker.records.getters import getter
from worker.records.paths import FieldPath
from worker.records.recoded import struct_decimal
from worker.records.types import BINARY, BOOLEAN, MapType
from worker.records.values import AliasedEnum, Record, Typed, Value
from worker.sql.digest import value_text
from worker.tables.lists import ListSource, ListTable
from worker.tables.matching import match_key, number_key
from worker.tables.topic import unwrapped_key

_KEY = FieldPath(("_kafka", "key"))
_STATE_FORMAT = "set input.key_format to its format"


def _listed_value(stated: Any) -> str | Number:
    if stated is None:
        raise ValueError(
            "null matches nothing; to delete where a field is null, use condition: FIELD IS NULL"
        )
    return stated if isinstance(stated, Number) else as_text(stated)


ListedValues = Annotated[
    list[Annotated[str | Number, PlainValidator(_listed_value)]],
    Field(min_length=1),
    BeforeValidator(as_list),
    WithJsonSchema({"type": ["string", "number", "boolean", "array"]}),
]


def _compared_field(stated: Any) -> FieldPath:
    text = as_text(stated)
    return FieldPath.parse(text) if text.lower().split(".")[:2] == [*_KEY.names] else record_path(text)


ComparedField = Annotated[FieldPath, PlainValidator(_compared_field), WithJsonSchema({"type": "string"})]


class ValuesFrom(Options):
    topic: Topic | None = Field(None, description="a topic, each of whose keys is a value")
    key_format: KeyFormat = Field("text", description="the format of that topic's keys")
    file: TableFile | None = Field(None, description="in place of `topic`: a file with one value a line")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        self.exactly_one_of("topic", "file")
        if "key_format" in self.model_fields_set:
            self.exactly_one_of("key_format", "file")
        if not (self.topic or self.file):
            raise ValueError("there is nothing to read; fill in 'topic' or 'file'")
        return self

    def source(self, field: FieldPath) -> ListSource:
        if self.file:
            return ListSource(self.file.name, self.file, field=".".join(field.names))
        return ListSource(str(self.topic), None, self.key_format, "".join(field.names[-1:]))


class DeleteOptions(Options):
    field: ComparedField | None = Field(None, description="the field to compare, or `_kafka.key`")
    value: ListedValues = Field([], description="the value that deletes a record, or a list of them")
    values_from: ValuesFrom | None = Field(
        None, description="in place of `value`: `{topic: NAME}` or `{file: PATH}`, which is followed live"
    )
    missing: Literal["fail", "keep"] = Field(
        "fail", description="under `values_from`, what becomes of a record without the field"
    )
    exact_match: Flag = Field(True, description="false matches anywhere in the field's text")
    condition: Condition | None = Field(None, description="in place of the others: deletes only when true")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        self.exactly_one_of("field", "condition")
        if "values_from" in self.model_fields_set:
            self.exactly_one_of("value", "values_from", "condition")
            if self.values_from is None:
                raise ValueError("there is nothing to read; write values_from: {topic: NAME} or {file: PATH}")
        else:
            self.exactly_one_of("value", "condition")
            if "missing" in self.model_fields_set:
                raise ValueError("'missing' goes only with 'values_from'; remove it")
        if "exact_match" in self.model_fields_set:
            self.exactly_one_of("exact_match", "condition")
        if self.field is None and self.condition is None:
            raise ValueError("there is nothing to test; fill in 'field' or 'condition'")
        if not self.exact_match and "" in self.value:
            raise ValueError("empty text is in every text, so this would delete every record; give a value")
        return self

    def texts(self, only: str | None = None) -> frozenset[str]:
        """Every text that the values stand for, or those of the values that `only` is a text of."""
        spellings = map(_spellings, self.value)
        return frozenset(text for texts in spellings if only is None or only in texts for text in texts)


def _spellings(value: str | Number) -> tuple[str, ...]:
    """A number stands for its spelling in the file, and its plain digits."""
    if not isinstance(value, Number):
        return (value,)
    return str(value), str(value.value) if isinstance(value.value, int) else number_key(value.spelling)


class DeleteMatching(Gate):
    """Deletes the records in which a field has one of the listed values."""

    def __init__(self, field: FieldPath, options: DeleteOptions, context: StepContext) -> None:
        self._field = field
        self._table = table = (
            _open(options.values_from.source(field), context) if options.values_from else None
        )
        self._texts, self._fractions = _listed_texts(options, table, context.subject)
        matches = self._equals if options.exact_match else self._contains
        self._is_exact = options.exact_match
        listed = ValueList(field, self._texts, options.exact_match, matches, self._found_in, table)
        self.effects = Effects(uses=(field,), stops=Verdict.DELETED, listed=listed)
        self.step = context.step
        self.rules = (context.rule(str(field), field),)
        # The values are often the very ids that are being erased, so they are counted, not shown.
        count = (
            "the listed value" if len(options.value) == 1 else f"one of {len(options.value)} listed values"
        )
        count = count if table is None else table.source.title
        self.text = f"delete if {field} {'is' if options.exact_match else 'contains'} {count}"
        self._compares_bytes = table is not None and table.source.key_format == "bytes"
        self._case_sensitive = context.case_sensitive
        self._comparison = Calculation(self.text, BOOLEAN, matches)
        self._absent = _absent(field) if table is not None and options.missing == "fail" else None
        self._test = self._field_test(Assumes.NOTHING)

    @property
    def lists_anything(self) -> bool:
        return bool(self._texts)

    @property
    def needs_whole_batch(self) -> bool:
        return False

    def prepare(self, records: Sequence[Record], scopes: Sequence[Scope]) -> None:
        if self._table is not None and records:
            self._table.connect()

    def condition(self, record: Record, scope: Scope) -> Value:
        return self._test.apply(record, scope)

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        return Stopper(self._field_test(assumes), self.effects)

    def _field_test(self, assumes: Assumes) -> FieldTest:
        field = getter(self._field.parts, self._case_sensitive, strict=False, twins=not assumes)
        return FieldTest(field, self.rules[0], self._comparison, self._absent)

    def _equals(self, value: Value) -> bool:
        if type(value) is str:
            return value in self._texts
        if type(value) is int:
            return str(value) in self._texts
        values = list(_elements(value))
        if any(map(self._is_listed, values)):
            return True
        for element in values:
            self._require_comparable(element)
        return False

    def _is_listed(self, value: Value) -> bool:
        if any(text in self._texts for text in _texts_of(value)):
            return True
        return type(value) is not str and bool(self._fractions) and match_key(value) in self._fractions

    def _require_comparable(self, value: Value) -> None:
        """Fails on an object or bytes, which may stand for a listed value in a way that no text shows."""
        field = self._field
        if struct_decimal(value) is not None:
            return
        if isinstance(value, dict) or (isinstance(value, Typed) and isinstance(value.type, MapType)):
            description, cure = "an object", f"name the field within it, or write {field}.* for any"
        elif _is_binary(value) and not self._compares_bytes:
            description = "binary"
            cure = f"delete by a field that a field_adder computes, as with hex({field}) or string({field})"
        else:
            return
        raise RecordError(
            "RULE_WOULD_MISS", f"{field} is {description}, which cannot be compared with a list; {cure}"
        )

    def _contains(self, value: Value) -> bool:
        if type(value) is not str:
            values = list(_elements(value))
            if any(self._contains(text) for element in values for text in _texts_of(element)):
                return True
            for element in filter(_is_binary, values):  # An object's text shows all that is in it.
                self._require_comparable(element)
            return False
        for text in self._texts:  # noqa: SIM110 - `any` over a generator takes three times as long.
            if text in value:
                return True
        return False

    def _found_in(self, value: Value) -> Iterable[str]:
        texts = [text for element in _elements(value) for text in _texts_of(element)]
        if self._is_exact:
            return [text for text in texts if text in self._texts]
        return [part for part in self._texts if any(part in text for text in texts)]


class DeleteByKey(DeleteMatching):
    """Deletes the records whose message key, or a field of that key, has one of the listed values."""

    def __init__(self, field: FieldPath, options: DeleteOptions, context: StepContext) -> None:
        super().__init__(field, options, context)
        inner = FieldPath(field.names[2:])
        self._compares_bytes |= not inner.parts  # The input says so, by `key_format: bytes`.
        formula = Formula(f"{_KEY}.{inner.quoted()}" if inner.parts else str(_KEY), context.dialect)
        listed = self.effects.listed and self.effects.listed._replace(is_of_key=True)
        self.effects = replace(self.effects, uses=(), formulas=(formula,), listed=listed)

    def condition(self, record: Record, scope: Scope) -> Value:
        key = scope.metadata(("key",))
        view = {self._field.names[0]: {self._field.names[1]: text_if_utf8(key)}}
        matches = super().condition(view, scope)
        if matches is False and key is not None and scope.is_known(key):
            self._check_comparable(key)
        return matches

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        return Gate.shortcut(self, assumes)

    def _check_comparable(self, key: Value) -> None:
        if self._field.names[2:]:
            if not isinstance(key, dict):
                raise RecordError("RULE_WOULD_MISS", f"the key has no fields; {_STATE_FORMAT}")
        elif self._is_exact and type(key) is str and unwrapped_key(key) != key:
            raise RecordError("RULE_WOULD_MISS", f"the key's text wraps its value; {_STATE_FORMAT}")


def _elements(value: Value) -> Iterator[Value]:
    """The value itself or, of an array, each element at any depth. Nulls are left out."""
    if isinstance(value, list):
        for element in value:
            yield from _elements(element)
    elif value is not None:
        yield value


def _texts_of(value: Value) -> set[str]:
    """The texts under which a value may be listed."""
    if isinstance(value, AliasedEnum):
        return set(value.names)
    texts = {match_key(value), value_text(value)}
    if _is_binary(value):
        with suppress(UnicodeDecodeError):
            texts.add(bytes(value.value).decode())
    return texts


def _is_binary(value: Value) -> bool:
    return isinstance(value, Typed) and value.type is BINARY


def _listed_texts(
    options: DeleteOptions, table: ListTable | None, subject: Subject | None
) -> tuple[Collection[str], Collection[str]]:
    """The texts that a rule matches, and those that only a number matches."""
    if not subject:
        return (options.texts(), ()) if table is None else (table, table.fractions)
    if table is None and (texts := options.texts(only=subject.text)):
        return texts, ()
    alone = ListTable(ListSource("the subject"))
    if (table is not None and subject.text in table) or (options.exact_match and not subject.must_be_listed):
        alone.add(subject.text)
    return alone, alone.fractions


def _absent(field: FieldPath) -> str:
    return (
        f"the record has no {field}, so it may be about someone on the list; "
        "name the field that it has, or add missing: keep to the rule if such records are about nobody"
    )


def _open(source: ListSource, context: StepContext) -> ListTable:
    table = (
        context.tables.table(source) if context.tables else ListTable(source, f"{source.name} is not open")
    )
    assert isinstance(table, ListTable)
    return table


def _build(options: DeleteOptions, context: StepContext) -> list[Operation]:
    if options.field is not None:
        is_key = options.field.folded(False)[:2] == _KEY.parts and not options.field.is_quoted
        rule = (DeleteByKey if is_key else DeleteMatching)(options.field, options, context)
        # A list that is not open, as when the plan is only looked at, may yet hold the subject.
        is_open = context.tables is not None or not options.values_from
        return [] if context.subject and is_open and not rule.lists_anything else [rule]
    if context.subject:
        return []  # A condition names nobody.
    assert options.condition is not None
    return [ExpressionGate(context.step, "delete if", options.condition, context.dialect, Verdict.DELETED)]


DELETE_RECORD = Processor(
    name="delete_record",
    summary="Takes a record out of the stream, and out of the history of compacted outputs.",
    details="""
Give `field` with `value` or [`values_from`](../erasing.md#1-add-the-rule), or else `condition`.
Values match case-sensitively. `42` matches `42`, `42.0`
and `"42"`, and a bare number also matches text spelled as in the file (`+4912345`, `1.10`). An array
matches if any element does. `field: _kafka.key` compares the message's key, and `_kafka.key.id` one of
the key's fields.

A deleted record reaches no output below the step. Each compacted one gets a tombstone, stamped now,
under the key that the record would have had there, unless its route rules out the record's topic or key.
Only the steps that the key depends on are run for that, and a null key writes none.
`tailrace purge` applies the same rules to what was published before the rule existed.
""",
    options=DeleteOptions,
    example=Example(
        step="delete_record: {field: name, value: Company, exact_match: false}",
        before='{"name":"My Company"}',
        after=None,
    ),
    build=_build,
)
