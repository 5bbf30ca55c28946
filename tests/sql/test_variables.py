import pytest

import worker
from worker.authoring.json_evaluator import JsonEvaluator
from worker.sql.dialect import Dialect

HOSTILE = "it's \\n \"x\" ${OTHER} ') --"
DIALECT = Dialect(variables={"V": HOSTILE, "N": "7", "EMPTY": "", "SECRET": "(CANARY", "PIN": "482913"})


def value(text, *fields):
    return JsonEvaluator(text, DIALECT).expression.evaluate(*fields)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("'${V}'", HOSTILE),
        ('"<${V}>"', f"<{HOSTILE}>"),
        (r"r'\d${V}'", rf"\d{HOSTILE}"),
        (r"'\\${N}\t'", "\\7\t"),
        ("'${N:-1}${UNSET:-it''s}${EMPTY:-!}'", "7it's!"),
        (r"'$${N} $\{N} $1'", "${N} ${N} $1"),
        ("bigint('${N}') + 1 -- ${UNSET}", 8),
        ("string(date'2024-03-0${N}' + interval '${N}' day)", "2024-03-14"),
    ],
)
def test_a_variable_in_a_literal_is_filled_as_data(text, expected):
    assert value(text) == expected


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("concat(a, '${SALT}')", "the variable SALT is not set"),
        ("a = ${N}", "only in a string literal"),
        ("`${N}`", "only in a string literal"),
        ("'${env:N}'", "$${"),
        ("'${N'", "$${"),
    ],
)
def test_a_variable_that_cannot_be_filled_is_refused(text, advice):
    with pytest.raises(worker.ExpressionError) as raised:
        JsonEvaluator(text, DIALECT)
    assert advice in raised.value.message


@pytest.mark.parametrize(
    "text",
    [
        "s RLIKE '${SECRET}'",
        "date_format(now(), '${SECRET}')",
        "raise_error('${SECRET}')",
        "raise_error(lower('x ${SECRET}'))",
        "from_json(s, '${SECRET}')",
        "from_json(s, 'a INT', map('${SECRET}', 'x'))",
        "named_struct('a', 1)['${SECRET}']",
        "date_part('${SECRET}', now())",
        "date '${SECRET}'",
        "int('${SECRET}')",
    ],
)
def test_no_error_quotes_a_value(text):
    with pytest.raises(worker.ExpressionError) as raised:
        JsonEvaluator(text, DIALECT).result(b'{"s": "x"}')
    assert "canary" not in raised.value.explained(text).lower()


def test_neither_the_code_nor_the_references_show_a_value():
    evaluator = JsonEvaluator("concat(m['${SECRET}'], '${SECRET}', n + int('${PIN}'))", DIALECT)
    shown = f"{evaluator.code(b'{}').decode()} {evaluator.expression.references} {DIALECT}"
    assert "CANARY" not in shown
    assert "482913" not in shown


def test_evaluate_leaves_a_variable_out_as_spark_does(monkeypatch):
    monkeypatch.setenv("N", "7")
    assert worker.evaluate("'a${N}b'") == '"ab"'
