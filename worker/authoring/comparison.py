"""`explain --diff`: lists what a new version of a pipeline lets out that the old one did not.

Where it cannot be shown that a change lets out no more, as with a rewritten condition, it is listed too.
"""

from collections.abc import Iterator

from worker.authoring.field_comparison import FieldComparison, compact
from worker.authoring.requests import sent_more
from worker.config.outputs import OTHERWISE, HeaderSelection, Output
from worker.operations.conditional import Conditional
from worker.operations.effects import ValueList, Verdict
from worker.operations.operation import Operation
from worker.operations.spreads import Merging
from worker.planning.plan import Branch, Plan
from worker.records.paths import FieldPath
from worker.schemas.model import Schema


def more_exposed(new: Plan, old: Plan, schema: Schema | None) -> list[str]:
    """Returns a line for each change that lets out more. `schema` is the input's, if it is known."""
    lines = list(_whole_pipeline(new, old))
    for branch in new.branches:
        topic = branch.output.topic
        earlier = [old_branch for old_branch in old.branches if old_branch.output.topic == topic]
        # Of several outputs to one topic, it is enough that one let out as much.
        changes = [[*_one_output(new, branch, old, old_branch, schema)] for old_branch in earlier]
        found = (
            min(changes, key=len)
            if changes
            else ["this output is new", *FieldComparison(branch, None, schema).changes()]
        )
        lines += [f"{topic}: {line}" for line in found]
    return list(dict.fromkeys([*lines, *sent_more(new, old, schema)]))


def _whole_pipeline(new_plan: Plan, old_plan: Plan) -> Iterator[str]:
    new, old = new_plan.pipeline, old_plan.pipeline
    for topic in new.input.topics:
        if not old.topic_names.is_input(topic):
            yield f"the records of {topic} are read now"
    if new.input.pattern and new.input.pattern != old.input.pattern:
        yield f"the records of {new.input.title} are read now"
    elif new.input.pattern:
        for topic in filter(new.topic_names.is_input, sorted(old.topic_names.own)):
            yield f"the records of {topic} are read now"
    if new.input.root != old.input.root:
        yield "input.root has changed, so every rule names other fields than before"
    if new.case_sensitive and not old.case_sensitive:
        yield "names are case-sensitive now, so a rule misses a field that is spelled in another case"
    if (letters := new.dead_letter) and letters.include_record and letters != old.dead_letter:
        yield f"{letters.topic}: a failed record now goes there whole"


def _one_output(
    new_plan: Plan, new: Branch, old_plan: Plan, old: Branch, schema: Schema | None
) -> Iterator[str]:
    yield from FieldComparison(new, old, schema).changes()
    yield from _objects(new, old, new_plan.pipeline.case_sensitive)
    yield from _headers(new.output, old.output)
    conditions = _conditions(new_plan, new)
    for condition in _conditions(old_plan, old):
        if not any(_stops_as_many(new_condition, condition) for new_condition in conditions):
            text = condition if isinstance(condition, str) else f"delete by the old list of {condition.field}"
            yield f"records may leave now that this held back: {text}"
    yield from _partly_hidden(new, old)
    yield from _erasure(new, old)
    if (scope := new.output.hash_scope) != old.output.hash_scope and _is_keyed(new):
        others = [
            branch.output.topic
            for branch in new_plan.branches
            if branch is not new and branch.output.hash_scope == scope
        ]
        if others or scope is None:
            others = others or ["any output without a hash_scope"]
            yield f"its pseudonyms can now be joined with those of {', '.join(others)}"


def _partly_hidden(new: Branch, old: Branch) -> Iterator[str]:
    """Each operation that has gone or changed, and that kept values out of only some records.

    Those values could leave before as well, so a comparison of the fields does not show it.
    """
    kept = set(map(_work_and_condition, new.chain))
    for operation in old.chain:
        effects, (work, when) = operation.effects, _work_and_condition(operation)
        overwrites = isinstance(effects.spread, Merging) and effects.spread.overwrites
        is_partial = overwrites or (when and (effects.targets or effects.removal))
        if is_partial and kept.isdisjoint([(work, when), (work, None)]):
            yield f"values may leave now that this took out of some records: {work}" + (
                f", when {when}" if when else ""
            )


def _work_and_condition(operation: Operation) -> tuple[str, str | None]:
    if isinstance(operation, Conditional):
        return operation.inner.text, operation.when.expression.text
    return operation.text, None


def _objects(new: Branch, old: Branch, case_sensitive: bool) -> Iterator[str]:
    """Yields a line for each field that was kept only as a plain value, and may now be an object."""
    still_plain = _plain_fields(new)
    for path in _plain_fields(old):
        is_gone = any(operation.effects.discards(path, case_sensitive) for operation in new.chain)
        if not is_gone and not any(plain.covers(path, case_sensitive) for plain in still_plain):
            yield f"{path} may leave now as an object"


def _plain_fields(branch: Branch) -> list[FieldPath]:
    removals = [operation.effects.removal for operation in branch.chain if not operation.effects.when]
    return [path for removal in removals if removal for path in removal.plain]


def _headers(new: Output, old: Output) -> Iterator[str]:
    (new_is_open, new_names), (old_is_open, old_names) = _header_rule(new), _header_rule(old)
    if new_is_open and not old_is_open:
        yield "the headers leave now"
        return
    if new_is_open:
        added = old_names - new_names
    else:
        added = new_names & old_names if old_is_open else new_names - old_names
    yield from (f"header {name} leaves now" for name in sorted(added))


def _header_rule(output: Output) -> tuple[bool, set[str]]:
    """Whether headers pass unless they are listed, and those that are listed."""
    if isinstance(rule := output.headers, HeaderSelection):
        return rule.keeps_unlisted, {name.lower() for name in rule.listed}
    return rule == "keep", set()


def _conditions(plan: Plan, branch: Branch) -> list[str | ValueList]:
    conditions = [part for operation in branch.chain for part in _parts(operation)]
    if branch.output.when == OTHERWISE:
        whens = [
            sibling.output.when for sibling in plan.branches if sibling.output.when not in (None, OTHERWISE)
        ]
        conditions += [f"not ({when})" for when in whens]
    return conditions


def _parts(operation: Operation) -> list[str | ValueList]:
    effects = operation.effects
    if effects.listed and not effects.when:
        return [effects.listed]
    if effects.condition and effects.stops is not Verdict.DELETED:
        return [part.expression.text for part in effects.condition.conjuncts()]
    return [] if effects.stops in (None, Verdict.SKIPPED) else [operation.text]


def _stops_as_many(new: str | ValueList, old: str | ValueList) -> bool:
    if isinstance(new, str) or isinstance(old, str):
        return isinstance(new, str) and isinstance(old, str) and compact(new) == compact(old)
    return (
        new.field == old.field
        and new.is_exact <= old.is_exact
        and _origin(new) == _origin(old)
        and (old.table is not None or all(map(new.texts.__contains__, old.texts)))
    )


def _origin(listed: ValueList) -> tuple[object, ...] | None:
    """Identifies a list's source. A file goes by its name, since the old pipeline may lie elsewhere."""
    source = None if listed.table is None else listed.table.source
    return (source.name, source.file is None, source.key_format) if source else None


def _erasure(new: Branch, old: Branch) -> Iterator[str]:
    if new.passes_tombstones and not old.passes_tombstones and new.route.has_conditions and not new.compacted:
        yield "tombstones leave now, and show the keys of records that it does not get"
    if new.output.tombstones == "none" != old.output.tombstones and new.output.compacted is not False:
        yield "tombstones no longer go there, so erased records stay"
    if new.output.unmatched == "ignore" and old.output.unmatched == "erase":
        yield "the earlier version of a record that stops passing now stays"


def _is_keyed(branch: Branch) -> bool:
    in_steps = any(operation.effects.needs_secret for operation in branch.chain)
    return in_steps or any(formula.expression.needs_secret for formula in branch.formulas)
