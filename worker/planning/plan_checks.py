"""Finds the mistakes that show in a plan, such as a rule on a field that an earlier step has removed."""

import re
from collections.abc import Iterable, Iterator, Sequence

from worker.config.spec import Input
from worker.formats.catalog import FORMATS
from worker.operations.effects import Effects, JsonText, Verdict
from worker.operations.operation import Operation
from worker.operations.spreads import Merging
from worker.planning.field_flow import last_writes, moved_from, needed_for
from worker.planning.overwritten_rules import overwritten_rules
from worker.planning.plan import Branch, Plan
from worker.records.paths import FieldPath

_NEEDING_FIELDS = ("avro", "protobuf", "connect-json")  # JSON Schema can allow any object.
_DIGEST = re.compile("[0-9a-f]{32,}")


def blind_rules(
    branch: Branch, case_sensitive: bool, source: Input
) -> Iterator[tuple[Operation | None, str]]:
    """Each rule that looks for a field where a step above has left none. None stands for the output."""
    changes: list[Operation] = []  # The operations so far that change a record.
    if source.root is not None:
        yield from _beside_root(branch.chain, FieldPath((source.root,)), source.format)
    for operation in branch.chain:
        effects = operation.effects
        # To remove or overwrite what is gone does no harm, unless it lives on under another name.
        named = (
            *(effects.removal.names if effects.removal else ()),
            *(() if effects.creates else effects.writes),
        )
        for path in dict.fromkeys((*effects.sources, *named)):
            if problem := _why_gone(
                path,
                changes,
                case_sensitive,
                is_read=path in effects.sources,
                is_input=path in effects.inputs,
            ):
                yield operation, f"{operation.step} looks for {path}, but {problem}"
        if effects.unwraps:
            yield from _outside_rules(operation, branch.chain[: branch.chain.index(operation)])
        if effects.multiplies or effects.decryption:
            yield from _early_rules(operation, branch.chain[: branch.chain.index(operation)])
        yield from overwritten_rules(operation, branch.chain, case_sensitive)
        if (
            effects.unwraps
            and effects.envelope
            and branch.erases
            and not (branch.passes_tombstones or branch.aggregate)
        ):
            yield from _lost_deletes(operation, branch)
        for path in _compared_with_plain_values(effects):
            if hashing := _hashed_by(path, changes):
                problem = f"{hashing.step} has hashed it; move this step above that one"
                yield operation, f"{operation.step} compares {path} with plain values, but {problem}"
        for path in effects.reads if effects.stops is Verdict.DELETED else ():
            if encrypting := _encrypted_by(path, changes):
                problem = f"{encrypting.step} has encrypted it; move this step above that one"
                yield operation, f"{operation.step} looks at {path}, but {problem}"
        if effects.targets or effects.removal:
            changes.append(operation)
    for path in branch.reads:
        if problem := _why_gone(path, changes, case_sensitive, is_read=True, is_input=True):
            yield None, f"output {branch.output.topic!r} reads {path} after its steps, but {problem}"


def shapeless_record(branch: Branch) -> Iterator[str]:
    """Refuses an output that must derive a schema for a record which is parsed text, as MongoDB's are."""
    output, unwraps = branch.output, [operation for operation in branch.chain if operation.effects.unwraps]
    if output.schema_file or output.format not in _NEEDING_FIELDS or not unwraps:
        return
    above = branch.chain[: branch.chain.index(unwraps[-1])]
    for parsing, path in last_writes(unwraps[-1].effects.moves[0].old, above):
        if parsing.effects.encoding is not JsonText.PARSES or not path.lies_in(parsing.effects.writes[0]):
            continue
        yield (
            f"output {output.topic!r} is {output.format}, but its record is what {parsing.step} has parsed, "
            "which has no schema; add format: json to the output, or give it a schema: FILE"
        )


def keys_from_events(branch: Branch) -> Iterator[str]:
    """Refuses a compacted output whose key comes from a change event, which has no old key."""
    if branch.erases and branch.change_events and branch.key and branch.key.input_reads:
        yield (
            f"output {branch.output.topic!r} is compacted, and its key reads _input, so a row that moves "
            "would keep its old key; compute the key from the row's fields or from _kafka.key"
        )


def topic_mistakes(branch: Branch) -> Iterator[str]:
    """Refuses a computed topic that a key's tombstone or next version could not be sure to reach."""
    name = f"output {branch.output.topic}"
    if branch.compacted and not branch.keeps_keys_together:
        yield (
            f"{name} is compacted, so a row that moved to another topic would stay behind in its old one; "
            "compute the topic from _kafka.key and _kafka.topic alone, or use topics that are not compacted"
        )
    elif branch.topic and branch.topic.needs_value and branch.output.tombstones == "all":
        yield (
            f"the topic of {name} reads the value, which the input's tombstones do not have; "
            "write tombstones: deletes or tombstones: none"
        )


def shared_keys(branch: Branch) -> Iterator[str]:
    """Refuses a compacted output in which, unasked, the records of one message would replace each other."""
    if branch.compacted and "key" not in branch.output.model_fields_set:
        for operation in [operation for operation in branch.chain if operation.effects.multiplies][:1]:
            yield (
                f"output {branch.output.topic!r} is compacted, and the records that {operation.step} makes "
                "share their message's key, so only the last would stay; add key: {expression: …} to give "
                "each its own, or key: keep"
            )


def _encrypted_by(path: FieldPath, above: Sequence[Operation]) -> Operation | None:
    """The operation that has made the field a ciphertext, which is another text in every record."""
    return next((operation for operation, _ in last_writes(path, above) if operation.effects.subject), None)


def _hashed_by(path: FieldPath, above: Sequence[Operation]) -> Operation | None:
    for operation, written in last_writes(path, above):
        if operation.effects.digest and operation.effects.writes_all_of(written):
            return operation
    return None


def key_topic_mistakes(plan: Plan) -> Iterator[tuple[Operation, str]]:
    pipeline, scopes = plan.pipeline, dict[str, str | None]()
    others = [
        *pipeline.input.topics,
        *(written.topic for written in (*pipeline.outputs, pipeline.dead_letter) if written),
    ]
    for branch in plan.branches:
        output = branch.output
        for path in branch.key.reads if branch.key else ():
            if encrypting := _encrypted_by(path, branch.chain):
                problem = (
                    f"the key of output {output.topic!r} reads {path}, whose ciphertext differs each time"
                )
                yield encrypting, f"{problem}; copy its pseudonym() to another field first, and use that"
        for operation in branch.chain:
            table = listed.table if (listed := operation.effects.listed) else None
            if table is not None and table.name in others and not table.source.file:
                problem = f"{table.name!r} also holds records, each of whose keys would be erased"
                yield operation, f"{problem}; give the requests a topic of their own"
            if not (cipher := operation.effects.cipher):
                continue
            use = cipher.keys
            if use.topic in others:
                yield operation, f"{use.topic!r} also holds records; give the keys a topic of their own"
            if use.encrypts and scopes.setdefault(use.topic, output.hash_scope) != output.hash_scope:
                yield (
                    operation,
                    f"outputs that differ in hash_scope share the keys in {use.topic!r}, whose ids would "
                    "join their records; give each output its own field_encryptor and its own topic of keys",
                )


def _why_gone(
    path: FieldPath, above: Sequence[Operation], case_sensitive: bool, *, is_read: bool, is_input: bool
) -> str | None:
    """Says why a field is gone, if it is. `is_input` means that a value or a decision depends on it."""
    is_parsed = False
    for operation in reversed(above) if path.parts else ():  # The record itself is never gone.
        effects = operation.effects
        if effects.unwraps:
            return _in_envelope(path, operation, case_sensitive, is_input)
        if effects.encoding is JsonText.PARSES and path.lies_in(effects.writes[0]):
            is_parsed = True
        is_text = effects.encoding is JsonText.WRITES and not (is_parsed or effects.when)
        if is_text and _lies_within(path, effects.writes[0]):
            return f"{operation.step} has made {effects.writes[0]} text; move the rule above that step"
        if problem := _merged_away(path, operation, case_sensitive):
            return problem
        if moved_from(path, effects) or (effects.creates and effects.computes(path)):
            return None
        if effects.when:
            continue  # Some records still have the field.
        for move in () if effects.spread else effects.moves:
            if move.old.covers(path, case_sensitive):
                is_exact = move.old.covers(path, True)
                twin = "" if is_exact else ", or case_sensitive: true if it is another field"
                return f"{operation.step} has renamed it; write {move.after(path)[0]}{twin}"
        if not (removal := effects.removal):
            continue
        # A regex is taken to match the record's spelling of a name if it matches the file's.
        if removal.discards(path, case_sensitive) or (not removal.keeps and removal.matches_path(path)):
            problem = f"{operation.step} has removed it; read it above that step, or remove it later"
            return problem if is_read else None
    return None


def _merged_away(path: FieldPath, operation: Operation, case_sensitive: bool) -> str | None:
    move = operation.effects.spread
    if not isinstance(move, Merging) or operation.effects.when or path.is_quoted:
        return None
    if not move.old.covers(path, case_sensitive):
        return None
    cure = f"write {moved[0]}" if (moved := move.after(path)) else "name them"
    literally = f"or write {path.quoted()} if one of them has that name"
    return f"{operation.step} has put the fields of {move.old} in its place; {cure}, {literally}"


def _lies_within(path: FieldPath, holder: FieldPath) -> bool:
    return len(path.parts) > len(holder.parts) and holder.covers(path, case_sensitive=False)


def _in_envelope(path: FieldPath, unwrap: Operation, case_sensitive: bool, is_input: bool) -> str | None:
    """Why a path below an unwrap seems to start from the envelope."""
    if path.is_quoted:
        return None
    literally = f"or {path.quoted()} if the new record has that field"
    for old, _ in unwrap.effects.moves:
        if old.covers(path, case_sensitive) and (rest := path.parts[len(old.parts) :]):
            return f"{unwrap.step} has made {old} the record; write {FieldPath(rest)}, {literally}"
    is_envelopes = path.names[0].lower() in map(str.lower, _envelope_names(unwrap)) and (
        is_input or path.names[1:]
    )
    if is_envelopes or path in unwrap.effects.uses:
        return f"{unwrap.step} has taken the envelope off; move the rule above that step, {literally}"
    return None


def _envelope_names(unwrap: Operation) -> tuple[str, ...]:
    return unwrap.effects.envelope.names if unwrap.effects.envelope else ()


def _outside_rules(unwrap: Operation, above: Sequence[Operation]) -> Iterator[tuple[Operation, str]]:
    """Each rule above an unwrap that hides or erases by a field which only the new record can have."""
    moves, envelope = unwrap.effects.moves, _envelope_names(unwrap)
    inner = moves[0].old
    for position, operation in enumerate(above):
        effects = operation.effects
        known = [move.old for move in moves] + [FieldPath((name,)) for name in envelope]
        known += [path for neighbour in above[:position] for path in neighbour.effects.targets]
        known += [path for neighbour in above[position + 1 :] for path in neighbour.effects.sources]
        if effects.stops is Verdict.DELETED:
            named = effects.reads if envelope else ()  # Any other envelope may have any field.
        else:
            named = () if any(map(inner.overlaps, effects.targets)) else effects.hides
        for path in dict.fromkeys(named):
            if path.parts and not path.is_quoted and not any(map(path.overlaps, known)):
                yield (
                    operation,
                    f"{operation.step} looks for {path} in the envelope that {unwrap.step} takes off; "
                    f"move it below that step, or write {path.quoted()} if the envelope's field is meant",
                )


def _beside_root(chain: Sequence[Operation], root: FieldPath, format: str) -> Iterator[tuple[Operation, str]]:
    """Each rule that hides or erases by a field beside the only one that a record has."""
    known = [root]
    for operation in chain:
        effects = operation.effects
        erases = effects.stops is Verdict.DELETED and effects.is_rule
        for path in dict.fromkeys(effects.reads if erases else effects.hides):
            if not any(map(path.overlaps, (*known, *(effects.targets if effects.creates else ())))):
                problem = f"input.root has put the whole value in {root}; write {root}.{path}"
                if FORMATS[format].is_plain:
                    problem = (
                        f"the input is {format}, which is all in {root}; take the field out of that first"
                    )
                yield operation, f"{operation.step} looks for {path}, but {problem}"
        known += effects.targets


def _compared_with_plain_values(effects: Effects) -> Iterator[FieldPath]:
    """The fields in which a delete looks for values that are not digests."""

    def are_plain(texts: Iterable[str]) -> bool:
        return not any(map(_DIGEST.fullmatch, texts))

    if (listed := effects.listed) and (listed.table is not None or are_plain(listed.texts)):
        yield listed.field
    if (condition := effects.condition) and effects.stops is Verdict.DELETED:
        for names, texts in condition.expression.compared_texts().items():
            if texts and names in condition.fields and are_plain(texts):
                yield condition.fields[names]


def _early_rules(opening: Operation, above: Sequence[Operation]) -> Iterator[tuple[Operation, str]]:
    """Each rule that hides or erases by a field which only a later explode or decryption brings to light."""
    made = [*opening.effects.writes, *(new for old, new in opening.effects.moves if not old.overlaps(new))]
    for operation in reversed(above):
        effects, erases = operation.effects, operation.effects.stops is Verdict.DELETED
        for path in dict.fromkeys(effects.reads if erases else effects.hides):
            # To hide all of a ciphertext, or to clear the place for an element, does what it says.
            places = [place for place in made if erases or len(path.names) > len(place.names)]
            if not path.is_quoted and any(map(path.lies_in, places)):
                yield (
                    operation,
                    f"{operation.step} looks for {path}, which gets its value only in {opening.step}; move "
                    f"it below that step, or write {path.quoted()} if the earlier value is meant",
                )
        made = [
            place for place in made if not (effects.subject and any(map(place.overlaps, effects.targets)))
        ]


def _lost_deletes(unwrap: Operation, branch: Branch) -> Iterator[tuple[Operation, str]]:
    """Each condition that stops a delete event for lack of a new row, where nothing else erases the row."""
    row = unwrap.effects.moves[0].old
    for operation in branch.chain[: branch.chain.index(unwrap)]:
        reads = operation.effects.reads
        drops = operation.effects.stops is Verdict.DROPPED and branch.output.unmatched != "erase"
        if drops and reads and all(path.lies_in(row) for path in reads):
            yield (
                operation,
                f"{operation.step} reads {row}, which a delete event lacks, so no row would be erased from "
                f"{branch.output.topic!r}; move it below {unwrap.step}",
            )


def unmatched_mistakes(branch: Branch) -> Iterator[str]:
    output, name = branch.output, f"output {branch.output.topic!r}"
    if not branch.is_selective:
        return
    if output.unmatched is None:
        yield (
            f"{name} is compacted and lies below a condition, so a record that stops passing would leave its "
            "earlier version there; add unmatched: erase to take that out, or unmatched: ignore to leave it"
        )
    elif output.unmatched == "erase":
        if output.tombstones == "none":
            yield f"{name} needs tombstones for unmatched: erase; write tombstones: deletes"
        for operation in needed_for(branch.key.reads if branch.key else (), branch.chain):
            if operation.effects.stops is Verdict.DROPPED:
                yield (
                    f"the key of {name} comes from {operation.step}, so a record which that drops has no "
                    "key to erase; compute the key from other fields, or write unmatched: ignore"
                )
