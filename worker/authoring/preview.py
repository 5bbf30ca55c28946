"""Prints the output of `preview`: what becomes of each sample, and then what the audit found."""

import sys
from collections.abc import Iterable, Iterator
from json import dumps, loads

import msgspec

from worker.authoring.audit import MOST_RECORDS, Audit, Finding
from worker.authoring.render import Line, print_lines, result_lines
from worker.authoring.samples import Result, Sample, try_out
from worker.config.topic_names import ANY_TOPIC
from worker.engine.engine import Engine
from worker.engine.schema_checks import check_topic_schemas
from worker.formats.json import encode_value
from worker.records.errors import SetupError


def show_preview(engine: Engine, samples: Iterable[Sample], *, json: bool, strict: bool) -> bool:
    """Prints the preview. Returns True if no record failed and, if `strict`, the audit found nothing."""
    audit, failed = Audit(engine.plan, is_exhaustive=strict), False
    for result in try_out(engine, samples):
        failed |= result.failure is not None
        audit.see(result)
        if json:
            sys.stdout.buffer.writelines(_json_lines(result))
        else:
            print_lines(
                result_lines(
                    result, f"Window {result.window}" if result.window else f"Line {result.sample.line}"
                ),
                sys.stdout,
            )
    sys.stdout.flush()
    findings = audit.findings()
    if findings or not json:
        print_lines(_audit_lines(audit.records, findings), sys.stderr if json else sys.stdout)
    return not failed and not (strict and findings)


def show_schemas(engine: Engine) -> None:
    pipeline = engine.plan.pipeline
    by_subject = {
        subject: loads(schema.text) if schema.text.startswith(("{", "[")) else schema.text
        for binding in check_topic_schemas(engine, pipeline.input.topics or [ANY_TOPIC])
        for subject, schema in (*binding.registrations, *binding.embedded_schemas.items())
    }
    if not by_subject:
        raise SetupError(
            "There is no schema to print: no output has one, or the input's schema is not known; "
            "give it with --schema, or set TAILRACE_SCHEMA_REGISTRY_URL."
        )
    print(dumps(by_subject, indent=2))


def _json_lines(result: Result) -> Iterator[bytes]:
    if failure := result.failure:
        _, step, error, message = failure
        place = {"window": result.window} if result.window else {"line": result.sample.line}
        yield encode_value({**place, "step": step, "error": error, "message": message})
        yield b"\n"
    for sent in result.sent:
        value = sent.value and msgspec.Raw(sent.value)
        headers = {"headers": sent.header_texts} if sent.headers else {}
        yield encode_value({"topic": sent.topic, "key": sent.key, "value": value, **headers})
        yield b"\n"


def _audit_lines(records: int, findings: list[Finding]) -> Iterator[Line]:
    extent = f"the first {MOST_RECORDS:,}" if records == MOST_RECORDS else records
    noun = "record" if records == 1 else "records"
    yield "bold", f"Audit of {extent} {noun}: {len(findings) or 'nothing'} to look at"
    for text, line in findings:
        yield "yellow", f"  ! {text}" + (f" (first on line {line})" if line else "")
