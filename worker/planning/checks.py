"""Finds the mistakes that involve several parts of a pipeline file, such as an output that is the input.

The checks read the document itself, not the model, so that they are reported with other mistakes.
"""

from collections.abc import Iterator
from typing import Any

from worker.config.document import DATA_KEYS, EXPRESSION_KEYS, NAMED_EXPRESSIONS, Section
from worker.config.mistakes import Mistake
from worker.config.topic_names import ANY_TOPIC, PLACEHOLDER, WHOLE_NAME, computed_label
from worker.formats.catalog import FORMATS
from worker.operations.formula import Formula
from worker.operations.options import as_list
from worker.processors.catalog import PROCESSORS
from worker.records.paths import FieldPath
from worker.sql.catalog import find
from worker.sql.dialect import Dialect
from worker.sql.errors import ExpressionError
from worker.sql.java.regex import compile_java

RECORDS_WOULD_LEAVE = (
    "dead letters go to the second cluster, so include_record would copy raw records there; "
    "remove it, since replay reads each record from the input"
)


def cross_check(document: Section, second_cluster: bool) -> Iterator[Mistake]:
    outputs = [output for output in as_list(document.get("outputs")) if isinstance(output, Section)]
    yield from _check_pattern(document, outputs)
    yield from _check_topics(document, outputs, second_cluster)
    for output in outputs:
        yield from _check_delivery(document, output)
    yield from _check_timestamps(document, outputs)


def _hiding_function(node: Any, dialect: Dialect) -> str | None:
    """A function that hides a value, anywhere in this part of a document."""
    if isinstance(node, list):
        return next(filter(None, (_hiding_function(item, dialect) for item in node)), None)
    if not isinstance(node, dict):
        return None
    for key, value in node.items():
        named = value.values() if key == NAMED_EXPRESSIONS and isinstance(value, dict) else ()
        for text in [value] if key in EXPRESSION_KEYS else named:
            if (formula := _formula(text, dialect)) and formula.expression.hides:
                return f"{min(name for name in formula.expression.functions if find(name).hides)}()"
    return _hiding_function([value for key, value in node.items() if key not in DATA_KEYS], dialect)


def _check_pattern(document: Section, outputs: list[Section]) -> Iterator[Mistake]:
    if not isinstance(source := document.get("input"), Section):
        return
    pattern = source.get("pattern")
    if pattern is None and "topic" not in source:
        yield Mistake(source.line, "input: 'topic' is missing; add it, or a 'pattern' for many topics")
    elif pattern is not None and "topic" in source:
        yield Mistake(source.lines["pattern"], "input: 'topic' and 'pattern' cannot go together; keep one")
    try:
        groups = compile_java(str(pattern or "")).group_names
    except ExpressionError:
        return  # Validation reports it.
    known = [*groups, WHOLE_NAME]
    for output in outputs:
        for name in PLACEHOLDER.findall(output["topic"]) if isinstance(output.get("topic"), str) else ():
            if name not in known:
                choices = " or ".join(f"{{{group}}}" for group in known)
                problem = f"{_name(output)} has {{{name}}}, which is no group of input.pattern"
                yield Mistake(output.lines["topic"], f"{problem}; add (?<{name}>…) there, or use {choices}")


def _check_topics(document: Section, outputs: list[Section], second_cluster: bool) -> Iterator[Mistake]:
    inputs = [str(topic) for topic in as_list(_within(document, "input").get("topic"))]
    dead_letter = _within(document, "dead_letter")
    if second_cluster and dead_letter.get("include_record") in (True, "true"):
        yield Mistake(dead_letter.lines["include_record"], RECORDS_WOULD_LEAVE)
    for section in (*outputs, dead_letter):
        if section.get("topic") is None:
            continue
        topic, line = str(section["topic"]), section.lines["topic"]
        if (topic in inputs or topic == ANY_TOPIC) and not second_cluster:
            yield Mistake(
                line, f"{topic!r} is also the input, so records would go in circles; use another topic"
            )
        elif section is dead_letter and any(str(output.get("topic")) == topic for output in outputs):
            yield Mistake(line, f"{topic!r} is also an output; give dead letters a topic of their own")


def _check_delivery(document: Section, output: Section) -> Iterator[Mistake]:
    stated = {**document, **output}
    steps = [*as_list(document.get("steps")), *as_list(output.get("steps"))]
    name = _name(output)

    def line_of(key: str) -> int:
        return output.lines.get(key) or document.lines[key]

    kinds = [kind for step in steps if isinstance(step, dict) for kind in step if kind in PROCESSORS]
    hiding = next((kind for kind in kinds if PROCESSORS[kind].hides_values), None)
    computed = {key: stated.get(key) for key in ("key", "headers", "timestamp", "when", "topic")}
    dialect = Dialect(variables=document.environment)
    hiding = hiding or _hiding_function([steps, computed], dialect)
    has_results = any(PROCESSORS[kind].gives_results for kind in kinds)  # They have no key or headers.
    hiding = None if has_results else hiding
    if hiding and "key" not in stated:
        yield Mistake(
            output.line,
            f"{name} lies below a {hiding}, but its key is not stated, and keys often hold what is hidden; "
            "add key: keep, key: drop or key: {expression: pseudonym(_kafka.key)}",
        )
    if hiding and "headers" not in stated:
        yield Mistake(
            output.line,
            f"{name} lies below a {hiding}, but its headers are not stated, and they may hold what is "
            "hidden; add headers: drop, headers: keep or headers: {keep: [names]}",
        )
    key = _formula(_within(stated, "key").get("expression"), dialect)
    if key and key.needs_value and stated.get("tombstones") in (None, "all") and not has_results:
        yield Mistake(
            line_of("key"),
            f"the key of {name} reads the value, which the input's tombstones do not have; "
            "add tombstones: deletes or tombstones: none",
        )
    source = FORMATS.get(str(_within(document, "input").get("format", "json")))
    target = FORMATS.get(str(stated["format"])) if "format" in stated else source
    if source and source.is_plain and "format" not in stated:
        cures = f"add format: json, or format: {source.name} and root: FIELD"
        yield Mistake(output.line, f"the input is {source.title}, so {name} must state its format; {cures}")
    elif target and target.is_plain and "root" not in stated:
        problem = f"{name} is {target.title}, which holds one value"
        yield Mistake(line_of("format"), f"{problem}; add root: FIELD to say which")
    has_no_schema = source is not None and not (source.has_schema or source.is_plain)
    if source and target and target.has_schema and has_no_schema and "schema" not in stated:
        problem = f"{name} is {target.title}, and {source.title} has no schema to derive from"
        yield Mistake(line_of("format"), f"{problem}; add schema: FILE")
    if target and "schema" in output and not target.has_schema:
        others = " or ".join(format.name for format in FORMATS.values() if format.has_schema)
        problem = f"{name} is {target.title}, which takes no schema"
        yield Mistake(line_of("schema"), f"{problem}; add format: {others}, or remove it")
    if stated.get("key") == "drop" and stated.get("compacted") in (True, "true"):
        yield Mistake(line_of("key"), f"{name} is compacted, so it needs keys; keep the key, or map it")


def _check_timestamps(document: Section, outputs: list[Section]) -> Iterator[Mistake]:
    if len({str({**document, **output}.get("hash_scope") or "") for output in outputs}) == 1:
        return
    for output in outputs:
        if "timestamp" not in output and "timestamp" not in document:
            yield Mistake(
                output.line,
                f"the outputs differ in hash_scope, but {_name(output)} does not state its timestamp, and "
                "equal timestamps would join their records; add timestamp: keep, timestamp: now or "
                """timestamp: {expression: "date_trunc('hour', _kafka.timestamp)"}""",
            )


def _name(output: Section) -> str:
    if matches := _within(output, "topic").get("matches"):
        return f"output {computed_label(str(matches))}"
    return f"output {str(output['topic'])!r}" if "topic" in output else "this output"


def _within(section: dict[str, Any], key: str) -> Section:
    inner = section.get(key)
    return inner if isinstance(inner, Section) else Section(1)


def _formula(text: Any, dialect: Dialect) -> Formula | None:
    try:
        return (
            Formula(text, dialect, target=FieldPath(("",)), has_input=True) if isinstance(text, str) else None
        )
    except ExpressionError:
        return None  # Validation reports it.
