"""Takes personal data out of free text."""

from collections.abc import Sequence
from typing import Annotated, Any

from worker.records.types import STRING
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Checked, Family
from worker.sql.detectors import KINDS, detect
from worker.sql.errors import invalid_argument
from worker.sql.treatment import REDACTED, Treatment

family = Family("Anonymizing")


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
    """Not in Spark. The text with `<email>`, `<card>`, `<iban>`, `<ip>` and `<phone>` in place of each, or
    only of the kinds that are named. It finds no names.

    redact('jo@example.com paid from 203.0.113.77') => "<email> paid from <ip>"
    redact('jo@example.com paid from 203.0.113.77', 'ip') => "jo@example.com paid from <ip>"
    """
    named = {_check_kind(argument.value) for argument in kind} or KINDS
    return call.apply(
        STRING, _redacted, text, call.constant(STRING, [known for known in KINDS if known in named])
    )


def _redacted(text: str, kinds: Sequence[str]) -> str:
    parts, position = [], 0
    for start, end, kind in detect(text, kinds):
        parts.append(f"{text[position:start]}<{kind}>")
        position = end
    return "".join(parts) + text[position:] if parts else text
