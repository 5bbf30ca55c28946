"""Notices when a step hashes an array or an object as a whole, in whose digest a purge finds nobody."""

from worker.engine.stages import BatchProgress, Records, Runner
from worker.operations.operation import Operation
from worker.sql.digest import WHOLE_VALUES


def noting_whole_values(operation: Operation, runner: Runner) -> Runner:
    digest = operation.effects.digest
    return _WholeValueWatch(runner, digest.source.names[-1]) if digest else runner


class _WholeValueWatch(Runner):
    """Looks once for each slice, so that a plain value costs nothing."""

    def __init__(self, runner: Runner, field: str) -> None:
        self._runner, self._field = runner, field

    def run(self, given: Records, progress: BatchProgress) -> Records:
        count = WHOLE_VALUES.count
        passed = self._runner.run(given, progress)
        if WHOLE_VALUES.count != count:
            WHOLE_VALUES.fields.add(self._field)
        return passed
