"""Commits a batch's results, the input's offsets and other participants' writes in one transaction."""

from collections.abc import Iterable, Sequence

from worker.delivery.interfaces import InputOffsets, Sink, Source
from worker.engine.batch import Emitted, Outcome
from worker.kafka.offsets import Commits


class Participant:
    """Something that changes with the records, and must therefore commit and abort with their results.

    A subclass overrides the hooks that it needs. Each may raise ServiceUnavailable or Aborted, which ends
    the transaction.
    """

    def start_batch(self) -> None:
        """A batch, perhaps an empty one, has been read and is about to go through the pipeline."""

    def take_results(self, outcome: Outcome) -> None:
        """Sees some records' results before they are sent, and may take messages out."""

    def writes_ahead(self) -> Iterable[Emitted]:
        """The messages without which the next results must not be stored."""
        return ()

    def mark_offsets(self, reached: Commits) -> Commits:
        """The places to commit with metadata of its own, whether or not they have moved."""
        return {}

    def before_commit(self, sink: Sink, offsets: InputOffsets) -> None:
        """Sends the pending writes that could wait until the transaction's end."""

    def committed(self) -> None:
        """The transaction has been committed."""

    def aborted(self) -> None:
        """The transaction is over, and was aborted unless its commit went unanswered.

        Its records are read again if they are not committed, so all that they changed must be forgotten.
        """


class Checkpoint:
    """Takes a sink, a source and the participants through one transaction after another."""

    def __init__(self, source: Source, sink: Sink, participants: Sequence[Participant] = ()) -> None:
        self._source = source
        self._sink = sink
        self._participants = participants

    @property
    def commit_interval(self) -> float:
        return self._sink.commit_interval

    def start_batch(self) -> None:
        self._sink.poll()
        for participant in self._participants:
            participant.start_batch()

    def send(self, outcome: Outcome) -> None:
        """Sends the results, after what must precede them.

        `outcome` is left with the messages that were sent.
        """
        for participant in self._participants:
            participant.take_results(outcome)
        if not (results := [emitted for emitted in outcome.emitted if emitted.rows]):
            return
        for participant in self._participants:
            for emitted in participant.writes_ahead():
                self._sink.send(emitted)
                self._sink.barrier()
        for emitted in results:
            self._sink.send(emitted)

    def commit(self, reached: Commits, membership: object) -> bool:
        """Commits all that the records before `reached` gave. False if that is committed already."""
        for participant in self._participants:
            reached = reached | participant.mark_offsets(reached)
        offsets = self._source.offsets_to_commit(reached, membership)
        if offsets.commits:
            for participant in self._participants:
                participant.before_commit(self._sink, offsets)
            self._sink.commit(offsets)
        for participant in self._participants:
            participant.committed()
        self._source.advance(reached)
        return bool(offsets.commits)

    def abort(self) -> None:
        try:
            self._sink.abort()
        finally:
            self._tell_aborted()

    def reopen(self) -> None:
        """Settles a transaction that is in doubt, with a new producer."""
        self._sink.open()
        self._tell_aborted()

    def _tell_aborted(self) -> None:
        for participant in self._participants:
            participant.aborted()
