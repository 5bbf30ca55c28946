"""One batch on its way through compiled code, and whether that is paying off."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from worker.engine.columns import NOTHING, Column
from worker.engine.fast.compiler import Splice

ROWS_TO_JUDGE_BY = 1_000
LONGEST_REST = 100_000


class Attempts:
    """Gives up, for ever longer, on an attempt that succeeds too seldom to pay for itself."""

    def __init__(self) -> None:
        self._tried = self._succeeded = self._rest = 0
        self._next_rest = ROWS_TO_JUDGE_BY

    def are_worthwhile(self, rows: int) -> bool:
        resting, self._rest = self._rest > 0, max(0, self._rest - rows)
        return not resting

    def note(self, tried: int, succeeded: int) -> None:
        self._tried += tried
        self._succeeded += succeeded
        if self._tried >= ROWS_TO_JUDGE_BY:
            if self._succeeded < self._tried / 3:
                self._rest, self._next_rest = self._next_rest, min(4 * self._next_rest, LONGEST_REST)
            else:
                self._next_rest = ROWS_TO_JUDGE_BY
            self._tried = self._succeeded = 0


@dataclass
class Work:
    columns: list[Column]
    deleted_rows: list[int]
    left: list[int] = field(default_factory=list)  # For the general path.
    done: int = 0

    def splice(self, splices: list[Splice], rows: Sequence[int], texts: Sequence[bytes | None]) -> list[int]:
        """Gives the rows that are of another shape."""
        unfit, declined = splices[0](rows, texts, self.columns, self.deleted_rows)
        self._undo(declined)
        for splice in splices[1:]:
            others, declined = splice(declined, texts, self.columns, self.deleted_rows)
            self._undo(declined)
            self.left += others
        self.left += declined
        self.done += len(rows) - len(unfit) - len(declined)
        return unfit

    def _undo(self, rows: list[int]) -> None:
        for column in self.columns:
            for row in rows:
                column.values[row] = NOTHING
