"""Writes the proposals of `init` as a pipeline file, with a comment on each decision."""

import json
import re
from collections.abc import Iterator

from worker.authoring.init.proposal import Proposal
from worker.authoring.init.survey import SeenField
from worker.authoring.render import printable
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath

# Beyond this many, nobody reads the fields that are left out, and the file would grow too large.
_MOST_COMMENTS = 3_000
_LONGEST_TOPIC = 230


def pipeline_lines(proposals: list[Proposal], survey: SeenField, source: dict[str, str]) -> Iterator[str]:
    """Yields the lines of the pipeline file. `source` holds the options of its `input`."""
    records = survey.objects
    optional = dict.fromkeys(
        filter(
            None,
            (_optional_part(proposal.path, survey) for proposal in proposals if proposal.decision.keeps),
        )
    )
    topic = source["topic"][:_LONGEST_TOPIC]
    spell = _Speller(proposals)
    yield f"# Drafted by `tailrace init` from {records:,} record{'s' * (records != 1)}."
    yield "# It judged each field by its name and its form alone, so read this through before you run it."
    yield f"name: {_scalar(topic + '-anonymized')}"
    yield "input:"
    yield from (f"  {option}: {_scalar(value)}" for option, value in source.items())
    if _needs_case(survey):
        yield "case_sensitive: true  # Some names differ only in their case."
    yield from (
        "",
        "steps:",
        "  - name: allow only these fields",
        "    field_remover:",
        "      keep:",
        "        values:",
    )
    # A keyed object is kept through its entries.
    yield from (
        f"          - {spell(proposal.path)}"
        for proposal in proposals
        if proposal.decision.keeps and proposal.field.values
    )
    yield from _left_out([proposal for proposal in proposals if not proposal.decision.keeps], spell)
    if treated := [proposal for proposal in proposals if proposal.decision.expression]:
        yield from ("", "  - name: hash ids and coarsen positions", "    field_replacer:")
        for proposal in treated:
            rule = f"field: {spell(proposal.path)}, expression: {_scalar(str(proposal.decision.expression))}"
            yield f"      - {{{rule}}}  # {_comment(proposal.decision.why)}"
    yield from ("", "# A key is often an id, and headers could hold anything.")
    yield from ("key: {expression: pseudonym(_kafka.key)}", "headers: drop", "", "outputs:")
    yield f"  - topic: {_scalar(topic + '.anonymized')}"
    yield from ("dead_letter:", f"  topic: {_scalar(topic + '.anonymized.failed')}")
    allowed = [proposal for proposal in proposals if proposal.allowed]
    if allowed or optional:
        yield from ("", "audit:")
    if allowed:
        yield from ("  # `tailrace preview` would report these. Confirm that each is harmless.", "  allow:")
        yield from (
            f"    - {spell(proposal.path)}  # {_comment(str(proposal.allowed))}" for proposal in allowed
        )
    if optional:
        yield from ("  # Only some records have these.", "  optional:")
        yield from (f"    - {spell(path)}" for path in optional)


def _optional_part(path: FieldPath, survey: SeenField) -> FieldPath | None:
    """The path up to the first name that not every record has."""
    parent = survey
    for end, name in enumerate(path.names, 1):
        if (
            (field := parent.fields.get(name)) is None
            or field.count < parent.objects
            or (field.fields and field.objects < field.count)
        ):
            return FieldPath(path.names[:end])
        parent = field
    return None


def _needs_case(field: SeenField) -> bool:
    """Whether keeping one field would keep another, whose name differs only in its case."""
    names = field.fields
    return len({name.lower() for name in names}) < len(names) or any(map(_needs_case, names.values()))


def _left_out(proposals: list[Proposal], spell: "_Speller") -> Iterator[str]:
    indent = " " * 10
    if proposals:
        yield f"{indent}# These are left out:"
    # If some must go unlisted, the personal ones are those to know about.
    listed = set(sorted(proposals, key=lambda proposal: not proposal.decision.is_personal)[:_MOST_COMMENTS])
    yield from (
        f"{indent}# - {spell(proposal.path)}  # {_comment(proposal.decision.why)}"
        for proposal in proposals
        if proposal in listed
    )
    if len(listed) < len(proposals):
        yield f"{indent}# So are {len(proposals) - len(listed):,} more."


class _Speller:
    """Writes paths so that they mean just the fields that were seen."""

    def __init__(self, proposals: list[Proposal]) -> None:
        # Beside a name with a dot in it, only backticks say which of the two a path means.
        self._dotted = {
            name.split(".")[0].lower()
            for proposal in proposals
            for name in proposal.path.names
            if "." in name
        }

    def __call__(self, path: FieldPath) -> str:
        is_plain = all(
            name == EVERY_FIELD
            or (
                re.fullmatch(r"(?!_kafka|\d+$)[\w-]+", name, re.IGNORECASE)
                and name.lower() not in self._dotted
            )
            for name in path.names
        )
        return _scalar(str(path) if is_plain else path.quoted())


def _scalar(text: str) -> str:
    if re.fullmatch(r"[^\W\d][\w./()*-]*", text) and text.lower() not in ("true", "false", "null"):
        return text
    quoted = json.dumps(text, ensure_ascii=not text.isprintable())
    return quoted.replace("${", "$${")


def _comment(text: str) -> str:
    return printable(f"{text[0].upper()}{text[1:]}.")
