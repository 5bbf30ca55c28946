"""What erasure requests change in the output `people`, and whether the purges' receipts are true."""

import json
from collections import defaultdict
from dataclasses import dataclass

from tests.chaos import job
from tests.chaos.decryption import Keys

PHONE = rb'"person":"(\w+)","phone":"([^"]*)'


@dataclass
class Request:
    subject: bytes
    committed: int  # The records with lower numbers were committed before it was sent.
    begun: int  # Those from this number on were sent after the broker had acknowledged it.
    receipt: str | None = None  # Of the purge that exited 0.


class Erasures:
    """Takes all messages of `people` and of its key topic, of which compaction has removed none."""

    def __init__(self, requests, messages, key_messages):
        self._requests = {request.subject: request for request in requests}
        self.messages, key_messages = list(messages), list(key_messages)
        self._live = Keys(job.WRAPPING_SECRET, key_messages, PHONE)
        wrapped = (message for message in key_messages if (message.value() or b"").startswith(b"\1"))
        self._ever = Keys(job.WRAPPING_SECRET, wrapped, PHONE)
        self._of_subject, self._last = defaultdict(list), {}
        for message in self.messages:
            if self.is_erased(message.key()):
                self._of_subject[_subject(message.key())].append(message)
                if message.value():
                    self._last[message.key()] = _number(message.value())

    def is_erased(self, key):
        return _subject(key) in self._requests

    def decrypted(self, key, value):
        """An erased subject's records are compared too, by way of the keys as they were."""
        return (self._ever if self.is_erased(key) else self._live).decrypted(value)

    def is_due(self, key, value):
        """A record that was in flight at the request may be published, but not after one that was deleted.

        An erased key may get any number of tombstones, so they are not compared.
        """
        if not (request := self._requests.get(_subject(key))):
            return True
        if value is None:
            return False
        number = _number(value)
        return number < request.committed or number < min(request.begun, self._last.get(key, -1) + 1)

    def judge(self, findings):
        for subject, request in self._requests.items():
            messages = self._of_subject[subject]
            values = [message.value() for message in messages if message.value()]
            findings.not_erased += sum(_number(value) >= request.begun for value in values)
            if not request.receipt:
                findings.false_receipts += 1
                continue
            receipt = json.loads(request.receipt)
            [topic] = receipt["topics"]
            ends = {each["partition"]: each["end"] for each in topic["offsets_read"]}
            latest, afterwards = {}, 0
            for message in messages:
                if message.offset() < ends.get(message.partition(), 0):
                    latest[message.key()] = message.value()
                else:
                    afterwards += message.value() is not None
            findings.not_erased += afterwards + sum(map(bool, latest.values())) + self._live.count(subject)
            result = "awaiting compaction" if values else "nothing found"
            true = {"pseudonym": job.pseudonym(subject).decode(), "records": len(values), "result": result}
            is_true = receipt["subjects"] == [true] and topic["records_matching"] == len(values)
            findings.false_receipts += not is_true or subject.decode() in request.receipt


def _subject(key):
    return key.partition(b".")[0]


def _number(value):
    return json.loads(value)["n"]
