"""One try at taking a batch through a pipeline with state."""

import time
from typing import Any, final

from worker.engine.batch import Batch, Failure
from worker.engine.codecs import Codecs
from worker.engine.scope import MessageScope
from worker.state.draft import Draft
from worker.state.store import ClosingGroups, StateStore


@final
class Attempt:
    """Its draft is right only if no row has failed after a step with state saw it."""

    def __init__(self, store: StateStore, failed: dict[int, Failure], closing: ClosingGroups | None) -> None:
        self.store = store
        self.draft = Draft()
        self.now: int = time.time_ns() // 1_000_000
        self.failed = failed  # The rows that are known to fail, and go through no step.
        self.closing = closing  # If the rows stand for these groups, and not for messages.
        self.harmless: set[int] = set(failed)  # The failed rows that have changed nothing.
        self.rows_seen = 0


@final
class StateSlice:
    """What the steps with state share while some of an attempt's rows go through the pipeline."""

    def __init__(self, attempt: Attempt, batch: Batch, first_row: int, codecs: Codecs) -> None:
        self.attempt = attempt
        self.batch = batch
        self.first_row = first_row
        self.codecs = codecs
        self.tombstones: list[MessageScope] = []
        self.has_begun = False  # Whether any step with state has seen the rows.
        # By a delete rule, then by a record's row and position: the value that the rule has compared.
        self.compared: dict[object, dict[tuple[int, tuple[int, ...]], Any]] = {}
        # By an aggregate's id, then by a result's row and position: whom it is about.
        self.subjects_of_results: dict[str, dict[tuple[int, tuple[int, ...]], list[bytes]]] = {}
        attempt.rows_seen = first_row + len(batch.values)
