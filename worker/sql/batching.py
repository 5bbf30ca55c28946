"""Functions that take many records' arguments at once, although an expression is evaluated for one record.

The engine first rehearses a step. In a rehearsal, a call without a result is noted and ends that record's
evaluation, so only calls that the record really reaches are made. The real run then finds the results.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

from worker.records.errors import RecordError
from worker.sql.errors import ExpressionError

# A rehearsal finds one more call of each record. Calls beyond either limit are made singly.
MAX_REHEARSALS = 32
_MAX_CHARACTERS = 16 << 20

Arguments = tuple[Any, ...]


class Failed(NamedTuple):
    """In place of a result, what the function did wrong."""

    problem: str


@dataclass(frozen=True, eq=False)
class BatchFunction:
    """Is called with one record's arguments. `body` takes a list for each parameter, and returns a list."""

    name: str
    body: Callable[..., Any]
    write: Callable[[Any], Any] = lambda result: result  # Checks one result. It may return `Failed`.
    deterministic: bool = True

    def __call__(self, *arguments: Any) -> Any:
        calls = _active.get()
        result = calls.result(self, arguments) if calls else self.results([arguments])[0]
        if isinstance(result, Failed):
            raise ExpressionError("FUNCTION_FAILED", f"'{self.name}' {result.problem}")
        return result

    def results(self, rows: Sequence[Arguments]) -> list[Any]:
        """One result for each row. A batch that fails is halved, until the rows at fault are alone."""
        # Copied, since the function may change its arguments and then be given them again.
        columns = [deepcopy(list(column)) for column in zip(*rows, strict=True)]
        try:
            results = self.body(*columns)
        except (Exception, SystemExit) as error:  # Its text may quote a record.
            problem = f"raised {type(error).__name__}"
        else:
            if isinstance(results, list | tuple) and len(results) == len(rows):
                return [*map(self.write, results)]
            problem = "did not return a list with one result for each record"
        half = len(rows) // 2
        return self.results(rows[:half]) + self.results(rows[half:]) if half else [Failed(problem)]


# The function, the text of its arguments, and which such call it is, if each has a result of its own.
_Key = tuple[BatchFunction, str, int]


class _Calls:
    """The calls that one step makes for a batch."""

    def __init__(self) -> None:
        self._results: dict[_Key, Any] = {}
        self._noted: dict[tuple[BatchFunction, int], dict[_Key, Arguments]] = {}
        self._repeats: Counter[tuple[BatchFunction, str]] = Counter()
        self._characters = 0
        self._is_rehearsal = True

    def result(self, function: BatchFunction, arguments: Arguments) -> Any:
        text = repr(arguments)  # Unlike `==`, it tells 1 from 1.0 and true, and takes lists.
        if not function.deterministic:
            self._repeats[function, text] += 1
        key = function, text, self._repeats[function, text]
        if key in self._results:
            return self._results[key]
        if not self._is_rehearsal:
            return function.results([arguments])[0]
        if self._characters < _MAX_CHARACTERS:
            self._characters += len(text)
            self._noted.setdefault((function, len(arguments)), {})[key] = arguments
        raise RecordError("INTERNAL_ERROR", "the call has no result yet")

    def rehearse(self, trials: Sequence[Callable[[], object]]) -> None:
        for _ in range(MAX_REHEARSALS):
            for trial in trials:
                with suppress(Exception):  # The real run reports a record's own failure.
                    trial()
            self._repeats.clear()
            if not self._noted:
                break
            for (function, _count), rows in self._noted.items():
                self._results.update(zip(rows, function.results([*rows.values()]), strict=True))
            self._noted.clear()
        self._is_rehearsal = False


_active: ContextVar[_Calls | None] = ContextVar("calls", default=None)


@contextmanager
def rehearsed(trials: Sequence[Callable[[], object]]) -> Iterator[None]:
    """Makes the trials' calls in batches, and holds the results. A trial may run many times."""
    calls = _Calls()
    outer = _active.set(calls)
    try:
        calls.rehearse(trials)
        yield
    finally:
        _active.reset(outer)
