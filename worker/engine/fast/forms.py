"""What the compiler needs of a format: the code that takes a message apart, and that writes a result."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from worker.engine.fast.reach import Reach
from worker.formats.avro import schema as avro
from worker.formats.avro.algebra import field_names, may_hold
from worker.formats.avro.reading import Reader
from worker.formats.avro.wire import PREFIX_BYTES
from worker.formats.splicing.layout import Misfit, Object
from worker.formats.splicing.template import Slot, Source, Template
from worker.planning.derivation.specimens import Entering
from worker.planning.trace import Computed, Placeholder
from worker.processors.field_mapper import Digest
from worker.processors.lookup import Fetch
from worker.records.values import Record, Value
from worker.sql.code import Program


class Form(Protocol):
    program: Program
    # A record with a placeholder for each leaf.
    specimen: Record

    def read(self, leaf: Value, *, keep_spelling: bool) -> tuple[str, type | None] | None:
        """If it is one of the specimen's leaves: code for its value, and its class if that is always one."""

    def read_text(self, leaf: Value) -> str | None:
        """Code for the text that a digest takes of it, where that is quicker than its value."""

    def write(
        self, record: Record, encode: Callable[[Value], bytes], code_for: Callable[[Value], str]
    ) -> Callable[[], str]:
        """Gives what will give the code for the record's bytes, once all reads and writes are known."""

    def opening(self) -> list[str]:
        """The lines that take `texts[row]` apart, or add the row to `unfit`."""


class JsonForm:
    """The message stays text, and what did not change is copied in stretches."""

    def __init__(self, layout: Object) -> None:
        self.program = Program()
        self._template = Template(layout, self.program)
        self.specimen = self._template.specimen

    def read(self, leaf: Value, *, keep_spelling: bool) -> tuple[str, type | None] | None:
        return self._template.read(leaf, keep_spelling=keep_spelling) if isinstance(leaf, Slot) else None

    def read_text(self, leaf: Value) -> str | None:
        return self._template.read_text(leaf) if isinstance(leaf, Slot) else None

    def write(
        self, record: Record, encode: Callable[[Value], bytes], code_for: Callable[[Value], str]
    ) -> Callable[[], str]:
        def leaf(value: Value) -> list[str | Source]:
            if not isinstance(value, Placeholder):
                return [encode(value).decode()]
            computation = value.computation if isinstance(value, Computed) else None
            if isinstance(computation, Fetch):
                return [Source(f"{code_for(value)}.decode()")]  # The table holds it as JSON.
            if isinstance(computation, Digest) and computation.text == "md5":
                return ['"', Source(code_for(value)), '"']  # It is never null, and needs no escape.
            return [Source(f"{self.program.bind(encode)}({code_for(value)}).decode()")]

        text = self._template.write(record, leaf)
        return lambda: f"{text()}.encode()"

    def opening(self) -> list[str]:
        match = self.program.bind(re.compile(self._template.pattern).fullmatch)
        return [
            f"found = {match}(texts[row].decode())",
            "if found is None: unfit.append(row); continue",
            f"[{', '.join(self._template.variables)}] = found.groups()",
        ]


@dataclass(eq=False)
class _Decoded(Placeholder):
    code: str


class AvroForm:
    """The message is decoded and encoded as usual. The schema gives its shape, so the steps need not run.

    Raises Misfit if steps reach into an array, a map or a mixed union, whose shape varies.
    """

    def __init__(self, schema: avro.Schema, reader: Reader, reach: Reach, entering: Entering) -> None:
        if not isinstance(schema, avro.Record) or any(remover.keeps for remover in reach.nested_removers):
            raise Misfit
        self.program = Program()
        self._reach = reach
        self._entering = entering
        self._lines: list[str] = []
        self.specimen = self._record(
            schema, f"{self.program.bind(reader.read)}(texts[row], {PREFIX_BYTES})", ()
        )

    def _record(self, schema: avro.Record, code: str, within: tuple[avro.Record, ...]) -> Record:
        if schema in within:
            raise Misfit
        name = self.program.variable("record")
        self._lines += [f"{name} = {code}", f"if {name} is None: raise Declined"]
        return {
            each.name: self._field(each, f"{name}[{self.program.bind(each.name)}]", (*within, schema))
            for each in schema.fields
        }

    def _field(self, field: avro.Field, code: str, within: tuple[avro.Record, ...]) -> Value:
        names = field_names(field.schema)
        is_pruned = any(
            may_hold(field.schema, {name for name in names if remover.lists(name)})
            for remover in self._reach.nested_removers
        )
        if not (is_pruned or field.name.lower() in self._entering.parents):
            return _Decoded(code)
        match [branch for branch in avro.branches_of(field.schema) if not avro.is_null(branch)]:
            case [avro.Record() as record]:
                return self._record(record, code, within)
            case [avro.Scalar()] if not self._reach.keeps:
                return _Decoded(code)
        raise Misfit

    def read(self, leaf: Value, *, keep_spelling: bool) -> tuple[str, type | None] | None:
        return (leaf.code, None) if isinstance(leaf, _Decoded) else None

    def read_text(self, leaf: Value) -> str | None:
        return None

    def write(
        self, record: Record, encode: Callable[[Value], bytes], code_for: Callable[[Value], str]
    ) -> Callable[[], str]:
        code = f"{self.program.bind(encode)}({code_for(record)})"
        return lambda: code

    def opening(self) -> list[str]:
        return self._lines
