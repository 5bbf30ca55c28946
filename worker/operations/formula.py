"""Binds a SQL expression to the record fields and the message parts that its names read."""

from dataclasses import replace
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo, WithJsonSchema

from worker.operations.evaluation import Argument, Evaluation, Start
from worker.operations.options import as_text
from worker.records.paths import EVERY_TOP_FIELD, FieldPath
from worker.sql.dialect import Dialect
from worker.sql.errors import ExpressionError
from worker.sql.expression import Expression

METADATA = ("key", "topic", "partition", "offset", "timestamp", "headers")
# The functions with which people mask a text by hand.
_CUTTING = frozenset(
    {"left", "right", "substr", "substring", "substring_index", "split", "split_part"}
    | {"overlay", "replace", "translate", "regexp_extract", "regexp_replace", "regexp_substr"}
)
# The functions that coarsen a number or a time. Beside any other function, they only tidy a result.
_ROUNDING = frozenset({"round", "bround", "floor", "ceil", "ceiling", "trunc", "date_trunc"})


class Formula:
    """An expression, and the fields and parts of the message that it reads.

    `target` is the field that it computes, which gives `_value` and `_parent` their meaning. Only with
    `has_input` may it read `_input`, the record as it was before any step.
    """

    def __init__(
        self,
        source: str | Expression,
        dialect: Dialect,
        *,
        condition: bool = False,
        target: FieldPath | None = None,
        has_input: bool = False,
    ) -> None:
        self.expression = (
            Expression(source, dialect, condition=condition) if isinstance(source, str) else source
        )
        self._dialect, self._target, self._has_input = dialect, target, has_input
        # The field that each of the expression's references reads, if it reads one.
        self.fields: dict[tuple[str, ...], FieldPath] = {}
        self.metadata: set[str] = set()
        self.key_reads: tuple[FieldPath, ...] = ()  # The fields of the message's key.
        self.input_reads: tuple[FieldPath, ...] = ()  # The fields of `_input`.
        self.header_reads: tuple[FieldPath, ...] = ()
        arguments = [self._argument(names, dialect) for names in self.expression.references]
        self.reads = tuple(self.fields.values())
        if target and (len(target.parts) > 1 or target == EVERY_TOP_FIELD):
            # Through an array or a pattern, it may copy one large field into every element.
            roots = {names[0].lower() for names in self.expression.references}
            self.expression.spends |= not roots <= {"_value", "_parent"}
        self.evaluation = Evaluation(self.expression, arguments)
        self.of = self.evaluation.of

    @property
    def needs_value(self) -> bool:
        """Whether it reads the message's value, which a tombstone does not have."""
        return bool(self.reads or self.input_reads)

    @property
    def coarsens(self) -> bool:
        """Whether the expression cuts a text, or does nothing but round."""
        functions = self.expression.functions - {"cast"}
        return bool(functions & _CUTTING or (functions and functions <= _ROUNDING))

    @property
    def follows_key(self) -> bool:
        """Whether all the messages of one key in one input topic get the same result."""
        return not self.reads and self.metadata <= {"topic", "key"} and self.expression.deterministic

    def is_just(self, path: FieldPath, case_sensitive: bool) -> bool:
        """Whether all of the expression is the name of this field, or of this part of the message."""
        references = self.expression.references
        if len(references) != 1 or self.expression.text.replace("`", "").strip() != ".".join(references[0]):
            return False
        return FieldPath(references[0]).folded(case_sensitive) == path.folded(case_sensitive)

    def conjuncts(self) -> list["Formula"]:
        """The parts that AND joins."""
        return [Formula(part, self._dialect) for part in self.expression.conjuncts()]

    def _argument(self, names: tuple[str, ...], dialect: Dialect) -> Argument:
        root = names[0].lower()
        if root == "_kafka":
            return self._metadata_argument(names[1:], dialect)
        if root in ("_record", "_input") and not self._path(names[:1]).is_quoted:
            return self._whole_record_argument(names, dialect)
        if root not in ("_value", "_parent"):
            self.fields[names] = self._path(names)
            return Argument(Start.RECORD, names, dialect.case_sensitive)
        if self._target is None:
            raise ExpressionError(
                "FIELD_NOT_FOUND",
                f"{root} exists only in the rules of field_replacer and field_adder, and in a lookup; "
                "name the field",
            )
        start = self._target if root == "_value" else self._target.parent
        self.fields[names] = replace(
            self._target,
            parts=start.parts + names[1:],
            quoted_names=self._target.quoted_names | self._path(names[1:]).quoted_names,
        )
        return Argument(Start.VALUE if root == "_value" else Start.PARENT, names[1:], dialect.case_sensitive)

    def _whole_record_argument(self, names: tuple[str, ...], dialect: Dialect) -> Argument:
        path = self._path(names[1:]) if names[1:] else FieldPath(())
        if names[0].lower() == "_record":
            self.fields[names] = path
            return Argument(Start.RECORD, names[1:], dialect.case_sensitive)
        if not self._has_input:
            raise ExpressionError(
                "FIELD_NOT_FOUND",
                "_input exists only in an output's key, headers, timestamp and topic; name the field, or "
                "write `_input` in backticks for a field of that name",
            )
        self.metadata.add("input")
        self.input_reads += (path,)
        return Argument(Start.MESSAGE, names[1:], dialect.case_sensitive, ("input",))

    def _path(self, names: tuple[str, ...]) -> FieldPath:
        text = self.expression.text
        quoted = frozenset(name for name in names if FieldPath((name,)).quoted() in text)
        return FieldPath(names, FieldPath(names).quoted() in text, quoted)

    def _metadata_argument(self, names: tuple[str, ...], dialect: Dialect) -> Argument:
        part = names[0].lower() if names else ""
        if part not in METADATA:
            fix = " or ".join(f"_kafka.{name}" for name in get_close_matches(part, METADATA, 1) or METADATA)
            wrong = ".".join(("_kafka", *names[:1]))
            raise ExpressionError("FIELD_NOT_FOUND", f"{wrong} is not a part of the message; use {fix}")
        self.metadata.add(part)
        if part == "key" and names[1:]:
            self.key_reads += (self._path(names[1:]),)
        if part == "headers" and names[1:]:
            self.header_reads += (self._path(names[1:2]),)
        depth = 2 if part == "headers" else 1
        return Argument(Start.MESSAGE, names[depth:], dialect.case_sensitive, (part, *names[1:depth]))


def checked_expression(
    stated: Any,
    info: ValidationInfo,
    *,
    condition: bool = False,
    has_target: bool = False,
    has_input: bool = False,
) -> str:
    """Validates an expression as far as is possible without a record, and returns its text."""
    text = "NULL" if stated is None else as_text(stated)
    dialect = Dialect(variables=info.context.document.environment if info.context else None)
    try:
        target = FieldPath(("",)) if has_target else None
        Formula(text, dialect, condition=condition, target=target, has_input=has_input)
    except ExpressionError as error:
        raise ValueError(f"{error.message}\n{error.pointer(text)}".rstrip()) from None
    return text


SQL_SCHEMA = WithJsonSchema({"type": ["string", "number", "boolean", "null"]})

Sql = Annotated[str, PlainValidator(lambda stated, info: checked_expression(stated, info)), SQL_SCHEMA]
OutputSql = Annotated[
    str, PlainValidator(lambda stated, info: checked_expression(stated, info, has_input=True)), SQL_SCHEMA
]
TargetedSql = Annotated[
    str, PlainValidator(lambda stated, info: checked_expression(stated, info, has_target=True)), SQL_SCHEMA
]
Condition = Annotated[
    str, PlainValidator(lambda stated, info: checked_expression(stated, info, condition=True)), SQL_SCHEMA
]
