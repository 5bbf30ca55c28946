"""Recomputes the outputs from the input topic, and counts how the real ones differ."""

import itertools
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.chaos import job, state
from tests.chaos.decryption import Keys
from tests.chaos.erasures import Erasures
from tests.servers.workers import SECRET

TOMBSTONE = 0
PLACES_SHOWN = 20
INPUTS = {"input", "lots", "erasures"}
STORES = {"keys", "people_keys", "state"}
CANARY = job.CANARY.encode()


@dataclass
class Findings:
    records: int = 0
    lost: int = 0
    doubled: int = 0  # Or never due at all.
    out_of_order: int = 0
    torn: int = 0
    open_transactions: int = 0
    undecryptable: int = 0
    leaked: int = 0
    not_erased: int = 0  # Records and keys that outlive a purge, and records published despite a request.
    false_receipts: int = 0  # Or missing ones.

    @property
    def are_clean(self):
        return self == Findings(self.records)


def check(inputs, outputs, topics, scenario, logs, requests=()):
    """`inputs` and `outputs` are the clusters' clients, and `logs` are all that the workers printed."""
    findings = Findings()
    due, written = (defaultdict(lambda: array("q")) for _ in range(2))

    def messages():
        for message in inputs.stream(topics["input"]):
            findings.records += 1
            yield message

    for name in topics.keys() - INPUTS:
        outputs.settle(topics[name], 15)
        findings.open_transactions += outputs.has_open_transaction(topics[name])
        # What was aborted can be read too.
        findings.leaked += sum(map(_leaks, outputs.stream(topics[name], "read_uncommitted")))
    findings.leaked += sum(log.count(job.CANARY) + log.count(SECRET) for log in logs)
    if scenario.purge:
        erasures = Erasures(requests, outputs.stream(topics["people"]), outputs.stream(topics["people_keys"]))
        erasures.judge(findings)
    stateless = (job.expected(message, scenario) for message in messages())
    for results in state.expected(messages(), scenario) if scenario.state else stateless:
        for output, key, value in results:
            if output != "people" or erasures.is_due(key, value):
                due[output, key].append(_fingerprint(value))
    keys = scenario.encryption and Keys(job.WRAPPING_SECRET, outputs.stream(topics["keys"]))
    for output in topics.keys() - INPUTS - STORES:
        for message in erasures.messages if output == "people" else outputs.stream(topics[output]):
            key = message.key()
            plain = value = message.value()
            if output == "letters":
                key, plain = job.letter(message)
            elif output == "people":
                if value is None and erasures.is_erased(key):
                    continue
                plain = value and erasures.decrypted(key, value)
            elif keys and value and output != "windows":
                plain = keys.decrypted(value)
            if value and not plain:
                findings.undecryptable += 1
            else:
                written[output, key].append(_fingerprint(plain))
    compare(due, written, findings)
    return findings


def _leaks(message):
    return CANARY in b"%b %b %a" % (message.key() or b"", message.value() or b"", message.headers())


def compare(due, written, findings):
    """Both hold, for each output and key, the values in order. A record has one value in all outputs."""
    surplus, differing = defaultdict(dict), itertools.count()
    for place in due.keys() | written.keys():
        wanted, got = due.get(place, ()), written.get(place, ())
        if wanted == got:
            continue
        if next(differing) < PLACES_SHOWN:
            print(f"{place} differs: {len(wanted)} due, {len(got)} written")
        difference = Counter(got)
        difference.subtract(wanted)
        findings.lost += (-difference).total()
        findings.doubled += (+difference).total()
        shared = [[value for value in side if not difference[value]] for side in (wanted, got)]
        findings.out_of_order += sum(one != other for one, other in zip(*shared, strict=True))
        for value, count in difference.items():
            if count and value != TOMBSTONE:
                surplus[value][place[0]] = count
    for (output, _), wanted in due.items() if surplus else ():
        for value in surplus.keys() & wanted:
            surplus[value].setdefault(output, 0)
    findings.torn += sum(len(set(counts.values())) > 1 for counts in surplus.values())


def _fingerprint(value):
    return TOMBSTONE if value is None else hash(value)
