"""Takes personal data out of free text."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Annotated, Any

from worker.records.types import STRING
from worker.sql.batching import BatchFunction
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, DECIDES, Checked, Family, OrNull, String
from worker.sql.detectors import KINDS, detect
from worker.sql.detectors.known import known_spans
from worker.sql.detectors.people import model, people
from worker.sql.detectors.shape import Span
from worker.sql.errors import invalid_argument
from worker.sql.treatment import REDACTED, Treatment

family = Family("Anonymizing")

_Known = Annotated[OrNull[String], DECIDES]


def _check_kind(kind: str | None) -> str:
    if not kind or kind.lower() not in KINDS:
        raise invalid_argument(f"'redact' knows the kinds {', '.join(KINDS)}")
    return kind.lower()


def _redaction(_: Any, *arguments: Any) -> Treatment:
    kinds = [
        kind for kind in KINDS if not arguments or kind in [str(argument).lower() for argument in arguments]
    ]
    return REDACTED.to(len(kinds), f"redacted ({', '.join(kinds)})" if kinds else REDACTED.phrase)


@family.rule(hides=_redaction)
def redact(
    call: Call, text: Annotated[Code, STRING], *kind: Annotated[Code, STRING, CONSTANT, Checked(_check_kind)]
) -> Code:
    """Not in Spark. The text with `<email>`, `<card>`, `<iban>`, `<ip>`, `<national_id>`, `<phone>`,
    `<secret>` and `<address>` in place of each, or only of the kinds that are named. It finds no names.

    redact('jo@example.com paid from 203.0.113.77') => "<email> paid from <ip>"
    redact('jo@example.com paid from 203.0.113.77', 'ip') => "jo@example.com paid from <ip>"
    """
    named = {_check_kind(argument.value) for argument in kind} or KINDS
    return call.apply(
        STRING, _redacted, text, call.constant(STRING, [known for known in KINDS if known in named])
    )


@family.function(hides=REDACTED.to(0, "redacted (known values)"))
def redact_known(text: String, value: _Known, *more: _Known) -> String:
    """Not in Spark. The text with `<name>` in place of each value and of each of its words, whatever their
    letter case and accents. A null value is passed over.

    redact_known('Ann Lee wrote. Call ANN, not Anna.', 'Ann Lee') => "<name> wrote. Call <name>, not Anna."
    """
    return _without_names(text, known_spans(text, filter(None, (value, *more))))


@family.rule(hides=REDACTED.to(0, "redacted (names)"), extra=("spacy", "names"), load=model, batches=True)
def redact_names(call: Call, text: Annotated[Code, STRING]) -> Code:
    """Not in Spark. The text with `<name>` in place of the people that a spaCy model finds. It needs the
    extra `names`, and the model that `TAILRACE_NAMES_MODEL` names.

    redact_names('Please ask Maria Garcia about it.') => "Please ask <name> about it."
    """
    return call.apply(STRING, _names_redactor(model()), text)


@cache
def _names_redactor(language: Any) -> BatchFunction:
    return BatchFunction("redact_names", lambda texts: [*map(_without_names, texts, people(language, texts))])


def _without_names(text: str, spans: list[Span]) -> str:
    return _replaced(text, [(start, end, "name") for start, end in spans])


def _redacted(text: str, kinds: Sequence[str]) -> str:
    return _replaced(text, detect(text, kinds))


def _replaced(text: str, findings: Iterable[tuple[int, int, str]]) -> str:
    parts, position = [], 0
    for start, end, kind in findings:
        parts.append(f"{text[position:start]}<{kind}>")
        position = end
    return "".join(parts) + text[position:] if parts else text
