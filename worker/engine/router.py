"""The general path: takes any one message through the plan."""

from collections.abc import Sequence
from typing import NamedTuple

from worker.engine.batch import Batch, Failure, Outcome
from worker.engine.codecs import Binding, Codecs
from worker.engine.columns import NOTHING, Column
from worker.planning.plan import Plan
from worker.processors.operation import Operation, Scope, Verdict
from worker.records.errors import NO_FAULT_OF_THE_RECORD, RecordError
from worker.records.values import Record


class _Stopped(NamedTuple):
    verdict: Verdict
    operation: Operation
    record: Record  # As that operation found it.


class Router:
    def __init__(self, plan: Plan, codecs: Codecs) -> None:
        self._codecs = codecs
        self._branches = plan.branches
        self._trunks = [trunk.operations for trunk in plan.trunks]
        self._ways = [
            (index, plan.trunks.index(branch.trunk), branch, branch.competes, f"{branch.output.topic} encode")
            for index, branch in enumerate(plan.branches)
        ]
        self._key_operations = {
            (index, operation): branch.key_operations(operation)
            for index, branch in enumerate(plan.branches)
            for operation in branch.chain
            if operation.verdict is Verdict.DELETED
        }
        self._step = ""  # What is running, for a failure to name.

    def route(self, batch: Batch, rows: Sequence[int], columns: list[Column], outcome: Outcome) -> None:
        """Fills these rows' slots in the columns, or records why a row has none."""
        for row in rows:
            try:
                self._step = "decode"
                if (data := batch.values[row]) is None:
                    self._pass_tombstone(batch, row, columns)
                elif self._pass_record(data, batch, row, columns):
                    outcome.deleted_rows.append(row)
                continue
            except RecordError as error:
                failure = Failure(row, self._step, error.code, error.message)
            except NO_FAULT_OF_THE_RECORD:
                raise
            except Exception as error:  # Its text could hold the record.
                message = f"Tailrace met an unexpected {type(error).__name__}; please report it"
                failure = Failure(row, self._step, "INTERNAL_ERROR", message)
            outcome.failures.append(failure)
            for column in columns:
                column.values[row] = NOTHING

    def _pass_record(self, data: bytes, batch: Batch, row: int, columns: list[Column]) -> bool:
        """Returns whether the record was deleted on the way to any output."""
        record, binding = self._codecs.decode(data, batch.keys[row], batch.headers[row])
        scope = binding.scope
        scope.batch, scope.row, scope.taken = batch, row, False
        shared = [
            self._run(operations, record, scope) if operations else record for operations in self._trunks
        ]
        deleted = False
        last_record = last_encoder = encoded = None
        for index, trunk, branch, competes, encode_step in self._ways:
            result = shared[trunk]
            if branch.operations and not isinstance(result, _Stopped):
                result = self._run(branch.operations, result, scope)
            if isinstance(result, _Stopped):
                scope.taken |= competes and result.verdict is not Verdict.NOT_WANTED
                if result.verdict is Verdict.DELETED:
                    deleted = True
                    if branch.erases:
                        self._erase(result, index, binding, columns[index])
                continue
            scope.taken |= competes
            if branch.key:
                columns[index].keys[row] = self._key(result, index, binding)
            encoder = binding.value_encoders[index]
            if result is not last_record or encoder is not last_encoder:
                self._step = encode_step
                last_record, last_encoder, encoded = result, encoder, encoder(result)
            columns[index].values[row] = encoded
        return deleted

    def _run(self, operations: Sequence[Operation], record: Record, scope: Scope) -> Record | _Stopped:
        for operation in operations:
            self._step = operation.step
            result = operation.apply(record, scope)
            if isinstance(result, dict):
                record = result
            else:
                return _Stopped(result, operation, record)
        return record

    def _key(self, record: Record, index: int, binding: Binding) -> bytes | None:
        branch, scope = self._branches[index], binding.scope
        if branch.key is None:
            return scope.batch.keys[scope.row] if branch.output.key == "keep" else None
        self._step = f"{branch.output.topic} key"
        return binding.key_encoders[index](branch.key.of(record, scope))

    def _erase(self, deleted: _Stopped, index: int, binding: Binding, column: Column) -> None:
        record = self._run(self._key_operations[index, deleted.operation], deleted.record, binding.scope)
        # A lookup that the key needs can drop the record, which then would have had no key here.
        if not isinstance(record, _Stopped) and (key := self._key(record, index, binding)) is not None:
            row = binding.scope.row
            column.keys[row], column.values[row] = key, None
            column.erased_rows.append(row)

    def _pass_tombstone(self, batch: Batch, row: int, columns: list[Column]) -> None:
        binding = self._codecs.for_tombstone(batch.keys[row], batch.headers[row])
        binding.scope.batch, binding.scope.row = batch, row
        for index, branch in enumerate(self._branches):
            if branch.passes_tombstones:
                columns[index].keys[row], columns[index].values[row] = self._key({}, index, binding), None
