"""Turns the trace of a plan over one shape of record into a Python loop over messages.

The loop handles only what goes well. It declines a record that fails or that must be erased from a topic's
history, and the general path then takes that record from the start.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from worker.engine.codecs import Binding
from worker.engine.columns import Column
from worker.engine.fast.forms import Form
from worker.engine.fast.reach import Reach
from worker.planning.plan import Branch, Otherwise, Plan, Trunk
from worker.planning.trace import Check, Computed, Found, Metadata, Placeholder, Stretch, Tracer
from worker.processors.field_mapper import Digest
from worker.processors.lookup import Fetch
from worker.processors.operation import Computation, Gate, Operation, Verdict
from worker.records.errors import NO_FAULT_OF_THE_RECORD
from worker.records.values import Value
from worker.sql.expression import Expression

# From rows, all texts, the columns and the deleted rows, to the rows that do not fit and those declined.
Splice: TypeAlias = Callable[
    [Sequence[int], Sequence[bytes | None], list[Column], list[int]], tuple[list[int], list[int]]
]

_LOOP = """\
def splice(rows, texts, columns, deleted_rows):
    unfit, declined = [], []
{before}
    for row in rows:
        try:
{body}
        except NO_FAULT_OF_THE_RECORD:
            raise
        except Exception:
            declined.append(row)
    return unfit, declined
"""


class _Declined(Exception):
    pass


@dataclass(eq=False)
class _Cell(Placeholder):
    """A column of a row that was looked up."""

    row: Computed
    name: str


class _ShapeTracer(Tracer):
    def __init__(self, reach: Reach, lookups_hit: bool) -> None:
        self._reach = reach
        self._lookups_hit = lookups_hit
        # The results that later steps may reach into. For a row, the columns that it is assumed to have.
        self.entered: dict[Computed, tuple[str, ...] | None] = {}

    def compute(self, computation: Computation, *values: Value) -> Value:
        computed = super().compute(computation, *values)
        if self.operation in self._reach.entered:
            self.entered[computed] = None
            if isinstance(computation, Fetch) and self._lookups_hit:
                names = self.entered[computed] = computation.table.some_columns()
                return {name: _Cell(computed, name) for name in names}
        return computed

    def exists(self, value: Value) -> bool:
        self.stretch.events.append(Found(self.stretch.events[-1]))
        return self._lookups_hit


class Compiler:
    """For records whose lookups all find a row, or else for those whose lookups all miss."""

    def __init__(self, plan: Plan, reach: Reach, binding: Binding, form: Form, lookups_hit: bool) -> None:
        self._plan = plan
        self._reach = reach
        self._binding = binding
        self._lookups_hit = lookups_hit
        self._form = form
        self._program = form.program
        self._bind = self._program.bind
        self._tracer = _ShapeTracer(reach, lookups_hit)
        self._names: dict[object, str] = {}
        # Lines for the start of a record, its middle and its end. Some are known only once all are written.
        self._opening: dict[str, None] = {}
        self._lines: list[str | Callable[[], str]] = []
        self._closing: dict[str, None] = {}

    def compile(self) -> Splice:
        """Raises RecordError if the steps would fail on this layout, or reach into a computed value."""
        stretches = self._tracer.trace(self._plan, self._form.specimen)
        for trunk in self._plan.trunks:
            if trunk.operations:
                self._trunk(trunk, stretches[trunk])
        uses = Counter(id(stretches[branch].record) for branch in self._plan.branches)
        for index, branch in enumerate(self._plan.branches):
            self._branch(index, branch, stretches[branch], is_shared=uses[id(stretches[branch].record)] > 1)

        body = [*self._form.opening(), *self._opening]
        body += [*(line if isinstance(line, str) else line() for line in self._lines), *self._closing]
        before = [
            f"values_{index}, keys_{index} = columns[{index}].values, columns[{index}].keys"
            for index in range(len(self._plan.branches))
        ]
        self._program.namespace.update(
            scope=self._binding.scope,
            Declined=_Declined,
            NO_FAULT_OF_THE_RECORD=NO_FAULT_OF_THE_RECORD,
        )
        return self._program.define("splice", _LOOP.format(before=_block(before, 1), body=_block(body, 3)))

    def _trunk(self, trunk: Trunk, stretch: Stretch) -> None:
        passed = self._names[trunk] = self._program.variable("passed")
        self._lines += [f"{passed} = False", "while True:"]
        self._events(stretch, [branch for branch in self._plan.branches if branch.trunk is trunk])
        self._lines += [f"    {passed} = True", "    break"]

    def _branch(self, index: int, branch: Branch, stretch: Stretch, is_shared: bool) -> None:
        self._lines.append(f"while {self._names.get(branch.trunk, True)}:")
        self._events(stretch, [branch])
        if branch.key:
            encode_key = self._bind(self._binding.key_encoders[index])
            self._lines.append(f"    keys_{index}[row] = {encode_key}({self._value(stretch.key)})")
        text = self._form.write(stretch.record, self._binding.value_encoders[index], self._value)
        if is_shared:
            shared = self._names.setdefault(id(stretch.record), self._program.variable("encoded"))
            self._opening[f"{shared} = None"] = None
            self._lines.append(lambda: f"    values_{index}[row] = {shared} = {shared} or {text()}")
        else:
            self._lines.append(lambda: f"    values_{index}[row] = {text()}")
        self._lines.append("    break")

    def _events(self, stretch: Stretch, below: list[Branch]) -> None:
        for event in stretch.events:
            if isinstance(event, Computed):
                lines = self._compute(event)
            elif isinstance(event, Check):
                lines = self._check(event.gate, event.condition, below)
            elif isinstance(event, Found):
                lines = self._expect(event.value)
            else:
                lines = self._stop(event.operation, below)
            self._lines += [f"    {line}" for line in lines]

    def _compute(self, computed: Computed) -> list[str]:
        computation = computed.computation
        name = self._names[computed] = self._program.variable()
        if isinstance(computation, Digest):
            texts = [self._form.read_text(each) for each in computed.arguments]
            if all(texts):
                return [f"{name} = {self._bind(computation.of_texts)}({', '.join(map(str, texts))})"]
        # An expression sees a double's value alone, so its spelling need not be kept.
        keep_spelling = not isinstance(computation, Expression)
        arguments = [
            self._form.read(each, keep_spelling=keep_spelling) or (self._value(each), None)
            for each in computed.arguments
        ]
        function = self._binding.scope.function(computation)
        if isinstance(computation, Fetch):
            function = computation.table.row if computed in self._tracer.entered else computation.table.json
        elif isinstance(computation, Expression) and function is computation.evaluate:
            function = computation.for_classes([kind for _, kind in arguments])
        lines = [f"{name} = {self._bind(function)}({', '.join(code for code, _ in arguments)})"]
        if computed in self._tracer.entered and not isinstance(computation, Fetch):
            lines.append(self._require_scalar(name))
        return lines

    def _require_scalar(self, code: str) -> str:
        """The trace took it for a leaf."""
        others = (dict, list, type(None)) if self._reach.keeps else (dict, list)
        return f"if isinstance({code}, {self._bind(others)}): raise Declined"

    def _expect(self, fetched: Computed) -> list[str]:
        assert isinstance(fetched.computation, Fetch)
        row, looked = self._names[fetched], self._program.variable("looked")
        count = f"{self._bind(fetched.computation.table)}.{'hits' if self._lookups_hit else 'misses'}"
        self._opening[f"{looked} = 0"] = None
        self._closing[f"{count} += {looked}"] = None
        lines = [f"if {row} {'is' if self._lookups_hit else 'is not'} None: raise Declined", f"{looked} = 1"]
        if (columns := self._tracer.entered.get(fetched)) is not None:
            lines.append(f"if tuple({row}) != {self._bind(columns)}: raise Declined")
            lines += [self._require_scalar(f"{row}[{self._bind(name)}]") for name in columns]
        return lines

    def _check(self, gate: Gate, condition: Value, below: list[Branch]) -> list[str]:
        if isinstance(gate, Otherwise):
            self._opening["refusals = 0"] = None
            return [f"if refusals != {sum(branch.competes for branch in self._plan.branches)}: break"]
        holds = self._value(condition) if isinstance(condition, Placeholder) else f"bool({condition is True})"
        test = f"if {holds} {'is' if gate.verdict is Verdict.DELETED else 'is not'} True:"
        return [test, *(f"    {line}" for line in self._stop(gate, below))]

    def _stop(self, operation: Operation, below: list[Branch]) -> list[str]:
        if operation.verdict is Verdict.NOT_WANTED:
            self._opening["refusals = 0"] = None
            return ["refusals += 1", "break"]
        if operation.verdict is Verdict.DROPPED:
            return ["break"]
        if any(branch.erases for branch in below):
            return ["raise Declined"]
        self._opening["deleted = False"] = None
        self._closing["if deleted: deleted_rows.append(row)"] = None
        return ["deleted = True", "break"]

    def _value(self, value: Value) -> str:
        """Code for a value as the general path would hold it."""
        if leaf := self._form.read(value, keep_spelling=True):
            return leaf[0]
        if isinstance(value, Computed):
            return self._names[value]
        if isinstance(value, _Cell):
            return f"{self._names[value.row]}[{self._bind(value.name)}]"
        if isinstance(value, Metadata):
            self._opening["scope.row = row"] = None
            return f"scope.metadata({self._bind(value.names)})"
        if isinstance(value, dict):
            return f"{{{', '.join(f'{self._bind(k)}: {self._value(v)}' for k, v in value.items())}}}"
        if isinstance(value, list):
            return f"[{', '.join(map(self._value, value))}]"
        return self._bind(value)


def _block(lines: list[str], depth: int) -> str:
    return "\n".join("    " * depth + line for line in lines)
