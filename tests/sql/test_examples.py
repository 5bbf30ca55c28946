"""The examples in the reference are true."""

import json

import pytest

import worker
from tests.servers.names_model import require_model
from worker.sql.catalog import all_functions

FUNCTIONS = {function.names[0]: function for function in all_functions().values()}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_has_a_summary_and_true_examples(name):
    function = FUNCTIONS[name]
    assert function.summary
    assert function.examples
    if name == "redact_names":
        require_model()
    for expression, result in function.examples:
        answer = worker.evaluate(expression, hash_secret=b"correct-horse-battery-staple")
        assert json.loads(answer, parse_float=str) == json.loads(result, parse_float=str), expression
