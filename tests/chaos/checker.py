"""Recomputes the outputs from the input topic, and counts how the real ones differ."""

from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.chaos import job, state
from tests.chaos.decryption import Keys
from tests.servers.workers import SECRET

TOMBSTONE = 0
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

    @property
    def are_clean(self):
        return self == Findings(self.records)


def check(inputs, outputs, topics, scenario, logs):
    """`inputs` and `outputs` are the clusters' clients, and `logs` are all that the workers printed."""
    findings = Findings()
    due, written = (defaultdict(lambda: array("q")) for _ in range(2))

    def messages():
        for message in inputs.stream(topics["input"]):
            findings.records += 1
            yield message

    stateless = (job.expected(message, scenario) for message in messages())
    for results in state.expected(messages(), scenario) if scenario.state else stateless:
        for output, key, value in results:
            due[output, key].append(_fingerprint(value))
    for name in topics.keys() - {"input"}:
        outputs.settle(topics[name], 15)
        findings.open_transactions += outputs.has_open_transaction(topics[name])
        # What was aborted can be read too.
        findings.leaked += sum(map(_leaks, outputs.stream(topics[name], "read_uncommitted")))
    findings.leaked += sum(log.count(job.CANARY) + log.count(SECRET) for log in logs)
    keys = scenario.encryption and Keys(job.WRAPPING_SECRET, outputs.stream(topics["keys"]))
    for output in (*job.OUTPUTS, "windows") if scenario.state else job.OUTPUTS:
        for message in outputs.stream(topics[output]):
            key, value = message.key(), message.value()
            if output == "letters":
                key, value = job.letter(message)
            elif keys and value and output != "windows" and not (value := keys.decrypted(value)):
                findings.undecryptable += 1
                continue
            written[output, key].append(_fingerprint(value))
    compare(due, written, findings)
    return findings


def _leaks(message):
    return CANARY in b"%b %b %a" % (message.key() or b"", message.value() or b"", message.headers())


def compare(due, written, findings):
    """Both hold, for each output and key, the values in order. A record has one value in all outputs."""
    surplus = defaultdict(dict)
    for place in due.keys() | written.keys():
        wanted, got = due.get(place, ()), written.get(place, ())
        if wanted == got:
            continue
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
