"""Decides which outputs a tombstone goes to, by the conditions on the way to each.

A tombstone has no value, so it cannot pass a condition as a record does. It follows the parts of each
condition that read only its topic and its key, and is taken to pass the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from worker.operations.effects import Effects, Verdict
from worker.operations.formula import Formula
from worker.operations.gates import ExpressionGate
from worker.operations.operation import Gate, Operation
from worker.operations.scope import Scope
from worker.records.errors import RecordError
from worker.records.values import Record, Value
from worker.sql.dialect import Dialect


class When(ExpressionGate):
    """An output's condition. What it takes is lost to `otherwise`."""

    def __init__(self, step: str, text: str, dialect: Dialect) -> None:
        super().__init__(step, "when", text, dialect, Verdict.NOT_WANTED)

    def condition(self, record: Record, scope: Scope) -> Value:
        if (holds := super().condition(record, scope)) is True:
            scope.taken = True
        return holds


class Otherwise(Gate):
    """The condition of an output with `when: otherwise`."""

    text = "when no other output's condition holds"
    effects = Effects(stops=Verdict.NOT_WANTED)

    def __init__(self, step: str) -> None:
        self.step = step

    def condition(self, record: Record, scope: Scope) -> Value:
        return not scope.taken


@dataclass(frozen=True)
class Route:
    """The conditions on the way to an output, as a tombstone meets them."""

    # The parts that read only the topic and the key. All must be true.
    parts: tuple[Formula, ...] = ()
    # Below `otherwise`: each other `when` that is made of such parts alone. None may be true.
    rivals: "tuple[Route, ...]" = ()
    has_conditions: bool = False
    depends_on_record: bool = False  # Some part reads more than the topic and the key.

    def takes(self, scope: Scope) -> bool:
        return all(part.of({}, scope) is True for part in self.parts) and not any(
            rival.takes(scope) for rival in self.rivals
        )

    def may_take(self, topic: str) -> bool:
        """Whether any message from this input topic may take the route, under some key."""
        try:
            return self.takes(_TopicScope(topic))
        except (_KeyIsRead, RecordError):
            return True


class _KeyIsRead(Exception):
    pass


class _TopicScope(Scope):
    """A message of which only the topic is known."""

    def __init__(self, topic: str) -> None:
        self._topic = topic

    def metadata(self, names: tuple[str, ...]) -> Value:
        if names != ("topic",):
            raise _KeyIsRead
        return self._topic


def route_through(operations: Sequence[Operation], whens: Sequence[When] = ()) -> Route:
    """Builds the route through some operations. `whens` are the conditions of all the outputs."""
    parts: list[Formula] = []
    rivals: list[Route] = []
    conditions = [step for step in operations if step.effects.stops in (Verdict.DROPPED, Verdict.NOT_WANTED)]
    depends_on_record = False
    for operation in conditions:
        if isinstance(operation, Otherwise):
            rivals = [route for when in whens if not (route := route_through([when])).depends_on_record]
            depends_on_record |= len(rivals) < len(whens)
        elif condition := operation.effects.condition:
            conjuncts = condition.conjuncts()
            parts += [part for part in conjuncts if part.follows_key]
            depends_on_record |= not all(part.follows_key for part in conjuncts)
        else:
            depends_on_record = True
    return Route(tuple(parts), tuple(rivals), bool(conditions), depends_on_record)
