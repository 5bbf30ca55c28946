"""Derivation needs nothing of an operation but its effects, and nothing of a format but the neutral schema."""

import pytest

from tests.formats.avro.support import add, remove, replace
from tests.offline import engine
from worker.operations.effects import Effects, Verdict
from worker.operations.moves import Move
from worker.operations.operation import Operation
from worker.planning.derivation.derive import derive
from worker.records.paths import FieldPath
from worker.records.types import BIGINT, INT
from worker.schemas.model import ANY, NULL, STRING, Array, Field, Record, Scalar, Union, nullable

LINE = Record("Line", [Field("n", Scalar(INT), {"number": 1}), Field("pin", STRING, {"number": 2})])


class ForEachLine(Operation):
    step = text = "for each line"
    effects = Effects(moves=(Move(FieldPath(("lines",)), FieldPath(("line",))),), multiplies=True)

    def apply(self, record, scope):
        rest = record.copy()
        results = [rest.copy() for _ in rest.pop("lines") or ()]
        for result, line in zip(results, record["lines"] or (), strict=True):
            result["line"] = line
        return results


class OnlyTheLine(Operation):
    step = text = "only the line"
    effects = Effects(moves=(Move(FieldPath(("line",)), FieldPath(())),), stops=Verdict.DROPPED)

    def apply(self, record, scope):
        return record["line"] if isinstance(record["line"], dict) else Verdict.DROPPED


def derived(schema, steps, first=()):
    plan = engine({"input": {"topic": "in", "format": "avro"}, "steps": steps}).plan
    plan.branches[0].operations[:0] = first
    [output] = derive(plan, schema, NULL).outputs
    assert output.problem is None
    return output.value


def outline(schema):
    if isinstance(schema, Record):
        fields = {field.name + "?" * field.optional: outline(field.schema) for field in schema.fields}
        return fields | ({"*": outline(schema.others)} if schema.others else {})
    return [*map(outline, schema.branches)] if isinstance(schema, Union) else str(schema.type)


def test_an_operation_that_gives_several_records():
    schema = Record("Order", [Field("id", Scalar(BIGINT)), Field("lines", nullable(Array(LINE)))])
    result = derived(schema, [remove("line.pin")], [ForEachLine()])
    assert outline(result) == {"id": "bigint", "line": ["void", {"n": "int"}]}


def test_an_operation_that_makes_a_field_the_record():
    schema = Record("Event", [Field("op", STRING), Field("line", nullable(LINE))])
    result = derived(schema, [remove("pin"), add("twice", "n * 2")], [OnlyTheLine()])
    assert (result.name, outline(result)) == ("Line", {"n": "int", "twice": ["void", "int"]})
    assert [field.attributes for field in result.fields] == [{"number": 1}, {}]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (remove("pin", "unnamed"), {"n?": "int", "*": "string"}),
        ({"field_remover": {"keep": {"names": ["n"]}}}, {"n?": "int"}),
        ({"field_remover": {"keep": {"names": ["n"], "prefixes": ["x_"]}}}, {"n?": "int", "*": "string"}),
    ],
)
def test_an_open_record_stays_open_while_fields_that_it_does_not_name_can_pass(step, expected):
    schema = Record("Open", [Field("n", Scalar(INT), optional=True), Field("pin", STRING)], others=STRING)
    assert outline(derived(schema, [step])) == expected


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([remove("body.pin"), replace("body.n", "_value + 1")], {"body": "mixed"}),
        ([remove("body.user.pin"), replace("body", "to_json(_value)")], {"body": ["void", "string"]}),
        ([add("n", "cast(body.a.n AS int)")], {"body": "mixed", "n": ["void", "int"]}),
        ([{"field_renamer": {"body[0].n": "n"}}, remove("body")], {"n?": ["void", "mixed"]}),
    ],
)
def test_steps_enter_a_value_that_can_be_any_json(steps, expected):
    assert outline(derived(Record("R", [Field("body", ANY)]), steps)) == expected
