"""A whole participant in one file: the loop commits and aborts its writes without knowing of it."""

import pytest

from tests.delivery.harness import before
from worker.delivery.checkpoint import Participant
from worker.engine.batch import NOW, Emitted
from worker.kafka.errors import Aborted, InDoubt


class RecordCount(Participant):
    """Writes to a topic how many records have been handled so far."""

    def __init__(self, topic):
        self.topic, self.total, self.pending = topic, 0, 0

    def take_results(self, outcome):
        self.pending += outcome.done

    def before_commit(self, sink, offsets):
        sink.send(Emitted(self.topic, [0], [b"count"], [b"%d" % (self.total + self.pending)], [None], [NOW]))

    def committed(self):
        self.total, self.pending = self.total + self.pending, 0

    def aborted(self):
        self.pending = 0


@pytest.mark.parametrize("fault", [Aborted, InDoubt])
def test_a_participant_commits_and_aborts_with_the_results(backend, fault):
    source, target, counts = backend.topic(), backend.topic(), backend.topic()
    backend.write(source, records := [(str(n), {"n": n}) for n in range(6)])
    loop = backend.loop(source, target, batch={"max_records": 2})
    loop.participants.append(count := RecordCount(counts))

    def fail(commit):
        raise fault("on purpose")

    before(loop.sink, "commit", None, fail)
    loop.catch_up()
    assert backend.read(target) == records
    assert count.total == 6
    written = [total for _, total in backend.read(counts)]
    assert written == sorted(written)
    assert written[-1] == 6
