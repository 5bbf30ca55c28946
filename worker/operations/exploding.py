"""What the planner tells an operation that makes a record of each element."""

from abc import abstractmethod

from worker.operations.effects import FieldSelection
from worker.operations.operation import Operation


class Exploding(Operation):
    """Takes only arrays, unless the planner finds that the steps below it suit an object's entries."""

    @abstractmethod
    def admit_objects(self, guarded: FieldSelection, *, is_entered: bool) -> None:
        """Takes an object too, unless it has a `guarded` field, which a later rule would miss as an entry.

        `is_entered` says whether later steps name anything inside an element.
        """

    @abstractmethod
    def refuse_objects(self, miss: str) -> None:
        """Fails an object with this message, since a rule above would miss its entries."""
