"""The `write_json` step: turns a field's value into JSON text."""

from pydantic import Field

from worker.formats.json import encoder
from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Effects, JsonText
from worker.operations.operation import Operation
from worker.operations.options import Options, Path
from worker.operations.scope import Calculation, Scope
from worker.records.editing import Creates, editor
from worker.records.paths import FieldPath
from worker.records.types import STRING
from worker.records.values import Record, Value
from worker.sql.treatment import AS_IS


class WriteOptions(Options):
    field: Path = Field(description="the field whose value becomes JSON text")


class WriteJson(Operation):
    """Puts the JSON text of a field's value in the place of that value."""

    def __init__(self, field: FieldPath, context: StepContext) -> None:
        self.step = context.step
        self.text = f"write {field} as JSON"
        self.rules = (context.rule(str(field), field),)
        self.effects = Effects(uses=(field,), writes=(field,), encoding=JsonText.WRITES)
        self._encode = encoder(context.dialect.timezone)
        self._write = Calculation(self.text, STRING, self._written, AS_IS, passes_nulls=True, spends=True)
        self._edit = editor(field.parts, context.case_sensitive, self._change, Creates.NOTHING)

    def apply(self, record: Record, scope: Scope) -> Record:
        edited: Record = self._edit(record, scope)
        return edited

    def _change(self, value: Value, parent: Value, scope: Scope) -> Value:
        self.rules[0].matched = True
        return scope.compute(self._write, value)

    def _written(self, value: Value) -> str | None:
        return None if value is None else self._encode(value).decode()


WRITE_JSON = Processor(
    name="write_json",
    summary="Turns a value into JSON text: the inverse of `parse_json`.",
    details="""
Null fields, the order of fields and the spelling of numbers stay, which the function `to_json` does not
promise. The text has no white space. A field that is itself null or missing stays so.

`explain`, the audit and `purge` still see the fields within the text.
""",
    options=WriteOptions,
    example=Example(
        step="write_json: {field: body}",
        before='{"id":7,"body":{"town":null,"total":7.50}}',
        after=r'{"id":7,"body":"{\"town\":null,\"total\":7.50}"}',
    ),
    build=lambda options, context: [WriteJson(options.field, context)],
)
