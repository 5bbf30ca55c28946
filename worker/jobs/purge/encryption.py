"""Destroys the encryption keys of erased subjects, and checks what that makes unreadable in the outputs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from worker.config.wrapping import wrappings_for
from worker.delivery.encryption_keys import emitted_keys
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import TransactionalSink
from worker.encryption.ciphertexts import as_ciphertext
from worker.encryption.key_messages import is_destroyed, key_name, marker_for
from worker.engine.batch import Batch
from worker.engine.engine import Engine
from worker.jobs.keys.scan import KeyScan
from worker.jobs.open_transactions import OpenTransaction
from worker.jobs.purge.input_index import RuleResult
from worker.kafka.errors import Aborted, InDoubt, MessageRefused, StopRequested
from worker.kafka.offsets import Partition, partition_of
from worker.planning.json_texts import JsonTexts
from worker.planning.output_delete_rules import delete_rules
from worker.planning.subjects import (
    ciphertext_patterns,
    ciphertext_places,
    encryptors,
    erased_subjects,
    may_overlook_plain_values,
    subject_rules,
)
from worker.records.errors import RecordError, ServiceRefused, ServiceUnavailable
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath, Part
from worker.records.values import Value

KEYS_IN_A_TRANSACTION = 5_000
# A subject that gets new keys again and again is being encrypted by a worker that lacks the rule.
MOST_ROUNDS = 5
MOST_FIELDS_NAMED = 100
OPEN_SECONDS = 10


class KeyReceipt(msgspec.Struct):
    topic: str
    keys_to_destroy: int
    keys_destroyed: int
    keys_destroyed_earlier: int
    why_none: str | None  # Why no rule can destroy a key here.
    problems: list[str]

    def lines(self, acted: bool) -> Iterator[str]:
        yield f"{self.topic}: encryption keys"
        if self.why_none:
            yield f"  no key is destroyed: {self.why_none}"
        elif acted:
            yield f"  {self.keys_destroyed:,} destroyed, and read back"
        else:
            yield f"  {self.keys_to_destroy:,} would be destroyed, which cannot be undone"
        if self.keys_destroyed_earlier:
            yield f"  {self.keys_destroyed_earlier:,} destroyed earlier"
        if self.keys_destroyed or self.keys_destroyed_earlier:
            yield "  their wrapped bytes stay in the log until it is compacted"
        yield from (f"  {problem}" for problem in self.problems)
        yield ""


class SubjectKeys:
    """The encryption keys, in one key topic, of the subjects that the delete rules name."""

    def __init__(self, runtime: Runtime, engine: Engine, topic: str, *, acts: bool) -> None:
        plan, previous = engine.plan, [earlier.plan for earlier in engine.previous]
        self.topic = topic
        self.ids: dict[bytes, str] = {}  # The subject of each key id, whether or not the key is destroyed.
        self._runtime, self._group = runtime, plan.pipeline.group
        self._cluster, self._retrier = runtime.output_cluster, runtime.retrier
        self._wrappings = wrappings_for(runtime.settings, topic)
        self._subjects, self.serves_every_rule, self.why_none = erased_subjects(plan, topic, previous)
        self._pseudonyms: dict[bytes, str] = {}
        self._pseudonymizers_used = 0
        self._scan = KeyScan(self._cluster, self._retrier, self._group, topic, self._wrappings)
        self._live: dict[tuple[int, bytes], bytes] = {}  # The wrapped keys, by partition and message key.
        self._problems: list[str] = []
        if acts and not self.why_none:
            self._open_sink().close()  # It ends what an interrupted purge has left open.
        try:
            self._read_on()
        except OpenTransaction as hidden:
            self._problems.append(f"{hidden}; purge again when it has ended")
            self._read_on(waits=False)
        self._destroyed_earlier = len(self.ids) - len(self._live)

    @property
    def is_read_to_end(self) -> bool:
        return not self._problems

    def subjects_with_live_keys(self) -> set[str]:
        names = (key_name(message_key) for _, message_key in self._live)
        return {self.ids[name.key_id] for name in names if name}

    def cipher(self, key_id: bytes) -> AESGCM | None:
        """The cipher of one of these subjects' keys, or None if the key is destroyed."""
        for (_, message_key), value in self._live.items():
            if (name := key_name(message_key)) and name.key_id == key_id:
                return AESGCM(self._wrappings.unwrap(message_key, value) or b"")
        return None

    def destroy(self) -> None:
        """Replaces each live key with a marker. Any failure goes into the receipt."""
        if self.why_none:
            return
        try:
            with closing(self._open_sink()) as sink:
                self._read_on()
                for _ in range(MOST_ROUNDS):
                    if self._live:
                        self._write_markers(sink)
                        self._read_on()
        except (ServiceUnavailable, ServiceRefused, MessageRefused, StopRequested) as error:
            self._problems.append(
                f"the purge was cut short ({str(error) or 'it was told to stop'}); purge again"
            )

    def left_in_log(self) -> Counter[Partition]:
        """How many wrapped keys of these subjects the log still holds, those of aborted transactions too."""
        return self._scan.left_in_log(lambda name, _: name.pseudonym in self._pseudonyms)

    def receipt(self, *, acted: bool) -> KeyReceipt:
        problems, earlier = list(self._problems), self._destroyed_earlier
        if acted and self._live:
            problems.append(
                f"{len(self._live):,} not known to be destroyed; purge again, and if new keys keep "
                "arriving, roll the rule out to every worker"
            )
        destroyed = len(self.ids) - len(self._live) - earlier
        return KeyReceipt(self.topic, len(self._live), destroyed, earlier, self.why_none, problems)

    def _open_sink(self) -> TransactionalSink:
        config = self._retrier.retry(lambda: self._cluster.config(self.topic)) or {}
        limits = {self.topic: Limits.from_config(self.topic, config)}
        sink = TransactionalSink(self._runtime, self._cluster, limits, f"{self._group}::purge-keys")
        sink.open(OPEN_SECONDS)
        return sink

    def _read_on(self, *, waits: bool = True) -> None:
        self._add_pseudonyms()
        for name, record in self._scan.read_on(waits=waits):
            if name.pseudonym in self._pseudonyms:
                self.ids[name.key_id] = self._pseudonyms[name.pseudonym]
                place, value = (partition_of(record)[1], record.key() or b""), record.value()
                if value is None or is_destroyed(value):
                    self._live.pop(place, None)
                else:
                    self._live[place] = value
        if self._add_pseudonyms():  # The keys that were passed over may be under the new ones.
            self._scan.scanner.forget()
            self._read_on(waits=False)

    def _add_pseudonyms(self) -> bool:
        """Adds the subjects' pseudonyms under any wrapping that the topic has newly shown. False if none."""
        added = self._wrappings.pseudonymizers[self._pseudonymizers_used :]
        self._pseudonymizers_used += len(added)
        for pseudonym_of in added:
            self._pseudonyms |= {pseudonym_of(text): listed for text, listed in self._subjects.items()}
        return bool(added and self._subjects)

    def _write_markers(self, sink: TransactionalSink) -> None:
        """Writes each marker to the partition where its key lies, even if partitions were added since."""
        waiting = iter(self._live)
        try:
            while chunk := list(islice(waiting, KEYS_IN_A_TRANSACTION)):
                markers = [(name, marker_for(self._live[partition, name])) for partition, name in chunk]
                sink.send(emitted_keys(self.topic, markers), [partition for partition, _ in chunk])
                sink.commit()
        except (Aborted, InDoubt):
            sink.open(OPEN_SECONDS)  # It settles the transaction, and the log then shows how.


def subject_keys(runtime: Runtime, engine: Engine, *, acts: bool) -> list[SubjectKeys]:
    """Returns the erased subjects' keys in each key topic that the plan encrypts with."""
    topics = sorted(use.topic for use in engine.plan.pipeline.key_uses if use.encrypts)
    return [SubjectKeys(runtime, engine, topic, acts=acts) for topic in topics]


class EncryptedRecords:
    """Finds which matching records of an output are erased by destroying encryption keys.

    A record from before the field_encryptor was added holds plain values, and is not.
    """

    def __init__(self, engine: Engine, keys: Sequence[SubjectKeys], stated_as: set[str]) -> None:
        self.erased = 0  # The matching records that the destroyed keys account for.
        self.cleared = 0  # The records that only their keys show to be somebody else's.
        self.readable_fields: set[str] = set()
        self._topic, self._read, self._keys = min(stated_as), engine.codecs.read_output, keys
        self._case_sensitive = case_sensitive = engine.plan.pipeline.case_sensitive
        branches = [
            output_branch for output_branch in engine.plan.branches if output_branch.output.topic in stated_as
        ]
        self._json_texts = JsonTexts.written_by(branches, case_sensitive)
        self._places = [
            path.folded(case_sensitive)
            for output_branch in branches
            for path in ciphertext_places(output_branch, case_sensitive)
        ]
        self._patterns = [patterns for branch in branches for patterns in ciphertext_patterns(branch)]
        self._sees_all_plain_values = not any(map(may_overlook_plain_values, branches))
        usable = [topic_keys.topic for topic_keys in keys if topic_keys.serves_every_rule]
        self._has_only_subject_rules = all(
            any(rule in subject_rules(branch, key_topic, case_sensitive) for key_topic in usable)
            for branch in branches
            for rule in delete_rules(branch)
        )
        # With a buyer and a seller, say, a key does not show which of them a rule would have found.
        self._has_one_subject = all(
            len({subject for *_, subject in encryptors(output_branch)}) <= 1 for output_branch in branches
        )

    @property
    def has_found_keys(self) -> bool:
        return any(keys.ids for keys in self._keys)

    def review(self, batch: Batch, results: list[RuleResult]) -> dict[int, set[str]]:
        """Returns the rows that destroyed keys erase, with their subjects.

        Where the rules could not judge a row, its ciphertexts' key ids settle its entry in `results`.
        """
        rows = {}
        for row, result in enumerate(results) if self._places or self._patterns else ():
            if result is RuleResult.CLEAN:
                continue
            try:
                value = self._read(self._topic, batch.values[row] or b"", batch.headers[row])
            except RecordError:
                continue
            value = self._json_texts.parse(value)
            readable: set[str] = set()
            places = [*self._places, *(self._matched_places(value, ()) if self._patterns else ())]
            found = [as_ciphertext(encrypted) for encrypted in self._encrypted(value, places, (), readable)]
            if None in found or not isinstance(value, dict):
                continue
            ids = [ciphertext.key_id for ciphertext in found if ciphertext]
            subjects = {keys.ids[id] for keys in self._keys for id in ids if id in keys.ids}
            is_erased, is_telling = bool(subjects), bool(found) and self._has_one_subject
            if result is RuleResult.UNKNOWN and is_telling and (is_erased or self._has_only_subject_rules):
                results[row] = RuleResult.MATCHES if is_erased else RuleResult.CLEAN
                self.cleared += not is_erased
            if results[row] in (RuleResult.MATCHES, RuleResult.MAY_BE_REPLACED) and (
                is_erased or (not found and self._has_only_subject_rules and self._sees_all_plain_values)
            ):
                self.erased += 1
                rows[row] = subjects
                self.readable_fields.update(
                    islice(readable, max(0, MOST_FIELDS_NAMED - len(self.readable_fields)))
                )
                if batch.keys[row] is not None:
                    self.readable_fields.add("_kafka.key")
                if batch.headers[row]:
                    self.readable_fields.add("_kafka.headers")
        return rows

    def _matched_places(self, node: Value, names: tuple[str, ...]) -> Iterator[tuple[Part, ...]]:
        """The fields that an encryptor's patterns match, and the ciphertexts that have other names since."""
        if names and (as_ciphertext(node) or any(patterns.matches(names[-1]) for patterns in self._patterns)):
            yield FieldPath(names).folded(self._case_sensitive)
        elif isinstance(node, list):
            for element in node:
                yield from self._matched_places(element, names)
        elif isinstance(node, dict):
            for name, value in node.items():
                yield from self._matched_places(value, (*names, name))

    def _is_destroyed(self, key_id: bytes) -> bool:
        return any(key_id in topic_keys.ids for topic_keys in self._keys)

    def _encrypted(
        self, node: Value, places: list[tuple[Part, ...]], path: tuple[str, ...], readable: set[str]
    ) -> Iterator[Value]:
        """The values that should be ciphertexts. The fields that stay readable go into `readable`."""
        if () in places:
            if node not in (None, ""):  # Empty text is what Protobuf reads for a field that is not there.
                yield node
                if not ((ciphertext := as_ciphertext(node)) and self._is_destroyed(ciphertext.key_id)):
                    readable.add(str(FieldPath(path)))
        elif places and isinstance(node, list):
            for index, element in enumerate(node):
                inside = [
                    place[1:] if place[0] == index else place
                    for place in places
                    if place[0] == index or isinstance(place[0], str)
                ]
                yield from self._encrypted(element, inside, path, readable)
        elif places and isinstance(node, dict):
            for name, value in node.items():
                [folded] = FieldPath((name,)).folded(self._case_sensitive)
                matching = [place for place in places if place[0] in (folded, EVERY_FIELD)]
                # A name that `*` stands for may itself be somebody's id.
                shown = EVERY_FIELD if any(place[0] == EVERY_FIELD for place in matching) else name
                yield from self._encrypted(value, [place[1:] for place in matching], (*path, shown), readable)
        elif node is not None:
            readable.add(str(FieldPath(path)))
