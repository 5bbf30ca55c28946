"""Finds the sensitive fields that an output lets out without hiding them."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from worker.authoring.contents import MOST_FIELDS, Contents, names_in
from worker.authoring.hidden import Names
from worker.authoring.sensitive import SensitiveFields, sensitive_kind
from worker.planning.lineage import Traced, lineage, traced_leaves
from worker.planning.outline import NamedFields
from worker.planning.plan import Branch, Plan
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
from worker.schemas.model import Schema
from worker.sql.treatment import COMPUTED


class SensitiveLeaks:
    """Finds leaks by names and schemas, and so also a field that was null in every sample."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        # For each input topic and schema, the samples' fields that have a sensitive name.
        self._seen: dict[tuple[str, Schema | None], dict[FieldPath, None]] = defaultdict(dict)

    def see(self, topic: str, schema: Schema | None, record: Contents) -> None:
        paths = self._seen[topic, schema]
        for place, names in record.names.items() if len(paths) < MOST_FIELDS else ():
            for name in filter(sensitive_kind, names):
                paths[FieldPath((*names_in(place), name))] = None

    def findings(self, is_allowed: Callable[[Names], bool]) -> Iterator[str]:
        for (topic, schema), paths in self._seen.items():
            for branch in self._plan.branches:
                if branch.route.may_take(topic):
                    for text in _leaks(branch, schema, list(paths), is_allowed):
                        yield f"{branch.output.topic}: {text}"


def _leaks(
    branch: Branch, schema: Schema | None, seen: list[FieldPath], is_allowed: Callable[[Names], bool]
) -> Iterator[str]:
    named = NamedFields([branch])
    outline = named.input_outline(schema)
    outline.add_all(seen)
    example = outline.make_example(Traced.input)
    in_input, in_tables = SensitiveFields([schema]), SensitiveFields()
    try:
        traced = lineage(branch, named, example)
    except RecordError:
        for path, _ in traced_leaves(example):
            if (found := in_input.find(path)) and not is_allowed(path.names):
                yield f"{found[0]} may leave, since the steps could not be followed, and {found[1]}"
        return
    for place, leaf in (traced.fields | traced.message).items():
        for source, exposure in leaf.sources.items() if isinstance(leaf, Traced) else ():
            path = FieldPath(source.path.parts + source.inner)
            if exposure.treatment > COMPUTED or is_allowed(path.names) or is_allowed(place.names):
                continue
            if found := (in_tables if source.table else in_input).find(path):
                field, why = found
                where = "" if place.lies_in(field) else f" in {place}"
                yield f"{source._replace(path=field, inner=())} leaves{where}, and {why}"
