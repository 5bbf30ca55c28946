"""A key topic in memory."""

from tests.offline import SECRET
from worker.encryption.key_ring import KeyRing
from worker.encryption.wrappings import Wrappings
from worker.records.errors import ServiceUnavailable


class MemoryLog:
    """`hidden` lies behind an open transaction."""

    topic = "keys"

    def __init__(self, messages=()):
        self.messages, self.hidden = list(messages), []

    def committed(self):
        new, self.messages = self.messages, []
        return new

    def written(self):
        if self.hidden:
            raise ServiceUnavailable("a transaction is open")
        return self.committed()


def ring(log, secret=SECRET, previous=None):
    return KeyRing(Wrappings(log.topic, secret, previous), log, encrypts=True, decrypts=True)
