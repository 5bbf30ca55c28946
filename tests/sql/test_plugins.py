import json
import os
import socket
import subprocess
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest

import worker
from worker.records.errors import SetupError
from worker.sql.expression import Expression
from worker.sql.plugins import REGISTERED


@pytest.fixture(autouse=True)
def forgotten_afterwards():
    yield
    REGISTERED.clear()


def value(text, **fields):
    return json.loads(worker.evaluate(text, json.dumps(fields)))


def test_arguments_are_cast_and_defaults_and_repeats_work():
    @worker.function
    def Tagged(text: str, times: int = 2, *more: float) -> str:
        return f"{text * times}{more}"

    assert value("array(tagged(7), TAGGED('a', '1', 2, n), tagged(missing))", n=3) == [
        "77()",
        "a(2.0, 3.0)",
        None,
    ]
    assert Tagged("a") == "aa()"
    with pytest.raises(worker.ExpressionError, match="takes at least 1 argument"):
        Expression("tagged()")
    with pytest.raises(worker.ExpressionError, match="did you mean 'tagged'"):
        Expression("taged(1)")


def test_a_null_reaches_only_a_parameter_that_allows_it():
    @worker.function(name="or_none")
    def described(text: "str | None") -> str:
        return repr(text)

    assert value("or_none(missing)") == "None"


def test_times_decimals_lists_and_maps():
    @worker.function
    def later(day: date, time: datetime) -> dict[str, list[datetime]]:
        return {day.isoformat(): [time + timedelta(hours=1), None]}

    @worker.function
    def tripled(amount: Decimal) -> Decimal:
        return amount * 3

    assert value("later('2024-03-01', '2024-03-01T09:30:00+01:00')") == {
        "2024-03-01": ["2024-03-01T09:30:00.000Z", None]
    }
    assert worker.evaluate("tripled(p)", '{"p":0.123456789012345678}') == "0.370370367037037034"


def test_a_function_gets_copies_of_objects_and_arrays():
    @worker.function
    def emptied(whole: dict, numbers: list[int], anything: Any) -> str:
        seen = json.dumps([whole, numbers, anything])
        whole.clear(), numbers.clear()
        return seen

    fields = {"o": {"a": [1.5, "x"]}, "n": [1, 2]}
    answer = value("struct(emptied(o, n, struct(1 as k)) as seen, o, n)", **fields)
    assert answer == {"seen": '[{"a": [1.5, "x"]}, [1, 2], {"k": 1}]', **fields}


@pytest.mark.parametrize("kind", [KeyError, SystemExit, lambda text: worker.ExpressionError("X", text)])
def test_an_exception_fails_the_record_and_only_its_class_is_told(kind):
    @worker.function
    def failing(text: str) -> str:
        raise kind(text)

    with pytest.raises(worker.ExpressionError) as raised:
        Expression("failing(t)").evaluate("CANARY")
    assert raised.value.message == f"'failing' raised {type(kind('')).__name__}"
    assert raised.value.__context__ is None


@pytest.mark.parametrize(
    ("annotation", "result"),
    [(str, 1), (str, "\ud800"), (int, "1"), (int, 2**63), (list[int], [1.5]), (datetime, datetime(2024, 3, 1)), (Decimal, Decimal("NaN"))],
    ids=ascii,
)  # fmt: skip
def test_a_result_of_another_type_fails_the_record(annotation, result):
    @worker.function
    def wrong() -> annotation:
        return result

    with pytest.raises(worker.ExpressionError, match="does not fit its annotation"):
        Expression("wrong()").evaluate()


def test_a_function_without_arguments_is_called_for_every_record():
    numbers = iter(range(9))

    @worker.function
    def counter() -> int:
        return next(numbers)

    evaluate = Expression("counter()").evaluate
    assert [evaluate(), evaluate()] == [0, 1]


def test_a_declaration_that_cannot_work_is_refused():
    def upper(text: str) -> str: ...
    def bare(text) -> str: ...
    def unsaid(text: str): ...

    for body, advice in (
        (upper, "built-in"),
        (bare, "annotate text of bare"),
        (unsaid, "annotate the result"),
    ):
        with pytest.raises(SetupError, match=advice):
            worker.function(body)


SHOP = "import worker\n\n@worker.function\ndef shout(text: str) -> str:\n    return text.upper() + '!'\n"
PIPELINE = """\
name: shouting
input: {topic: in}
steps:
  - field_adder: {field: loud, expression: shout(word)}
outputs: [{topic: out}]
"""


def tailrace(folder, *arguments, **environment):
    (folder / "p.yaml").write_text(PIPELINE)
    command = [Path(sys.executable).with_name("tailrace"), *arguments]
    with socket.socket() as no_broker:
        no_broker.bind(("127.0.0.1", 0))
        environment["TAILRACE_BOOTSTRAP_SERVERS"] = f"127.0.0.1:{no_broker.getsockname()[1]}"
        return subprocess.run(
            command,
            cwd=folder,
            env=os.environ | environment,
            input='{"word":"hi"}',
            capture_output=True,
            text=True,
        )


def test_the_setting_names_a_module_in_the_current_folder(tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    assert "HI!" in tailrace(tmp_path, "preview", "p.yaml", "--json", TAILRACE_PLUGINS="json, shop").stdout
    (tmp_path / ".env").write_text("TAILRACE_PLUGINS=shop\n")
    assert tailrace(tmp_path, "eval", "shout(word)").stdout == '"HI!"\n'


def test_an_installed_package_names_its_module_by_an_entry_point(tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    (info := tmp_path / "shop-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: shop\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[tailrace.plugins]\nshop = shop\n")
    assert tailrace(tmp_path, "check", "p.yaml", PYTHONPATH=str(tmp_path)).returncode == 0


@pytest.mark.parametrize(("command", "module"), [("check", "absent"), ("run", "broken")])
def test_a_plugin_that_does_not_import_stops_the_command_by_its_name(tmp_path, command, module):
    (tmp_path / "broken.py").write_text("raise ValueError('CANARY')")
    done = tailrace(tmp_path, command, "p.yaml", TAILRACE_PLUGINS=module)
    assert done.returncode == 2
    assert f"the plugin {module} does not load" in done.stderr
    assert "CANARY" not in done.stderr
