"""Applies one output's delete rules to its published records: directly, or else by way of the input."""

from contextlib import suppress

from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME, Message

from worker.engine.batch import Batch
from worker.engine.engine import Engine
from worker.engine.scope import MessageScope
from worker.jobs.digest_history import DigestHistory
from worker.jobs.purge.digest_evidence import DigestEvidence
from worker.jobs.purge.fields import has_field, has_message_field, message_fields, values_at
from worker.jobs.purge.input_index import InputIndex, RuleResult
from worker.jobs.purge.known_fields import KnownFields
from worker.jobs.purge.readable import ReadableSubjects
from worker.planning.field_flow import input_paths
from worker.planning.json_texts import JsonTexts
from worker.planning.output_delete_rules import Published, published_test, rules_to_judge
from worker.planning.subjects import hashed_subject_rules
from worker.records.errors import RecordError
from worker.records.values import Record


class RuleMatcher:
    def __init__(
        self,
        engine: Engine,
        index: InputIndex,
        readable: ReadableSubjects,
        history: DigestHistory,
        topic: str,
        stated_as: set[str],
    ) -> None:
        self.readable = readable
        self.topic = topic
        self._stated_as = sorted(stated_as)
        self.input = index
        self._codecs = engine.codecs
        pipeline = engine.plan.pipeline
        self._case_sensitive = pipeline.case_sensitive
        branches = [
            output_branch for output_branch in engine.plan.branches if output_branch.output.topic in stated_as
        ]
        self._json_texts = JsonTexts.written_by(branches, self._case_sensitive)
        self._restamps = any(output_branch.output.timestamp != "keep" for output_branch in branches)
        checks, aliases = engine.plan.miss_checks, engine.codecs.latest_aliases.names
        # Where outputs share a topic, a record does not show which of them wrote it.
        rules = [
            (
                branch,
                rule,
                published_test(rule, branch, pipeline, checks.get(rule), aliases)
                if len(branches) == 1
                else None,
            )
            for branch in branches
            for rule in rules_to_judge(branch)
        ]
        self._tests = [test for *_, test in rules if test]
        self._needs_input = len(self._tests) < len(rules)
        # Under `value`, a record without the rule's field passes. Under `values_from` it fails.
        self._lenient_rules = [
            (branch, rule, listed.texts)
            for branch, rule, _ in rules
            if (listed := rule.effects.listed) and listed.table is None and not listed.is_of_key
        ]
        self._lenient_values = frozenset(text for *_, texts in self._lenient_rules for text in texts)
        self._tests += [
            test
            for previous in (engine.previous if len(branches) == 1 else ())
            for branch in previous.plan.branches
            if branch.output.topic in stated_as
            for rule in rules_to_judge(branch)
            if (test := published_test(rule, branch, pipeline, None, aliases)) and test.method == "digest"
        ]
        # The headers and keys' fields that the rules read, and no published record has had yet.
        self._unseen_in_message = {
            (rule.step, names) for _, rule, _ in rules for names in message_fields(rule)
        }
        self._is_exact = all(test and test.is_exact for *_, test in rules)
        self.methods = {test.method if test else "input" for *_, test in rules}
        # The rules' fields that no published record has had yet, and their places in the output and input.
        self._unseen = {
            (rule.step, path): (
                test and test.places[path],
                input_paths(path, branch.chain[: branch.chain.index(rule)]),
            )
            for branch, rule, test in rules
            for path in rule.effects.reads
        }
        self._fields: dict[tuple[str, object], str] = {
            **{field: f"{field[1]} as {published}" for field, (published, _) in self._unseen.items()},
            **{field: ".".join(("_kafka", *field[1])) for field in self._unseen_in_message},
        }
        self._places = [path for *_, test in rules if test for path in test.places.values()]
        self._digests = [
            path for *_, test in rules if test and test.method == "digest" for path in test.places.values()
        ]
        self._has_digest_in_key = any(test.has_digest_in_key for test in self._tests)
        self._judged = self._unconfirmed = 0
        self._has_keyed_key = all(branch.key and branch.key.expression.needs_secret for branch in branches)
        subjects = {
            rule for branch in branches for rule in hashed_subject_rules(branch, self._case_sensitive)
        }
        self.has_hashed_subject = bool(subjects)
        hashed = [
            (branch, rule)
            for branch, rule, test in rules
            if rule in subjects or (test and test.method == "digest")
        ]
        plans = [under.plan for under in (engine, *engine.previous)]
        self.digests = DigestEvidence(index, hashed, history, plans, self._case_sensitive)

    def findings(self, records: list[Message], batch: Batch) -> list[RuleResult]:
        return [
            RuleResult.CLEAN if batch.values[row] is None else self._finding(record, batch, row)
            for row, record in enumerate(records)
        ]

    def subjects(self, record: Message, batch: Batch, row: int) -> set[str]:
        """The listed values that a matching record is about, as far as that shows."""
        value = self._value(batch, row) if self._tests else None
        shown: set[str] = set()
        for test in self._tests if value is not None else ():
            with suppress(RecordError):
                shown.update(test.subjects(self._published(value or {}, batch, row)))
        return shown or self.input.subjects(record)

    def blind_spots(self, known: KnownFields) -> list[str]:
        """Lists why records that seemed clean may match all the same, and adds what it learns to `known`."""
        if not self._judged:
            return []
        problems = []
        # A field that only the input has is merely rare, provided that the input accounts for the output.
        trusts_input = not self._unconfirmed or self.input.is_whole
        doubted = set()
        for step, names in sorted(self._unseen_in_message):
            if (name := self._fields[step, names]) not in known and not self.input.has_message_field(names):
                doubted.add(name)
                problems.append(f"{name} is in no record, so {step} cannot match it; check its spelling")
        for (step, path), (published, in_input) in self._unseen.items():
            if (name := self._fields[step, path]) in known:
                continue
            before = len(problems)
            if published and not trusts_input:
                problems.append(
                    f"{step} looks for {published}, which is in no record of {self.topic}; "
                    "give the field the name under which it was published"
                )
            elif in_input and not self.input.has_field(in_input):
                problems.append(
                    f"the field {path} is in no record, so {step} cannot match it; check its spelling"
                )
            doubted.update([name] * (len(problems) - before))
        for name in set(self._fields.values()) - doubted:
            known.add(name)
        return problems

    def _finding(self, record: Message, batch: Batch, row: int) -> RuleResult:
        value = self._value(batch, row) if self._tests else None
        own_result = RuleResult.UNKNOWN if value is None else self._by_value(value, batch, row)
        # An earlier version of the pipeline may have put the field elsewhere.
        is_suspect = (
            own_result is RuleResult.CLEAN
            and not all(has_field(value, path.names, self._case_sensitive) for path in self._places)
            and bool(self.readable.places(batch, row))
        )
        is_settled = self._is_exact and own_result is not RuleResult.UNKNOWN and not is_suspect
        finding = own_result if is_settled else self._by_input(record, own_result)
        if finding is RuleResult.CLEAN and (is_suspect or self._needs_input):
            finding = RuleResult.UNKNOWN if self._has_escaped(record, batch, row) else finding
        has_digest = (self._has_digest_in_key and batch.keys[row] is not None) or any(
            found is not None
            for path in self._digests
            for found in values_at(value, path.names, self._case_sensitive)
        )
        if finding is None:
            finding = RuleResult.UNKNOWN if is_suspect else RuleResult.CLEAN
            if has_digest:
                self.digests.rely_on(record.timestamp()[1])
        if has_digest and not self.digests.is_reproduced:
            has_key = self._has_keyed_key and self.input.gives_key(record)
            self.digests.is_reproduced = has_key or self.input.gives_value(record)
        self._judged += finding is not RuleResult.UNKNOWN
        return finding

    def _has_escaped(self, record: Message, batch: Batch, row: int) -> bool:
        """Whether the record shows a listed value, and its input record may lack that value's fields."""
        shown = self.readable.places(batch, row, self._lenient_values) if self._lenient_values else {}
        return any(
            all(
                self.input.may_lack_field(record, branch, rule, is_restamped=self._is_restamped(record))
                for branch, rule, texts in self._lenient_rules
                if text in texts
            )
            for text in shown
        )

    def _is_restamped(self, record: Message) -> bool:
        return self._restamps or record.timestamp()[0] == TIMESTAMP_LOG_APPEND_TIME

    def _value(self, batch: Batch, row: int) -> Record | None:
        try:
            value = self._codecs.read_output(self._stated_as[0], batch.values[row] or b"", batch.headers[row])
        except RecordError:
            return None
        return self._json_texts.parse(value) if isinstance(value, dict) else None

    def _published(self, value: Record, batch: Batch, row: int) -> Published:
        return Published(batch.keys[row], value, MessageScope(batch, row, self._codecs.untyped))

    def _by_value(self, value: Record, batch: Batch, row: int) -> RuleResult:
        """Judges a published record by what it shows itself, without the input."""
        for field, (published, _) in list(self._unseen.items()):
            if published and has_field(value, published.names, self._case_sensitive):
                del self._unseen[field]
        shown, is_sure = self._published(value, batch, row), not self._needs_input
        for step, names in list(self._unseen_in_message):
            if has_message_field(shown.scope, names, self._case_sensitive):
                self._unseen_in_message.remove((step, names))
        for test in self._tests:
            try:
                if matches := test.test(shown):
                    self.digests.has_match |= test.method == "digest"
                    return RuleResult.MATCHES
            except RecordError:
                matches = None
            is_sure = is_sure and matches is not None
        return RuleResult.CLEAN if is_sure else RuleResult.UNKNOWN

    def _by_input(self, record: Message, own_result: RuleResult) -> RuleResult | None:
        """Judges a record by the input, which overrules the record's own result where it can be sure.

        None if the record seems clean, and the input has nothing to confirm that.
        """
        self.input.catch_up()
        is_restamped = self._is_restamped(record)
        finding = RuleResult.UNKNOWN if is_restamped else self.input.by_timestamp(record)
        if finding is RuleResult.UNKNOWN and (is_restamped or own_result is RuleResult.UNKNOWN):
            finding = self.input.by_key(record, is_restamped=is_restamped)
        if finding is not RuleResult.MATCHES and self.input.may_fail(record, is_restamped=is_restamped):
            return own_result if own_result is RuleResult.MATCHES else RuleResult.UNKNOWN
        if own_result is RuleResult.UNKNOWN or finding not in (
            RuleResult.UNKNOWN,
            RuleResult.MAY_BE_REPLACED,
            own_result,
        ):
            self.methods.add("input")
            return finding
        self._unconfirmed += finding is RuleResult.UNKNOWN
        is_confirmed = (
            own_result is RuleResult.MATCHES or finding is own_result or self.input.gives_value(record)
        )
        return own_result if is_confirmed else None
