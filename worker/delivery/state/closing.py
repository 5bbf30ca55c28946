"""Gives the results of the windows that are due. They commit in transactions of their own, without input."""

from collections.abc import Iterator

from worker.delivery.state.participant import LiveState
from worker.delivery.transformer import Transformer
from worker.engine.batch import Failure, Outcome
from worker.kafka.errors import CannotContinue
from worker.state.store import ClosingGroups
from worker.state.windows import bounds_as_text

GROUPS_AT_A_TIME = 1_000
_UNLIMITED = 1 << 62


class WindowCloser:
    """The loop's work that no record prompts."""

    def __init__(self, state: LiveState, transformer: Transformer) -> None:
        self._state, self._transformer = state, transformer
        # The broker does not say which message it refuses, so ever fewer groups are tried in a transaction.
        self._room = _UNLIMITED
        self._tried: list[ClosingGroups] = []
        self._refused: tuple[tuple[object, ...], Failure] | None = None

    def is_due(self) -> bool:
        return self._state.needs_commit() or self.has_results

    @property
    def has_results(self) -> bool:
        return self._state.store.next_groups(1) is not None

    def results(self) -> Iterator[Outcome]:
        """For one transaction. Send each before taking the next."""
        room, self._room, self._tried = self._room, min(2 * self._room, _UNLIMITED), []
        if self.has_results:
            self._transformer.engine.start_batch()  # So that whoever is erased by now stays out.
        while room > 0 and (groups := self._state.store.next_groups(min(room, GROUPS_AT_A_TIME))):
            outcome = self._outcome(groups)
            if outcome.failures and not self._transformer.dead_letters:
                if self._tried:
                    return  # What came before is committed first.
                raise CannotContinue(_how_to_go_on(groups, outcome.failures[0]))
            self._tried.append(groups.first(outcome.done))
            room -= outcome.done
            yield outcome

    def refused(self, reason: str) -> None:
        """The broker has refused one of the messages of the last `results`."""
        tried = [groups for groups in self._tried if groups.keys]
        size = sum(len(groups.keys) for groups in tried)
        self._room = max(1, size // 2)
        if size == 1 and not (self._refused and self._refused[0] == _first_group(tried[0])):
            failure = Failure(0, "write", reason, "the broker refused one of the result's messages")
            self._refused = _first_group(tried[0]), failure
        elif size <= 1:
            raise CannotContinue(
                f"the broker refuses ({reason}) a message of the state, or a result's dead letter; "
                "check the limits of those topics"
            )

    def _outcome(self, groups: ClosingGroups) -> Outcome:
        transformer, failed = self._transformer, {}
        if self._refused and groups.keys and self._refused[0] == _first_group(groups):
            failed[0] = self._refused[1]
        outcome = transformer.engine.close(groups, failed)
        while rejections := transformer.rejections(outcome):
            first = min(rejections)
            failed[first.row], groups = first, groups.first(first.row + 1)
            outcome = transformer.engine.close(groups, failed)
        if outcome.failures and transformer.dead_letters:
            outcome.emitted.append(
                transformer.dead_letters.result_letters(bounds_as_text(groups.window), outcome.failures)
            )
        return outcome


def _first_group(groups: ClosingGroups) -> tuple[object, ...]:
    return groups.shard.number, groups.state.layout.id, groups.window, groups.keys[0]


def _how_to_go_on(groups: ClosingGroups, failure: Failure) -> str:
    start, end = bounds_as_text(groups.window)
    return (
        f"a result of {groups.state.layout.label} for the window from {start} to {end} failed in "
        f"{failure.step}: [{failure.error}] {failure.message}. The window is kept. To go on, correct the "
        "pipeline below that step, or add `dead_letter: {topic: NAME}` to it"
    )
