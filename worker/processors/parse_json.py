"""The `parse_json` step: turns a field's JSON text into a value that later steps can reach into."""

from pydantic import Field

from worker.formats.json import decode_value
from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Effects, JsonText
from worker.operations.operation import Operation
from worker.operations.options import Options, Path
from worker.operations.scope import Calculation, Scope
from worker.records.editing import Creates, editor
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
from worker.records.types import BINARY, MIXED
from worker.records.values import Record, Typed, Value
from worker.sql.treatment import AS_IS


class ParseOptions(Options):
    field: Path = Field(description="the field whose text holds JSON")


class ParseJson(Operation):
    """Replaces a field's JSON text with the parsed value."""

    def __init__(self, field: FieldPath, context: StepContext) -> None:
        self._field = field
        self.step = context.step
        self.text = f"parse the JSON in {field}"
        self.rules = (context.rule(str(field), field),)
        self.effects = Effects(uses=(field,), writes=(field,), encoding=JsonText.PARSES)
        self._parse = Calculation(self.text, MIXED, self._parsed, AS_IS, passes_nulls=True, spends=True)
        self._edit = editor(field.parts, context.case_sensitive, self._change, Creates.NOTHING)

    def apply(self, record: Record, scope: Scope) -> Record:
        edited: Record = self._edit(record, scope)
        return edited

    def _change(self, value: Value, parent: Value, scope: Scope) -> Value:
        self.rules[0].matched = True
        return value if value is None or isinstance(value, dict | list) else scope.compute(self._parse, value)

    def _parsed(self, value: Value) -> Value:
        if isinstance(value, str):
            data = value.encode()
        elif isinstance(value, Typed) and value.type is BINARY:
            data = bytes(value.value)
        else:
            return value
        try:
            return decode_value(data)
        except RecordError as error:
            raise RecordError(error.code, f"in {self._field}: {error.message}") from None


PARSE_JSON = Processor(
    name="parse_json",
    summary="Turns text that holds JSON into that value, so that later steps reach into it.",
    details="""
Text or binary that is not JSON fails the record. A field that is null, missing or parsed already stays as it
is. `write_json` makes it text again, which an output with a derived schema needs, since the parsed value
has no schema.
""",
    options=ParseOptions,
    example=Example(
        step="parse_json: {field: body}",
        before=r'{"id":7,"body":"{\"user\":\"u1\",\"total\":7.50}"}',
        after='{"id":7,"body":{"user":"u1","total":7.50}}',
    ),
    build=lambda options, context: [ParseJson(options.field, context)],
)
