"""One group of an aggregate in one window. It is stored, so its layout must never change.

A group is the values of `by`, the position of its result's schema or -1, the state of each aggregate call,
its subjects, and what `at_least` has counted. Adding to a group makes a new one, so that can be taken back.
"""

from typing import Any, Final, final

from worker.engine.scope import MessageScope
from worker.engine.state.subjects import Subjects
from worker.engine.state.values import ValueReader
from worker.operations.aggregating import WINDOW_END, WINDOW_START, Aggregating
from worker.operations.evaluation import Evaluation
from worker.operations.formula import Formula
from worker.records.errors import ServiceRefused
from worker.records.types import TIMESTAMP
from worker.records.values import Record, Typed
from worker.sql.aggregates.accumulator import GroupTooLargeError
from worker.sql.aggregates.calls import AggregateCall
from worker.sql.aggregates.packing import pack, unpack
from worker.sql.aggregates.sets import identity
from worker.state.windows import Window

# A group knows this many of its subjects. One that has more is nobody's own.
MOST_SUBJECTS: Final = 1_000


@final
class Adder:
    """Adds records to the states of one aggregate call. A single argument is passed without a list."""

    def __init__(self, call: AggregateCall, arguments: list[Formula]) -> None:
        self._call = call
        self._add: Any = call.add
        self._readers = [ValueReader(argument) for argument in arguments]
        self._count = len(arguments)

    def read(self, record: Record, scope: MessageScope) -> Any:
        if self._count < 2:
            return self._readers[0].of(record, scope) if self._count else None
        return [reader.of(record, scope) for reader in self._readers]

    def add(self, state: Any, given: Any) -> Any:
        if self._count == 0:  # It is `count(*)`.
            return 1 if state is None else state + 1
        return self._add(state, given) if self._count == 1 else self._add(state, *given)

    def has_value(self, given: Any) -> bool:
        return self._call.has_value(*([given] if self._count == 1 else given or ()))


@final
class Addition:
    """What one record gives to its groups."""

    def __init__(self, arguments: list[Any], subjects: list[bytes], counted_as: Any) -> None:
        self.arguments = arguments  # For each call.
        self.subjects = subjects
        self.counted_as = counted_as


@final
class Groups:
    """Adds records to groups, and makes their results."""

    def __init__(self, operation: Aggregating, subjects: Subjects) -> None:
        self._operation = operation
        self._subjects = subjects
        self._adders = [Adder(call, arguments) for call, arguments in operation.calls.values()]
        self._by = [ValueReader(formula) for formula in operation.by]
        self._names: list[str] = list(operation.names)
        positions = {text: position for position, text in enumerate(operation.calls)}
        self._fields = [
            (name, field, [positions[call.text] for call in field.calls])
            for name, field in operation.fields.items()
        ]
        threshold = operation.threshold
        self._counted: Evaluation | None = threshold.subject.evaluation if threshold else None
        self._least: int = threshold.least if threshold else 0
        # Some may be erased before the window closes.
        self._most_counted: int = self._least + (MOST_SUBJECTS if subjects.are_needed else 0)

    def addition(self, record: Record, scope: MessageScope, subjects: list[bytes]) -> Addition:
        arguments = [adder.read(record, scope) for adder in self._adders]
        counted = None if self._counted is None else self._counted.of(record, scope)
        return Addition(arguments, subjects, None if counted is None else identity(counted))

    def new(self, record: Record, scope: MessageScope) -> Any:
        by = [pack(reader.of(record, scope)) for reader in self._by]
        counted: list[Any] | None = [{}] * (len(self._adders) + 1) if self._least else None
        return by, -1, [None] * len(self._adders), None, counted

    def added(self, group: Any, addition: Addition, schema: int) -> Any:
        by, _, earlier, subjects, counted = group
        adders, arguments = self._adders, addition.arguments
        try:
            states = [adders[index].add(earlier[index], arguments[index]) for index in range(len(adders))]
        except GroupTooLargeError as error:
            raise ServiceRefused(
                f"a group of {self._operation.step} is too large: {error}. Filter its records out above the "
                "step, or change the step and run once with --accept-data-loss"
            ) from None
        for subject in addition.subjects:
            if subjects is None or (subject not in subjects and len(subjects) < MOST_SUBJECTS):
                subjects = {**(subjects or {}), subject: None}
        if addition.counted_as is not None:
            counted = [self._with_counted(counted[index], index, addition) for index in range(len(counted))]
        return by, schema, states, subjects, counted

    def _with_counted(self, known: dict[Any, Any], index: int, addition: Addition) -> dict[Any, Any]:
        """There is a dictionary of those who gave each call a value, and a last one of all."""
        if len(known) >= self._most_counted or addition.counted_as in known:
            return known
        if index < len(self._adders) and not self._adders[index].has_value(addition.arguments[index]):
            return known
        return {**known, addition.counted_as: addition.subjects[0] if len(addition.subjects) == 1 else None}

    def result(self, group: Any, window: Window) -> Record | None:
        """None if the group is withheld: it has too few subjects, or only erased ones."""
        by, _, states, subjects, counted = group
        erased = set(self._subjects.erased_among(list(subjects))) if subjects else set()
        enough = [
            sum([subject not in erased for subject in known.values()]) >= self._least
            for known in counted or ()
        ]
        if (erased and len(erased) == len(subjects)) or (enough and not enough[-1]):
            return None
        result = {name: unpack(by[index]) for index, name in enumerate(self._names)}
        result[WINDOW_START] = Typed(TIMESTAMP, window[1] * 1000)
        result[WINDOW_END] = Typed(TIMESTAMP, window[0] * 1000)
        for name, field, positions in self._fields:
            has_few = bool(enough) and not all(enough[position] for position in positions)
            # A value such as the greatest one may be the erased subject's own.
            if has_few or (erased and field.gives_a_member):
                result[name] = None
            else:
                result[name] = field.result([states[position] for position in positions])
        return result
