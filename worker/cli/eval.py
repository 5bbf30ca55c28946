"""`tailrace eval`: prints the result of one SQL expression for each record."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from worker.authoring.json_evaluator import JsonEvaluator
from worker.authoring.lines import record_lines
from worker.cli.arguments import RecordsFile
from worker.records.errors import RecordError, SetupError
from worker.sql.dialect import Dialect
from worker.sql.errors import ExpressionError
from worker.sql.secrets import fingerprint, which_secret


def eval(
    expression: Annotated[str, typer.Argument(help="Spark SQL, such as 'round(pressure * 100, 1)'.")],
    file: RecordsFile = None,
    timezone: Annotated[str, typer.Option(help="The time zone, as a pipeline would set it.")] = "UTC",
    case_sensitive: Annotated[bool, typer.Option("--case-sensitive", help="Match names exactly.")] = False,
    code: Annotated[bool, typer.Option("--code", help="Print the generated Python, not the result.")] = False,
) -> None:
    """Print an expression's result for each record, as JSON. One that reads no field needs no records.

    Example: tailrace eval 'pressure * 100' pipelines/sensors.jsonl
    """
    # Under an ASCII locale, an argument's other characters arrive as escaped bytes.
    text = expression.encode(errors="surrogateescape").decode(errors="surrogateescape")
    evaluator = _evaluator(text, Dialect(case_sensitive, timezone, variables=os.environ))
    answer = evaluator.code if code else evaluator.result
    failed, line = False, 0
    for line, record in _records(file, needed=bool(evaluator.expression.references)):
        try:
            sys.stdout.buffer.write(answer(record) + b"\n")
            sys.stdout.buffer.flush()
        except RecordError as error:
            print(f"line {line}: {error}", file=sys.stderr)
            failed = True
    if not line:
        print("The input has no records.", file=sys.stderr)
    raise typer.Exit(1 if failed else 0)


def _evaluator(text: str, dialect: Dialect) -> JsonEvaluator:
    try:
        evaluator = JsonEvaluator(text, dialect)
    except ExpressionError as error:
        raise SetupError(error.explained(text)) from None
    if not evaluator.expression.needs_secret:
        return evaluator
    from worker.config.settings import load_settings  # Slow to import, and seldom needed.

    settings = load_settings()
    secret, previous = settings.secret(required=True), settings.previous_secrets()
    if previous and evaluator.expression.assumes_secret:
        raise SetupError(which_secret(secret, list(previous)))
    secrets = {fingerprint(known): known for known in (secret, *previous) if known}
    return JsonEvaluator(text, replace(dialect, hash_secret=secret, secrets=secrets))


def _records(file: Path | None, needed: bool) -> Iterator[tuple[int, bytes]]:
    """The input's records, or one empty record where there are none and none is needed."""
    if needed or file:
        yield from record_lines(file)
    else:
        lines = iter(()) if sys.stdin.isatty() else record_lines(None)
        yield next(lines, (1, b"{}"))
        yield from lines
