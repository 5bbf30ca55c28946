"""Tailrace: reshape and anonymize Kafka streams from a YAML file."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, overload

from worker.records.errors import RecordError
from worker.sql.errors import ExpressionError

__all__ = ["ExpressionError", "evaluate", "function"]

_Body = TypeVar("_Body", bound=Callable[..., Any])


@overload
def function(body: _Body, /) -> _Body: ...
@overload
def function(
    *, name: str | None = None, deterministic: bool = True, batch: bool = False
) -> Callable[[_Body], _Body]: ...
def function(
    body: Any = None, /, *, name: str | None = None, deterministic: bool = True, batch: bool = False
) -> Any:
    """Makes an annotated Python function a SQL function, and returns it unchanged.

    `deterministic=False` says that it can give another result for the same arguments. With `batch=True`, it
    takes a list for each parameter, with an element for each record, and returns a list of their results.
    """
    if body is None:
        return partial(function, name=name, deterministic=deterministic, batch=batch)
    from worker.sql.user_functions import register

    register(body, name or body.__name__, deterministic, batch)
    return body


def evaluate(
    expression: str,
    record: str | bytes = "{}",
    *,
    timezone: str = "UTC",
    case_sensitive: bool = False,
    hash_secret: bytes | None = None,
) -> str:
    """The value of a Spark SQL expression for one record. Both the record and the result are JSON text.

    Raises ExpressionError for a mistake in the expression, a record that is no JSON object, or a failure.
    """
    # Imported here, since every command imports this package and few need the engine.
    from worker.authoring.json_evaluator import json_evaluator
    from worker.sql.dialect import Dialect

    evaluator = json_evaluator(expression, Dialect(case_sensitive, timezone, hash_secret))
    data = record.encode(errors="surrogatepass") if isinstance(record, str) else record
    try:
        return evaluator.result(data).decode()
    except ExpressionError:
        raise
    except RecordError as error:
        raise ExpressionError(error.code, error.message) from None
